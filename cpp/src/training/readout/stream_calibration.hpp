#pragma once

#include <optional>

#include "training/readout/online_readout.hpp"

namespace elmcore::detail {

// Nothing while the sample tells too little. `kind` says what the targets are.
template <class T>
std::optional<Calibration> calibrate_stream(const OnlineReadout& readout, const Chain<T>& features,
                                            const Units& units, const Targets& kind);

// The readout's tilt, less the lines of classes that have since become much more common.
Tilt present_tilt(const OnlineReadout& readout, const Targets& kind, const Scaling& scaling);

}  // namespace elmcore::detail
