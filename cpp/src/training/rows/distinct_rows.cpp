#include "training/rows/distinct_rows.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/pager.hpp"
#include "data/random.hpp"
#include "training/rows/device.hpp"

namespace elmcore {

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
  std::vector<std::pair<double, Index>> keyed(rows.size());
  double tolerance = 0;  // a device may sum equal rows in different orders
  if (const Device* device = Device::of(x)) {
    Chain<double> projection(Scaling{scaling.offset, scaling.scale});
    projection.add({direction.transpose(), RowVector<double>::Zero(1)});
    const Matrix<double> keys = device->values(Side::of(projection));
    for (std::size_t i = 0; i < rows.size(); ++i) keyed[i] = {keys(rows[i]), rows[i]};
    tolerance = 1e-14 * std::sqrt(static_cast<double>(x.cols));
  } else {
    for_picked_rows(x, rows, [&](Index i, const Matrix<double>& values) {
      keyed[i] = {(values.row(0) - scaling.offset).cwiseProduct(scaling.scale).dot(direction),
                  rows[i]};
    });
  }
  std::sort(keyed.begin(), keyed.end());

  std::vector<WeightedRow> distinct;
  for (std::size_t i = 0; i < keyed.size(); ++i) {
    const auto [key, row] = keyed[i];
    if (i == 0 || !(key - keyed[i - 1].first <= tolerance)) distinct.push_back({row, 0});
    distinct.back().weight += weights[row];
  }
  return distinct;
}

}  // namespace elmcore
