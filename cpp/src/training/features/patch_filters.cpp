#include "training/features/patch_filters.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "linalg/product.hpp"
#include "training/features/whitening.hpp"

namespace elmcore {
namespace {

constexpr int kMeansRounds = 6;

// The half with most contrast, in their own order. Flat patches would only pull centres to noise.
Matrix<float> stronger_half(const Matrix<float>& patches) {
  const Vector<float> squares = patches.rowwise().squaredNorm();
  std::vector<Index> order(patches.rows());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return squares[a] > squares[b]; });
  order.resize((order.size() + 1) / 2);
  std::sort(order.begin(), order.end());
  return patches(order, Eigen::indexing::all);
}

// A row of unit length for each. Some noise parts those that start from equal patches.
Matrix<float> spherical_means(const Matrix<float>& points, const PatchFilterOptions& options,
                              Random random) {
  Matrix<float> centres = 1e-2f * bell_matrix<float>(options.count, points.cols(), random);
  for (Index j = 0; j < options.count; ++j) centres.row(j) += points.row(j % points.rows());
  centres.rowwise().normalize();
  for (int round = 0; round < kMeansRounds; ++round) {
    const Matrix<float> likeness = product<float>(points, centres.transpose());
    for (Index i = 0; i < points.rows(); ++i) {
      const float *first = &likeness(i, 0), *end = first + options.count;
      const float high = likeness.row(i).maxCoeff(), low = likeness.row(i).minCoeff();
      const float best = options.both_signs && -low > high ? low : high;
      // The old centre stays in the sum, so one that wins no patch keeps its place.
      kernels<float>().add_scaled(best, &points(i, 0),
                                  &centres(std::find(first, end, best) - first, 0), points.cols());
    }
    centres.rowwise().normalize();
  }
  return centres;
}

}  // namespace

Layer<double> patch_filters(Matrix<float> patches, const PatchFilterOptions& options,
                            Random random) {
  const bool levels = options.levels && patches.cols() > 1;
  RowVector<float> mean = RowVector<float>::Zero(patches.cols());
  if (levels) {
    patches.colwise() -= Vector<float>(patches.rowwise().mean());
  } else {
    for (const auto& patch : patches.rowwise()) mean += patch;
    mean /= static_cast<float>(patches.rows());
    patches.rowwise() -= mean;
  }
  const Matrix<float> whitening = whitener(patches, options.damping);
  const Matrix<float> centres = spherical_means(
      stronger_half(product<float>(patches, whitening.transpose())), options, random);
  Matrix<float> filters = product<float>(centres, whitening);
  if (levels) filters.colwise() -= Vector<float>(filters.rowwise().mean());
  const Matrix<float> responses = product<float>(patches, filters.transpose());
  const double size = std::sqrt(responses.cast<double>().array().square().mean());
  const Matrix<double> weights =
      filters.transpose().cast<double>() / (size > 1e-3 ? size : filters.norm() + 1e-30);
  return {weights, -product<double>(RowVector<double>(mean.cast<double>()), weights)};
}

}  // namespace elmcore
