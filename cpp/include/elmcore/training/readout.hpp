// The last layer of every model: weighted ridge regression with an unpenalised intercept.
#pragma once

#include <memory>

#include "elmcore/runtime/chain.hpp"
#include "elmcore/training/rows.hpp"

namespace elmcore {

// The least alpha, as a share of the mean diagonal of normal equations of this size, that stays
// clear of their rounding errors in T.
template <class T>
double least_relative_alpha(Index size);

// Throws OutOfMemory if a hidden layer and its readout cannot be trained at this size.
template <class T>
void require_readout_memory(Index rows, Index inputs, Index nodes, Index targets);

// What OnlineReadout needs in order to go on from a fit. It is whichever is at hand and small.
struct ReadoutSeed {
  double alpha = 0, weight_divisor = 1;

  // With at least as many rows as nodes: the Cholesky factor of the centred normal equations, row
  // after row in one column, and the features' mean.
  Table lower{};
  RowVector<double> mean;
  double total_weight = 0;

  // With fewer rows: those rows.
  Table x{};
  Vector<double> weights;

  std::shared_ptr<const void> owner;  // of either table

  bool empty() const { return lower.rows == 0 && x.rows == 0; }
};

// Fits the layer that follows `features`, whose output is streamed and never held.
// That output's mean and size are guessed from a few rows that `sampler` draws.
// `seed`, if given, is filled in unless alpha is lost in the rounding errors.
template <class T>
Layer<T> fit_readout(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler,
                     double alpha, ReadoutSeed* seed = nullptr);

}  // namespace elmcore
