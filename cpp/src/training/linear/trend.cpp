#include "training/linear/trend.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace elmcore {
namespace {

// Of a target's variance, what a line must explain to be its trend: any line, one whose scores have
// no heavy tails, and one whose scores are evenly spread. In a table whose rows are drawn from one
// source, a weaker one does harm, most of all on the far rows that a heavy tail brings.
constexpr double kShareOfAny = 0.95, kShareOfLight = 0.75, kShareOfEven = 0.05;

bool has_light_tails(const Vector<double>& scores, const Vector<double>& shares) {
  constexpr double kMostKurtosis = 3.5;
  const Vector<double> squares = (scores.array() - scores.dot(shares)).square();
  return squares.cwiseAbs2().dot(shares) < kMostKurtosis * std::pow(squares.dot(shares), 2);
}

// The places that judge, by their scores.
std::vector<Index> ranked(const Vector<double>& scores, const Vector<double>& weights) {
  std::vector<Index> order;
  for (Index i = 0; i < weights.size(); ++i) {
    if (weights[i] > 0) order.push_back(i);
  }
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return scores[a] < scores[b]; });
  return order;
}

// As the times of a series are: each decile lies where that of a uniform distribution does.
bool is_evenly_spread(const Vector<double>& scores, const Vector<double>& weights) {
  const Eigen::ArrayXd sorted = scores(ranked(scores, weights));
  const double mean = sorted.mean(), deviation = std::sqrt((sorted - mean).square().mean());
  for (Index decile = 1; decile < 10; ++decile) {
    const double even = mean + std::sqrt(3.0) * deviation * static_cast<double>(decile - 5) / 5;
    if (!(std::abs(sorted[decile * sorted.size() / 10] - even) < 0.15 * deviation)) return false;
  }
  return true;
}

// Whether the residuals refute a line, in the lowest quarter of its scores or in the highest. They
// do if their slope says, by two standard errors, that it has lost a third of its own.
bool flattens(const Vector<double>& scores, const Vector<double>& residuals,
              const Vector<double>& weights) {
  const std::vector<Index> order = ranked(scores, weights);
  const auto count = static_cast<Index>(order.size()) / 4;
  const auto refutes = [&](auto first) {
    const std::vector<Index> end(first, first + count);
    const Eigen::ArrayXd shares = weights(end) / weights(end).sum();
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
    const double least = std::max(kShareOfEven, 25 * error * shares.squaredNorm());
    const Vector<double> scores = held.scores.col(v);
    const bool counts = 1 - error > kShareOfAny ||
                        (1 - error > kShareOfLight && has_light_tails(scores, shares)) ||
                        (1 - error > least && is_evenly_spread(scores, shares));
    const bool whole = counts && !flattens(scores, residuals, shares);
    if (whole) {
      trend.layer.weights.col(v) = fit.layer.weights.col(v);
      trend.layer.bias[v] = fit.layer.bias[v];
      trend.held_out.col(v) = scores;
    }
    // A season may hide the trend of one column in the fit of all.
    for (Index j = 0; j < sample.cols && !fit.scaling.per_sample; ++j) {
      const double slope = fit.layer.weights(j, v) * fit.scaling.scale[j];
      const double share = std::pow(slope * statistics.deviation()[j], 2);
      if (share < least || share > 2) continue;
      Matrix<double> term(sample.rows, 1);
      sample.read<double>(0, j, term);
      term = slope * (term.array() - fit.scaling.offset[j]);
      if (!is_evenly_spread(term, shares) || flattens(term, residuals, shares)) continue;
      if (std::count(trend.clocks.begin(), trend.clocks.end(), j) == 0) trend.clocks.push_back(j);
      if (whole) continue;
      trend.layer.weights(j, v) = fit.layer.weights(j, v);
      trend.held_out.col(v) += term;
    }
    if (trend.layer.weights.col(v).isZero(0)) continue;
    const double rest = (held.targets.col(v) - trend.held_out.col(v)).cwiseAbs2().dot(shares);
    trend.rest[v] = std::max(std::sqrt(rest), 1e-3);
  }
  if (trend.layer.weights.isZero(0)) return std::nullopt;
  return trend;
}

}  // namespace elmcore
