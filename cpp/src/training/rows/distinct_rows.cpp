#include "training/rows/distinct_rows.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "data/random.hpp"
#include "training/engine/engine.hpp"

namespace elmcore {
namespace {

// The step of which the rows hold `count`, if a heavier row counts as one step.
double capped_step(const std::vector<WeightedRow>& rows, Index count) {
  std::vector<double> weights;
  for (const WeightedRow& each : rows) weights.push_back(each.weight);
  std::sort(weights.begin(), weights.end());
  double lighter = 0, step = std::numeric_limits<double>::infinity();
  Index steps = count - static_cast<Index>(rows.size());  // those left by the heavier rows
  for (double weight : weights) {
    lighter += weight;
    if (++steps > 0) step = std::min(step, lighter / static_cast<double>(steps));
  }
  return step;
}

}  // namespace

std::vector<WeightedRow> distinct_rows(const Table& x, const Scaling& scaling, Weights weights,
                                       Index most) {
  Index present = 0, seen = 0;
  for (Index row = 0; row < x.rows; ++row) present += weights[row] > 0;
  const Index spacing = (present - 1) / most + 1;
  std::vector<Index> rows;
  for (Index row = 0; row < x.rows; ++row) {
    if (weights[row] > 0 && seen++ % spacing == 0) rows.push_back(row);
  }

  // Unlike a hash, a projection keeps its order when the values are rounded differently.
  RowVector<double> direction(x.cols);
  Random random(0);
  for (double& value : direction) value = random.uniform() - 0.5;
  const auto [keys, tolerance] = engine_for(x)->project(rows, scaling, direction);
  std::vector<std::pair<double, Index>> keyed(rows.size());
  for (Index i = 0; i < keys.size(); ++i) keyed[i] = {keys[i], rows[i]};
  std::sort(keyed.begin(), keyed.end());

  std::vector<WeightedRow> distinct;
  for (std::size_t i = 0; i < keyed.size(); ++i) {
    const auto [key, row] = keyed[i];
    if (i == 0 || !(key - keyed[i - 1].first <= tolerance)) distinct.push_back({row, 0});
    distinct.back().weight += weights[row];
  }
  return distinct;
}

std::vector<Index> evenly_drawn(const std::vector<WeightedRow>& rows, Index count) {
  // No simple fraction, so that rounding never decides between rows of whole weights.
  constexpr double kPhase = 0.6180339887498949;
  count = std::min(count, static_cast<Index>(rows.size()));
  const double step = capped_step(rows, count);
  double passed = 0;
  std::vector<Index> drawn;
  for (const WeightedRow& each : rows) {
    passed += std::min(each.weight / step, 1.0);
    if (static_cast<double>(drawn.size()) + kPhase < passed) drawn.push_back(each.row);
  }
  return drawn;
}

}  // namespace elmcore
