#include "training/features/kernel.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "data/pager.hpp"
#include "training/features/random_layer.hpp"
#include "training/readout/equations.hpp"
#include "training/rows/batches.hpp"
#include "training/rows/distinct_rows.hpp"

namespace elmcore {

double gamma_of(double gain, double total_variance) {
  return gain * gain / (2 * (total_variance > 1e-24 ? total_variance : 1));
}

template <class T>
Layer<T> kernel_layer(const Kernel& kernel, const Matrix<T>& centres) {
  const auto gamma = static_cast<T>(kernel.gamma);
  const auto all = [&](double value) {
    return RowVector<T>::Constant(centres.cols(), static_cast<T>(value));
  };
  if (!kernel.radial()) return {gamma * centres, all(kernel.constant), kernel.shape};
  RowVector<double> squares = RowVector<double>::Zero(centres.cols());
  for (auto row : centres.rowwise()) squares += row.template cast<double>().cwiseAbs2();
  return {2 * gamma * centres, (-static_cast<double>(gamma) * squares).template cast<T>(),
          kernel.shape, all(-gamma)};
}

template <class T>
Matrix<T> draw_centres(const Scaling& scaling, const Table& x, Weights weights, Index nodes,
                       double total_variance, Random random) {
  constexpr Index kMostCandidates = 65536;
  constexpr double kNoise = 0.3;  // of the rows' own spread
  std::vector<Index> rows;
  for (const WeightedRow& row : distinct_rows(x, scaling, weights, kMostCandidates))
    rows.push_back(row.row);
  Random order = random.spawn(0);
  detail::shuffle(rows, order);
  const Index count = std::min(nodes, static_cast<Index>(rows.size()));
  rows.resize(count);
  const Pager::Page page = copy_rows(x, rows);
  const Chain<T> scale(scaling);
  Matrix<T> drawn = read_all(ChainSource<T>(scale, page.rows), "the centres").transpose();
  if (count == nodes) return drawn;
  Matrix<T> centres = random_directions<T>(x.cols, nodes, 1, random.spawn(1));
  centres *= static_cast<T>(kNoise * std::sqrt(total_variance / static_cast<double>(x.cols)));
  centres.leftCols(count).setZero();
  for (Index first = 0; first < nodes; first += count) {
    const Index width = std::min(count, nodes - first);
    centres.middleCols(first, width) += drawn.leftCols(width);
  }
  return centres;
}

template <class T>
void require_kernel_memory(Index rows, Index inputs, const Table& x) {
  const double bytes = 4 * sizeof(T) * static_cast<double>(rows) * static_cast<double>(inputs);
  engine_for<T>(x)->require_room(rows, 1, bytes,
                                 "the kernel matrix of " + std::to_string(rows) + " rows");
}

template <class T>
std::optional<Readout<T>> fit_kernel_readout(const Chain<T>& features, const Rows<T>& rows,
                                             const RowSampler& sampler, double alpha) {
  const auto [square, mean] = engine_for<T>(rows.x)->kernel_matrix(features, rows.weights);
  const DualFactor<T> factor(*square, rows.x.rows, rows.weights, alpha, true);
  if (!factor.usable()) return std::nullopt;
  const Centred<T> targets(rows.targets, column_moments(rows.targets, rows.weights).mean,
                           rows.weights);
  const Matrix<T> duals = factor.solve(read_all(targets, "y"));
  // The weights must sum to zero, and rounding leaves a trace that the kernel's mean would magnify.
  Matrix<double> weights = duals.template cast<double>();
  for (Index i = 0; i < weights.rows(); ++i) weights.row(i) *= std::sqrt(rows.weights[i]);
  const RowVector<double> excess = weights.colwise().sum() / rows.weights.total(weights.rows());
  for (Index i = 0; i < weights.rows(); ++i) weights.row(i) -= rows.weights[i] * excess;
  const Layer<T> layer = layer_through<T>(weights.cast<T>(), mean, targets.centre());
  if (!layer.weights.allFinite() || !layer.bias.allFinite()) return std::nullopt;
  const Sample<T> sample = sampler.draw(rows, held_out_rows(sampler.population()));
  HeldOut held =
      detail::held_out_of(factor.leave_out(sampler.groups(sample.x.rows), duals), sample);
  const std::vector<Absence> subjects = absent_subjects(sampler, rows.weights, sample.x.rows);
  detail::judge_by(subjects, factor.leave_out_blocks(detail::rows_of(subjects), duals),
                   rows.targets, held);
  return Readout<T>{layer, std::move(held)};
}

template <class T>
KernelPosterior::KernelPosterior(const Chain<T>& model, const Kernel& kernel,
                                 Vector<double> weights, double alpha)
    : kernel_(kernel), weights_(std::move(weights)), alpha_(alpha), features_(model.scaling()) {
  if (model.depth() != 2 || model.layer(0).outputs() < weights_.size())
    throw std::invalid_argument("the model does not fit its rows' weights");
  require_kernel_memory<double>(weights_.size(), model.inputs());
  // Linear nodes may follow those of the rows.
  const Matrix<double> centres =
      model.layer(0).weights.leftCols(weights_.size()).template cast<double>() /
      (kernel.radial() ? 2 * kernel.gamma : kernel.gamma);
  features_.add(kernel_layer(kernel, centres));
  Chain<double> among_centres(Scaling::none(model.inputs()));
  among_centres.add(features_.layer(0));
  CentredKernel<double> centred(ChainSource<double>(among_centres, Table::of(centres).transposed()),
                                {weights_.data()});
  mean_ = centred.mean;
  factor_.emplace(std::move(centred.gram), Weights{weights_.data()}, alpha);
  if (!factor_->usable())
    throw std::invalid_argument("alpha is too small for a standard deviation");
}

Vector<double> KernelPosterior::leverages(const Table& x) const {
  if (x.cols != features_.inputs()) throw std::invalid_argument("the rows do not fit the model");
  const RowVector<double> shares = weights_.transpose() / weights_.sum();
  const RowVector<double> roots = weights_.cwiseSqrt().transpose();
  const double overall = mean_.dot(shares);
  // Each row's kernel with itself.
  Matrix<double> found = Matrix<double>::Zero(1, x.rows);
  if (!kernel_.radial()) {
    const Chain<double> scale(features_.scaling());
    for_row_blocks(ChainSource<double>(scale, x), [&](Index row, View<double> block) {
      found.middleCols(row, block.rows()) =
          kernel_.gamma * block.rowwise().squaredNorm().transpose();
    });
    found.array() += kernel_.constant;
  }
  activate<double>(kernel_.shape, RowVector<double>::Zero(x.rows).eval().data(), found);
  for_row_blocks(ChainSource<double>(features_, x), [&](Index row, View<double> block) {
    for (Index i = 0; i < block.rows(); ++i) {
      const double own_mean = block.row(i).dot(shares);
      found(0, row + i) += overall - 2 * own_mean;
      block.row(i) = ((block.row(i) - mean_).array() + (overall - own_mean)) * roots.array();
    }
    factor_->whiten(block);
    found.middleCols(row, block.rows()) -= block.rowwise().squaredNorm().transpose();
  });
  return found.transpose().array().max(0) / alpha_ + 1 / weights_.sum();
}

#define ELMCORE_INSTANTIATE(T)                                                             \
  template Layer<T> kernel_layer(const Kernel&, const Matrix<T>&);                         \
  template Matrix<T> draw_centres<T>(const Scaling&, const Table&, Weights, Index, double, \
                                     Random);                                              \
  template void require_kernel_memory<T>(Index, Index, const Table&);                      \
  template std::optional<Readout<T>> fit_kernel_readout(const Chain<T>&, const Rows<T>&,   \
                                                        const RowSampler&, double);        \
  template KernelPosterior::KernelPosterior(const Chain<T>&, const Kernel&, Vector<double>, double);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
