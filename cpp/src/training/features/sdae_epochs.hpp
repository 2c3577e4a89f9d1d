#pragma once

#include "training/features/sdae.hpp"
#include "training/rows/distinct_rows.hpp"

namespace elmcore::detail {

struct SplitRows {
  std::vector<WeightedRow> training, held_out;
};

// Runs the epochs of one layer on the output of `front`. A layer that is empty gets `nodes`
// random nodes first.
template <class T>
LossCurves train_layer(DenoisingLayer<T>& layer, Index nodes, const Chain<T>& front, const Table& x,
                       const SplitRows& rows, const SdaeOptions& options, Random random);

}  // namespace elmcore::detail
