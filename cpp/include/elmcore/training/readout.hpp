// The last layer of every model: weighted ridge regression with an unpenalised intercept.
#pragma once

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

// Fits the layer that follows `features`, whose output is streamed and never held.
// That output's mean and size are guessed from a few rows that `sampler` draws.
template <class T>
Layer<T> fit_readout(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler,
                     double alpha);

}  // namespace elmcore
