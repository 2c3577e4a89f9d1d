// What the features are scaled for. A spike or a huge weight would make them blind to the rest.
#pragma once

#include <vector>

#include "training/rows/rows.hpp"

namespace elmcore {

class TypicalRows {
 public:
  // `all` are the statistics of `x` under `weights`, which must outlive this.
  TypicalRows(const Table& x, const Targets& y, Weights weights, const RowSampler& sampler,
              ColumnStatistics all);

  // For a model without targets, whose weights stay as they are but for the spikes.
  TypicalRows(const Table& x, Weights weights);

  // The given ones, but none above the sampler's heaviest, and 0 for a row that holds a spike.
  Weights weights() const { return changed_.size() > 0 ? Weights{changed_.data()} : given_; }

  // For a linear fit, in which one spike would take its column's weight to zero: the given ones,
  // but next to none for the spikes, since a sampler has those rows.
  Weights calm() const { return spikes.empty() ? given_ : Weights{calm_.data()}; }

  ColumnStatistics statistics;  // under those weights
  // The few rows with a value far beyond all others of its column, unless their targets show that
  // they are rare events.
  std::vector<Index> spikes;

 private:
  void leave_out_spikes(const Table& x);

  Weights given_;
  Vector<double> changed_, calm_;
};

}  // namespace elmcore
