#include "training/rows/scaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <vector>

#include "training/rows/sums.hpp"

namespace elmcore {
namespace {

using Limits = std::numeric_limits<double>;

constexpr double kMuting = 1.0 / 4096;

// A range of a few rounding errors is a constant that was computed in several ways. Whether that
// was in float shows in the numbers, which may have been widened since. Whole ones are counts.
double range_beyond_rounding(double low, double high) {
  using Narrow = std::numeric_limits<float>;
  const auto narrow = [](double value) {
    return std::abs(value) <= Narrow::max() && static_cast<float>(value) == value;
  };
  const bool whole = low == std::floor(low) && high == std::floor(high);
  const double noise =
      narrow(low) && narrow(high) && !whole ? 3 * Narrow::epsilon() : 4 * Limits::epsilon();
  return high - low > noise * std::abs(high) ? high - low : 0;
}

}  // namespace

ScalingKind scaling_named(std::string_view name) {
  const auto found = std::find(kScalingNames.begin(), kScalingNames.end(), name);
  if (found == kScalingNames.end()) throw std::invalid_argument("unknown scaling");
  return static_cast<ScalingKind>(found - kScalingNames.begin());
}

RowVector<double> reciprocal(const RowVector<double>& sizes) {
  return (sizes.array() >= Limits::min()).select(sizes.cwiseInverse(), 0.0);
}

void mute(RowVector<double>& scale, const std::vector<Index>& columns) {
  scale(columns) *= kMuting;
}

template <class T>
void fold_muting(Chain<T>& chain, const std::vector<Index>& columns) {
  auto& first = std::get<Layer<T>>(chain.steps[1]);
  if (first.radial.size() > 0) return;
  std::get<Affine>(chain.steps[0]).scale(columns) /= kMuting;
  first.weights(columns, Eigen::indexing::all) *= static_cast<T>(kMuting);
}

template void fold_muting(Chain<float>&, const std::vector<Index>&);
template void fold_muting(Chain<double>&, const std::vector<Index>&);

ColumnStatistics::ColumnStatistics(const Table& table, Weights weights, const std::string& name) {
  const auto [low, high] = column_extent(table, weights, name);
  low_ = low;
  high_ = high;
  range_ = low.binaryExpr(high, &range_beyond_rounding);
  // Within [0, 1] no square overflows or underflows.
  const Chain<double> to_unit(Scaling{low_, reciprocal(range_), false});
  const Moments unit = output_moments(to_unit, table, weights);
  mean_ = low_ + unit.mean.cwiseProduct(range_);
  deviation_ = unit.variance.cwiseSqrt().cwiseProduct(range_);
}

void ColumnStatistics::guess_constant_columns() {
  std::vector<double> ranges;
  for (double range : range_) {
    if (range > 0) ranges.push_back(range);
  }
  std::sort(ranges.begin(), ranges.end());
  const double typical = ranges.empty() ? 1 : ranges[(ranges.size() - 1) / 2];
  for (Index j = 0; j < range_.size(); ++j) {
    if (range_[j] > 0) continue;
    range_[j] = std::max(typical, std::abs(mean_[j]));
    deviation_[j] = range_[j] / 2;
  }
}

Matrix<double> ColumnStatistics::profile() const {
  Matrix<double> all(4, low_.size());
  all << low_, range_, mean_, deviation_;
  return all;
}

Scaling ColumnStatistics::scaling(ScalingKind kind) const {
  switch (kind) {
    case ScalingKind::kStandard:
      return {mean_, reciprocal(deviation_), false};
    case ScalingKind::kRange:
      return {mean_, reciprocal(range_), false};
    case ScalingKind::kSample:
      return {low_, reciprocal(range_), true};
    case ScalingKind::kRelevance:
      if (relevance.size() == 0) throw std::invalid_argument("this model has no such scaling");
      return {mean_, relevance.cwiseProduct(reciprocal(deviation_)), false};
    case ScalingKind::kCommon:
      break;
  }
  return {mean_, reciprocal(range_.cwiseSign() * range_.maxCoeff()), false};
}

}  // namespace elmcore
