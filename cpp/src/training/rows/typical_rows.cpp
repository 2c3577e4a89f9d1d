#include "training/rows/typical_rows.hpp"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "data/pager.hpp"
#include "platform/monitor.hpp"

namespace elmcore {
namespace {

constexpr Index kLeastQuantileRows = 20, kMostQuantileRows = 200;
// A spike lies this many times the range of the middle 90% of its column beyond that range.
constexpr double kSpikeRanges = 30;
constexpr double kMostSpikeShare = 0.1;  // of the rows; more are the data, not its faults
// Far rows are events, not faults, if they have so many different far values, as a code for a
// missing number has not, and most of their targets are so many variances from the other rows'.
constexpr std::size_t kLeastEventValues = 5;
constexpr double kEventVariances = 10;

struct Fence {
  Index col;
  double low, high;
};

// Of the columns that have a spike. Those that are mostly one value, as a pixel may be, have none.
std::vector<Fence> crossed_fences(const Table& x, const std::vector<Index>& rows,
                                  const ColumnStatistics& all) {
  const auto count = static_cast<Index>(rows.size());
  if (x.sparse() || count < kLeastQuantileRows) return {};
  const Index tail = count / 20;
  const Matrix<double> sample = pick_rows(x, rows);
  // Beside a spike, the middle rows all lie close together. Most columns need no sorting to fail
  // that.
  Eigen::Array<double, 1, Eigen::Dynamic> far_pairs = RowVector<double>::Zero(x.cols);
  for (Index i = 0; i + 1 < count; i += 2) {
    const auto gaps = (sample.row(i) - sample.row(i + 1)).array().abs();
    far_pairs += (kSpikeRanges * gaps >= all.range().array()).cast<double>();
  }
  std::vector<Fence> fences;
  for (Index j = 0; j < x.cols; ++j) {
    if (far_pairs[j] > static_cast<double>(2 * tail)) continue;
    if (2 * (sample.col(j).array() == sample(0, j)).count() > count) continue;
    Vector<double> values = sample.col(j);
    const auto at = [&](Index rank) {
      std::nth_element(values.begin(), values.begin() + rank, values.end());
      return values[rank];
    };
    const double low = at(tail), high = at(count - 1 - tail);
    const Fence fence{j, low - kSpikeRanges * (high - low), high + kSpikeRanges * (high - low)};
    const bool crossed = all.low()[j] < fence.low || all.low()[j] + all.range()[j] > fence.high;
    if (crossed && at(count / 4) < at(count - 1 - count / 4)) fences.push_back(fence);
  }
  return fences;
}

struct FarRows {
  std::vector<Index> rows;
  std::set<double> values;  // that put them beyond a fence; up to kLeastEventValues
};

FarRows rows_beyond(const Table& x, Weights weights, const std::vector<Fence>& fences) {
  FarRows found;
  if (fences.empty()) return found;
  for_row_blocks(TableSource<double>(x), [&](Index row, View<double> block) {
    checkpoint();
    for (Index i = 0; i < block.rows(); ++i) {
      const auto beyond = [&](const Fence& fence) {
        return block(i, fence.col) < fence.low || block(i, fence.col) > fence.high;
      };
      const auto crossed = std::find_if(fences.begin(), fences.end(), beyond);
      if (crossed == fences.end() || weights[row + i] == 0) continue;
      found.rows.push_back(row + i);
      if (found.values.size() < kLeastEventValues) found.values.insert(block(i, crossed->col));
    }
  });
  return found;
}

FarRows far_rows(const Table& x, Weights weights, const ColumnStatistics& all) {
  Index present = 0, seen = 0;
  for (Index row = 0; row < x.rows; ++row) present += weights[row] > 0;
  // One from each run of rows, and not its first, which might keep step with a period.
  const Index run = ceil_div(present, kMostQuantileRows);
  std::vector<Index> sample;
  Random random(0);
  for (Index row = 0, chosen = 0; row < x.rows; ++row) {
    if (weights[row] == 0) continue;
    if (seen % run == 0)
      chosen = seen + static_cast<Index>(random.bits() % static_cast<std::uint64_t>(run));
    if (seen++ == chosen) sample.push_back(row);
  }
  FarRows distant = rows_beyond(x, weights, crossed_fences(x, sample, all));
  if (static_cast<double>(distant.rows.size()) > kMostSpikeShare * static_cast<double>(present))
    return {};
  return distant;
}

// Whether these rows are what there is to learn, as when a mostly idle machine runs.
bool are_events(const FarRows& distant, const Targets& y, Weights weights) {
  if (distant.values.size() < kLeastEventValues) return false;
  const ScaledTargets<double> targets(y, weights);
  Vector<double> others = weights.copy(targets.rows());
  others(distant.rows).setZero();
  const Moments usual = column_moments(targets, {others.data()});
  const RowVector<double> variance = usual.variance.cwiseMax(1e-12);
  double majority = 0;
  for (const Index row : distant.rows) {
    const RowVector<double> offset = targets.pick({row}) - usual.mean;
    const bool unusual = offset.cwiseAbs2().cwiseQuotient(variance).mean() > kEventVariances;
    majority += unusual ? weights[row] : -weights[row];
  }
  return majority > 0;
}

std::vector<Index> spike_rows(const Table& x, const Targets& y, Weights weights,
                              const ColumnStatistics& all) {
  const FarRows distant = far_rows(x, weights, all);
  if (!are_events(distant, y, weights)) return distant.rows;
  Vector<double> of_events = Vector<double>::Zero(x.rows);
  of_events(distant.rows).setOnes();
  return far_rows(x, {of_events.data()}, all).rows;
}

}  // namespace

TypicalRows::TypicalRows(const Table& x, const Targets& y, Weights weights,
                         const RowSampler& sampler, ColumnStatistics all)
    : statistics(std::move(all)),
      spikes(spike_rows(x, y, weights, statistics)),
      given_(weights),
      changed_(sampler.tempered(weights, x.rows)) {
  leave_out_spikes(x);
}

TypicalRows::TypicalRows(const Table& x, Weights weights)
    : statistics(x, weights, "X"), spikes(far_rows(x, weights, statistics).rows), given_(weights) {
  leave_out_spikes(x);
}

void TypicalRows::leave_out_spikes(const Table& x) {
  if (!spikes.empty()) {
    if (changed_.size() == 0) changed_ = given_.copy(x.rows);
    changed_(spikes).setZero();
    calm_ = given_.copy(x.rows);
    calm_(spikes) *= 1e-30;
  }
  if (changed_.size() > 0) statistics = ColumnStatistics(x, this->weights(), "X");
}

}  // namespace elmcore
