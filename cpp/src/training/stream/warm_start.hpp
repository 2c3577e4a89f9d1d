// From what a fit has kept to a readout that goes on.
#pragma once

#include "training/readout/readout.hpp"
#include "training/stream/online_network.hpp"

namespace elmcore {

// `model` is the fit's whole chain.
OnlineNetwork resumed(const EitherChain& model, const WarmStart& start, TargetKind kind);

// One of sums, for one that holds the rows of this model's fit.
WarmStart summed(const EitherChain& model, const WarmStart& of_rows);

}  // namespace elmcore
