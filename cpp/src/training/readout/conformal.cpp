#include "training/readout/conformal.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "solvers/leave_one_out.hpp"
#include "training/rows/judges.hpp"

namespace elmcore {
namespace {

// The size of the noise is regressed on this many of the nodes, and of the predictions.
constexpr Index kScaleNodes = 32, kScalePredictions = 4, kLeastRowsForScale = 30;
// In the logarithm of a width: for a row, and at most for a chunk.
constexpr double kDriftStep = 0.1, kMostDriftStep = 2, kLeastDrift = -30, kMostDrift = 100;

template <class T>
Matrix<double> values_of_nodes(Chain<T> features, const std::vector<Index>& nodes, const Table& x) {
  auto* dense = std::get_if<Layer<T>>(&features.steps.back());
  if (dense) *dense = dense->chosen(nodes);
  Matrix<double> values(x.rows, nodes.size());
  for_row_blocks(ChainSource<T>(features, x), [&](Index row, View<T> block) {
    for (Index j = 0; j < values.cols(); ++j) {
      for (Index i = 0; i < block.rows(); ++i) values(row + i, j) = block(i, dense ? j : nodes[j]);
    }
  });
  return values;
}

struct NoiseFit {
  Matrix<double> weights;  // a row for each target
  RowVector<double> bias;
  Matrix<double> held_out;  // a row for each target
};

// Ridge regression on standardised columns, which stays at zero for a target unless it clearly
// gains.
NoiseFit regress_noise(Matrix<double> a, Matrix<double> sizes, const Vector<double>& shares,
                       const RowGroups& subjects, double count) {
  const Index rows = a.rows(), cols = a.cols(), targets = sizes.rows();
  NoiseFit best{Matrix<double>::Zero(targets, cols), RowVector<double>::Zero(targets),
                Matrix<double>::Zero(targets, rows)};
  if (count < kLeastRowsForScale) return best;
  const RowVector<double> mean = product<double>(shares.transpose(), a);
  a.rowwise() -= mean;
  RowVector<double> scales = product<double>(shares.transpose(), a.cwiseAbs2().eval()).cwiseSqrt();
  scales = (scales.array() > 1e-4 * mean.array().abs() + 1e-20).select(scales.cwiseInverse(), 0.0);
  a.array().rowwise() *= scales.array();
  const Matrix<double> weighted = shares.asDiagonal() * a,
                       gram = product<double>(weighted.transpose(), a);
  Vector<double> least(targets);
  for (Index v = 0; v < targets; ++v) {
    sizes.row(v).array() -= sizes.row(v).dot(shares);
    least[v] = sizes.row(v).cwiseAbs2().dot(shares) * (1 - 2 / count);
  }
  const Matrix<double> cross = product<double>(sizes, weighted).transpose();
  for (const double alpha : {1.0, 0.03, 1e-3, 3e-5}) {
    Matrix<double> lower = gram, whitened = a;
    lower.diagonal().array() += alpha;
    if (!cholesky<double>(lower)) break;
    solve_lower<double>(lower, whitened);
    const RowVector<double> own =
        (shares.array() * (1 + whitened.rowwise().squaredNorm().array())).min(1 - 1e-12);
    const Matrix<double> weights = cholesky_solve<double>(lower, cross).transpose();
    const Matrix<double> fitted = product<double>(weights, a.transpose());
    Matrix<double> left_out = (sizes - fitted).array().rowwise() / (1 - own.array());
    for (const std::vector<Index>& places : subjects) {
      const auto all = Eigen::indexing::all;
      const Vector<double> roots = shares(places).cwiseSqrt();
      Matrix<double> block(roots.size(), cols + 1);
      block << roots, roots.asDiagonal() * whitened(places, all);
      const Matrix<double> residuals = (sizes(all, places) - fitted(all, places)).transpose();
      left_out(all, places) =
          (roots.cwiseInverse().asDiagonal() * without_block(block, roots.asDiagonal() * residuals))
              .transpose();
    }
    for (Index v = 0; v < targets; ++v) {
      const auto errors = left_out.row(v);
      const double loss = errors.cwiseAbs2().dot(shares);
      if (!(loss < least[v])) continue;
      least[v] = loss * (1 - 1 / count);
      best.weights.row(v) = weights.row(v).cwiseProduct(scales);
      best.bias[v] = -best.weights.row(v).dot(mean);
      best.held_out.row(v) = sizes.row(v) - errors;
    }
  }
  return best;
}

// A new row counts as one more, which may lie above all of these.
void write_quantiles(std::vector<std::pair<double, double>> ratios, double new_share, double* out) {
  std::sort(ratios.begin(), ratios.end());
  std::size_t taken = 0;
  double covered = 0;
  for (const double coverage : Intervals::kCoverages) {
    while (covered < coverage - 1e-9 && taken < ratios.size())
      covered += ratios[taken++].second / (1 + new_share);
    *out++ = std::log(ratios[taken - 1].first + 1e-15) +
             std::max(0.0, Intervals::tail(coverage) - Intervals::tail(covered));
  }
}

}  // namespace

template <class T>
std::optional<Intervals> fit_intervals(const Chain<T>& features, const Layer<T>& readout,
                                       const Table& x, const HeldOut& held,
                                       const RowVector<double>& units, const RowGroups& subjects) {
  const Index rows = x.rows, targets = units.size(), width = readout.inputs();
  const Vector<double> shares = held.weights / held.weights.sum();
  const Matrix<double> errors = (held.scores - held.targets).cwiseAbs().transpose();
  if (!errors.allFinite() || !shares.allFinite()) return std::nullopt;
  // The floor keeps a chance hit from counting as far better than a usual one.
  Matrix<double> sizes = errors;
  for (auto row : sizes.rowwise()) row.array() += 0.1 * row.dot(shares) + 1e-15;
  kernels().logarithm(sizes.data(), sizes.size());

  std::vector<Index> nodes(std::min(width, kScaleNodes));
  const auto count = static_cast<Index>(nodes.size()),
             predictions = std::min(targets, kScalePredictions);
  for (Index i = 0; i < count; ++i) nodes[i] = i * width / count;
  Matrix<double> a(rows, count + predictions);
  a << values_of_nodes(features, nodes, x), held.scores.leftCols(predictions);
  // A held-out score falls a little as its own target rises. In one that hardly varies, that is
  // all.
  for (Index v = 0; v < predictions; ++v) {
    auto scores = a.col(count + v);
    const double variance = (scores.array() - scores.dot(shares)).square().matrix().dot(shares);
    if (variance < 4 * shares.squaredNorm() * errors.row(v).cwiseAbs2().dot(shares))
      scores.setZero();
  }
  const double judges = independent_judges(held.scores - held.targets, shares, subjects);
  NoiseFit fit = regress_noise(std::move(a), std::move(sizes), shares, subjects, judges);

  const Matrix<double> of_predictions = fit.weights.rightCols(predictions).transpose();
  const auto through = [&](const auto& values) {
    return product<double>(Matrix<double>(values.leftCols(predictions).template cast<double>()),
                           of_predictions);
  };
  Layer<double> scale{through(readout.weights), through(readout.bias) + fit.bias};
  Intervals found{std::move(scale), Matrix<double>(targets, 2),
                  Matrix<double>(targets, Intervals::kLevels)};
  for (Index i = 0; i < count; ++i)
    found.scale.weights.row(nodes[i]) += fit.weights.col(i).transpose();
  for (Index v = 0; v < targets; ++v) {
    // A far row gets no scale that held-out rows have not vouched for.
    std::vector<double> scales;
    for (Index i = 0; i < rows; ++i) {
      if (shares[i] > 0) scales.push_back(fit.held_out(v, i));
    }
    std::sort(scales.begin(), scales.end());
    found.bounds.row(v) << scales[scales.size() / 20],
        scales.rbegin()[static_cast<Index>(scales.size() / 100)];
    std::vector<std::pair<double, double>> ratios;
    for (Index i = 0; i < rows; ++i) {
      if (shares[i] > 0)
        ratios.emplace_back(errors(v, i) * std::exp(-found.bounded(v, fit.held_out(v, i))),
                            shares[i]);
    }
    write_quantiles(std::move(ratios), 1 / judges, &found.widths(v, 0));
    found.widths.row(v).array() += std::log(std::max(units[v], 1e-300));
  }
  if (!found.scale.weights.allFinite() || !found.scale.bias.allFinite() ||
      !found.widths.allFinite())
    return std::nullopt;
  return found;
}

AdaptiveIntervals::AdaptiveIntervals(Intervals calibrated)
    : base(std::move(calibrated)),
      drift(Matrix<double>::Zero(base.widths.rows(), Intervals::kLevels)) {}

void AdaptiveIntervals::rebase(Intervals calibrated) {
  // What the drift has made up for must not count twice.
  const auto moved = (calibrated.widths - base.widths).array();
  drift.array() -= moved.max(drift.array().min(0)).min(drift.array().max(0)).eval();
  base = std::move(calibrated);
}

Intervals AdaptiveIntervals::now() const {
  Intervals found = base;
  write_widths(found.widths);
  return found;
}

void AdaptiveIntervals::write_widths(Matrix<double>& widths) const noexcept {
  widths = base.widths + drift;
  for (Index level = 1; level < Intervals::kLevels; ++level)
    widths.col(level) = widths.col(level).cwiseMax(widths.col(level - 1));
}

double AdaptiveIntervals::scale(const double* hidden, Index target) const noexcept {
  return base.scale.weights.col(target).dot(Vector<double>::Map(hidden, base.scale.inputs())) +
         base.scale.bias[target];
}

void AdaptiveIntervals::judge(const double* hidden, Index target, double error, Index rows,
                              Matrix<double>& next) const noexcept {
  const double step = std::min(kDriftStep, kMostDriftStep / static_cast<double>(rows));
  const double size = std::log(std::abs(error)) - base.bounded(target, scale(hidden, target));
  // Each width answers for its own misses, so none is wound up behind a wider one below it.
  for (Index level = 0; level < Intervals::kLevels; ++level) {
    const bool hit = size <= base.widths(target, level) + drift(target, level);
    double& value = next(target, level);
    value =
        std::clamp(value + step * (Intervals::kCoverages[level] - hit), kLeastDrift, kMostDrift);
  }
}

#define ELMCORE_INSTANTIATE(T)                                                                    \
  template std::optional<Intervals> fit_intervals(const Chain<T>&, const Layer<T>&, const Table&, \
                                                  const HeldOut&, const RowVector<double>&,       \
                                                  const RowGroups&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
