#include "training/rows/typical_rows.hpp"

#include <algorithm>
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

std::vector<Index> rows_beyond(const Table& x, const std::vector<Fence>& fences) {
  std::vector<Index> found;
  if (fences.empty()) return found;
  for_row_blocks(TableSource<double>(x), [&](Index row, View<double> block) {
    checkpoint();
    for (Index i = 0; i < block.rows(); ++i) {
      const auto beyond = [&](const Fence& fence) {
        return block(i, fence.col) < fence.low || block(i, fence.col) > fence.high;
      };
      if (std::any_of(fences.begin(), fences.end(), beyond)) found.push_back(row + i);
    }
  });
  return found;
}

std::vector<Index> spike_rows(const Table& x, Weights weights, const ColumnStatistics& all) {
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
  std::vector<Index> spikes = rows_beyond(x, crossed_fences(x, sample, all));
  const auto absent = [&](Index row) { return weights[row] == 0; };
  spikes.erase(std::remove_if(spikes.begin(), spikes.end(), absent), spikes.end());
  if (static_cast<double>(spikes.size()) > kMostSpikeShare * static_cast<double>(present))
    return {};
  return spikes;
}

}  // namespace

TypicalRows::TypicalRows(const Table& x, Weights weights, const RowSampler& sampler,
                         ColumnStatistics all)
    : statistics(std::move(all)), given_(weights), changed_(sampler.tempered(weights, x.rows)) {
  leave_out_spikes(x);
}

TypicalRows::TypicalRows(const Table& x, Weights weights)
    : statistics(x, weights, "X"), given_(weights) {
  leave_out_spikes(x);
}

void TypicalRows::leave_out_spikes(const Table& x) {
  spikes = spike_rows(x, given_, statistics);
  if (!spikes.empty()) {
    if (changed_.size() == 0) changed_ = given_.copy(x.rows);
    changed_(spikes).setZero();
    calm_ = given_.copy(x.rows);
    calm_(spikes) *= 1e-30;
  }
  if (changed_.size() > 0) statistics = ColumnStatistics(x, this->weights(), "X");
}

}  // namespace elmcore
