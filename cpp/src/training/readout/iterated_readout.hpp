// The readout of a wide float classifier, found by iteration instead of from normal equations.
#pragma once

#include "training/readout/readout.hpp"

namespace elmcore {

// Nothing where alpha is too small beside the rounding of the features to bytes, or the
// method's iterations do not suffice.
//
// The held-out scores are those of an early iterate, and have no leverages. A WarmStart is
// `deferred`.
std::optional<Readout<float>> iterated_readout(const Chain<float>& features,
                                               const Rows<float>& rows, const RowSampler& sampler,
                                               double alpha, bool resumable,
                                               const ReadoutMethod& method);

// Takes the sums that such a fit skipped. `model` is the whole chain.
WarmStart completed_warm_start(const Chain<float>& model, const WarmStart& deferred);

}  // namespace elmcore
