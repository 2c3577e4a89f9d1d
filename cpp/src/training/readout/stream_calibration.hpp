#pragma once

#include <optional>

#include "training/readout/online_readout.hpp"

namespace elmcore::detail {

// Nothing while the sample tells too little. `kind` says what the targets are.
template <class T>
std::optional<Calibration> calibrate_stream(const OnlineReadout& readout, const Chain<T>& features,
                                            const Units& units, const Targets& kind);

// Whether a score has a line in the tilt, and its class has not since become much more common.
bool keeps_line(const OnlineReadout& readout, const Targets& kind, const Scaling& scaling,
                Index score) noexcept;
// The readout's tilt, with only those lines.
Tilt present_tilt(const OnlineReadout& readout, const Targets& kind, const Scaling& scaling);

}  // namespace elmcore::detail
