#include "training/linear/trend.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace elmcore {
namespace {

// Of a target's variance: what all columns must explain to be its trend, and what one must.
constexpr double kShareOfAll = 0.5, kShareOfOne = 0.05;

// Whether the residuals refute a line, in the lowest quarter of its scores or in the highest. They
// do if their slope says, by two standard errors, that it has lost a third of its own.
bool flattens(const Vector<double>& scores, const Vector<double>& residuals,
              const Vector<double>& say) {
  std::vector<Index> order;
  for (Index i = 0; i < say.size(); ++i) {
    if (say[i] > 0) order.push_back(i);
  }
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return scores[a] < scores[b]; });
  const auto count = static_cast<Index>(order.size()) / 4;
  const auto refutes = [&](auto first) {
    const std::vector<Index> end(first, first + count);
    const Eigen::ArrayXd shares = say(end) / say(end).sum();
    const Eigen::ArrayXd x = scores(end).array() - (shares * scores(end).array()).sum();
    const Eigen::ArrayXd y = residuals(end).array() - (shares * residuals(end).array()).sum();
    const double spread = (shares * x.square()).sum();
    if (!(spread > 1e-12)) return true;
    const double slope = (shares * x * y).sum() / spread;
    const double variance = (shares * (y - slope * x).square()).sum() * shares.square().sum();
    return slope + 2 * std::sqrt(variance / spread) < -1.0 / 3;
  };
  return count >= 3 && (refutes(order.begin()) || refutes(order.end() - count));
}

// As the times of a series are.
bool is_evenly_spread(const ColumnStatistics& statistics, Index column) {
  const double even = statistics.range()[column] / std::sqrt(12.0);
  return std::abs(statistics.deviation()[column] - even) < 0.1 * even;
}

}  // namespace

std::optional<Trend> find_trend(const LinearFit& fit, const Table& sample,
                                const ColumnStatistics& statistics) {
  const HeldOut& held = fit.held_out;
  const Vector<double> shares = held.weights / held.weights.sum();
  const Index targets = held.scores.cols();
  Trend trend{{Matrix<double>::Zero(sample.cols, targets), RowVector<double>::Zero(targets)},
              Matrix<double>::Zero(sample.rows, targets),
              RowVector<double>::Ones(targets)};
  for (Index v = 0; v < targets; ++v) {
    const Vector<double> residuals = held.targets.col(v) - held.scores.col(v);
    const double error = residuals.cwiseAbs2().dot(shares);
    if (error < 1 - kShareOfAll && !flattens(held.scores.col(v), residuals, shares)) {
      trend.layer.weights.col(v) = fit.layer.weights.col(v);
      trend.layer.bias[v] = fit.layer.bias[v];
      trend.held_out.col(v) = held.scores.col(v);
    } else if (!fit.scaling.per_sample) {
      // A season may hide the trend of one column in the fit of all.
      const double least = std::max(kShareOfOne, 25 * error * shares.squaredNorm());
      for (Index j = 0; j < sample.cols; ++j) {
        const double slope = fit.layer.weights(j, v) * fit.scaling.scale[j];
        const double share = std::pow(slope * statistics.deviation()[j], 2);
        if (share < least || share > 1 || !is_evenly_spread(statistics, j)) continue;
        Matrix<double> term(sample.rows, 1);
        sample.read<double>(0, j, term);
        term = slope * (term.array() - fit.scaling.offset[j]);
        if (flattens(term, residuals, shares)) continue;
        trend.layer.weights(j, v) = fit.layer.weights(j, v);
        trend.held_out.col(v) += term;
      }
    }
    if (trend.layer.weights.col(v).isZero(0)) continue;
    const double rest = (held.targets.col(v) - trend.held_out.col(v)).cwiseAbs2().dot(shares);
    trend.rest[v] = std::max(std::sqrt(rest), 1e-3);
  }
  if (trend.layer.weights.isZero(0)) return std::nullopt;
  return trend;
}

}  // namespace elmcore
