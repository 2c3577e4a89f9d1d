// Judging an online network by a sample of its rows, each of which is left out in turn.
#pragma once

#include <optional>

#include "training/stream/online_network.hpp"

namespace elmcore {

// More rows would cost time, and tell little more.
inline constexpr Index kStreamJudges = 1000;

struct StreamJudges {
  SampledRows rows;
  Vector<double> present;  // their weights in what the stream is like now
  Vector<double> weights;  // the same for as far back as the readout remembers

  // The stream has had `time` rows.
  StreamJudges(const StreamSample& sample, double time, double forgetting);
  // The oldest rows, which together have next to no weight.
  void drop_faded();

 private:
  void keep(const std::vector<Index>& places);
};

// In the units of ScaledTargets. `x` holds the judges' encoded rows.
HeldOut leave_out(const OnlineNetwork& network, const StreamJudges& judges,
                  const Matrix<double>& x);

// Nothing while the sample tells too little, or stands for less than this share of the readout's
// weight. After a fit it starts at none.
std::optional<Calibration> calibrate_stream(const OnlineNetwork& network, StreamJudges judges,
                                            double least_cover = 0.2);

}  // namespace elmcore
