#include "elmcore/training/scaling.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>

namespace elmcore {
namespace {

using Limits = std::numeric_limits<double>;

}  // namespace

ScalingKind scaling_named(std::string_view name) {
  const auto found = std::find(kScalingNames.begin(), kScalingNames.end(), name);
  if (found == kScalingNames.end()) throw std::invalid_argument("unknown scaling");
  return static_cast<ScalingKind>(found - kScalingNames.begin());
}

RowVector<double> reciprocal(const RowVector<double>& sizes) {
  return (sizes.array() >= Limits::min()).select(sizes.cwiseInverse(), 0.0);
}

ColumnStatistics::ColumnStatistics(const Table& table, Weights weights, const std::string& name)
    : low_(RowVector<double>::Constant(table.cols, Limits::max())) {
  if (largest_finite_magnitude(table, name) > Limits::max() / 4) {
    throw std::invalid_argument(name + " holds numbers too large to subtract in float64");
  }
  RowVector<double> high = -low_;
  for_row_blocks(TableSource<double>(table), [&](Index row, View<double> block) {
    for (Index i = 0; i < block.rows(); ++i) {
      if (weights[row + i] == 0) continue;
      low_ = low_.cwiseMin(block.row(i));
      high = high.cwiseMax(block.row(i));
    }
  });
  // A range of a few rounding errors is a constant that was computed in several ways.
  const RowVector<double> noise = 4 * Limits::epsilon() * high.cwiseAbs();
  range_ = ((high - low_).array() > noise.array()).select(high - low_, 0.0);
  // Within [0, 1] no square overflows or underflows.
  const Chain<double> to_unit(Scaling{low_, reciprocal(range_), false});
  const Moments unit = column_moments(ChainSource<double>(to_unit, table), weights);
  mean_ = low_ + unit.mean.cwiseProduct(range_);
  deviation_ = unit.variance.cwiseSqrt().cwiseProduct(range_);
}

Scaling ColumnStatistics::scaling(ScalingKind kind) const {
  switch (kind) {
    case ScalingKind::kStandard:
      return {mean_, reciprocal(deviation_), false};
    case ScalingKind::kRange:
      return {mean_, reciprocal(range_), false};
    case ScalingKind::kSample:
      return {low_, reciprocal(range_), true};
    case ScalingKind::kCommon:
      break;
  }
  return {mean_, reciprocal(range_.cwiseSign() * range_.maxCoeff()), false};
}

}  // namespace elmcore
