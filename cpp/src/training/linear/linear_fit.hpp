// Ridge regression on a model's own input, with a tuned penalty.
#pragma once

#include <optional>
#include <vector>

#include "training/readout/readout.hpp"

namespace elmcore {

struct LinearFit {
  Scaling scaling;
  Layer<double> layer;  // on input so scaled
  double alpha;
  HeldOut held_out;
  Loss loss;
};

// The best for any of these scalings. Nothing if no column varies.
template <class T>
std::optional<LinearFit> fit_linear(const Rows<T>& rows, const RowSampler& sampler,
                                    const std::vector<Scaling>& scalings, Criterion criterion,
                                    Solver solver);

}  // namespace elmcore
