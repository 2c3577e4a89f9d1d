// What the features are scaled for. A spike or a huge weight would make them blind to the rest.
#pragma once

#include <vector>

#include "training/rows/rows.hpp"

namespace elmcore {

// The few rows with a value far beyond all others of its column. `all` are the statistics of `x`.
std::vector<Index> spike_rows(const Table& x, Weights weights, const ColumnStatistics& all);

class TypicalRows {
 public:
  // `all` are the statistics of `x` under `weights`, which must outlive this.
  TypicalRows(const Table& x, Weights weights, const RowSampler& sampler, ColumnStatistics all);

  // For a model without targets, whose weights stay as they are but for the spikes.
  TypicalRows(const Table& x, Weights weights);

  // The given ones, but none above the sampler's heaviest, and 0 for a row that holds a spike.
  Weights weights() const { return changed_.size() > 0 ? Weights{changed_.data()} : given_; }

  ColumnStatistics statistics;  // under those weights
  std::vector<Index> spikes;

 private:
  void leave_out_spikes(const Table& x);

  Weights given_;
  Vector<double> changed_;
};

}  // namespace elmcore
