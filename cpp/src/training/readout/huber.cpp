#include "training/readout/huber.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "platform/monitor.hpp"

namespace elmcore {
namespace {

// Of the median absolute residual: 1.345 deviations, which keep 95% efficiency under normal noise.
constexpr double kHuberThreshold = 1.345 * 1.4826;

// It reorders the values.
double nearest_quantile(std::vector<double>& values, double share) {
  const double place = std::nearbyint(static_cast<double>(values.size() - 1) * share);
  const auto found = values.begin() + static_cast<Index>(place);
  std::nth_element(values.begin(), found, values.end());
  return *found;
}

double median_magnitude(const Vector<double>& values, Weights weights) {
  std::vector<std::pair<double, double>> sorted(values.size());
  for (Index i = 0; i < values.size(); ++i) sorted[i] = {std::abs(values[i]), weights[i]};
  std::sort(sorted.begin(), sorted.end());
  double total = 0;
  for (auto& entry : sorted) entry.second = total += entry.second;
  const auto below_half = [&](const auto& entry) { return entry.second < total / 2; };
  return std::partition_point(sorted.begin(), sorted.end(), below_half)->first;
}

}  // namespace

HuberTargets::HuberTargets(const Table& measured, Weights weights) : weights_(weights) {
  largest_finite_magnitude(measured, "y");
  values_ = measured_ = read_all(TableSource<double>(measured), "y");
  // No prediction exists yet, so the first round cuts off what is far beyond most targets.
  for (Index v = 0; v < values_.cols(); ++v) {
    std::vector<double> counted;
    for (Index i = 0; i < values_.rows(); ++i) {
      if (weights[i] > 0) counted.push_back(values_(i, v));
    }
    const double low = nearest_quantile(counted, 0.1), high = nearest_quantile(counted, 0.9);
    if (low < high)
      values_.col(v) = values_.col(v).cwiseMax(2 * low - high).cwiseMin(2 * high - low);
  }
}

bool HuberTargets::update(const Matrix<double>& predicted, double tolerance) {
  const double total_weight = weights_.total(values_.rows());
  bool settled = true;
  for (Index v = 0; v < values_.cols(); ++v) {
    const Vector<double> residuals = measured_.col(v) - predicted.col(v);
    const double threshold = kHuberThreshold * median_magnitude(residuals, weights_);
    double change = 0;
    for (Index i = 0; i < values_.rows(); ++i) {
      const double next = predicted(i, v) + std::clamp(residuals[i], -threshold, threshold);
      change += weights_[i] * std::abs(next - std::exchange(values_(i, v), next));
    }
    settled = settled && change / total_weight <= tolerance * threshold;
    checkpoint();
  }
  return settled;
}

}  // namespace elmcore
