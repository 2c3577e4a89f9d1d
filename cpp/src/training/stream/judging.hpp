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
  StreamJudges(const StreamSample& sample, double time, double forgetting,
               Index most = kStreamJudges);
  // The oldest rows, which together have next to no weight.
  void drop_faded();
  bool can_fit_platt(const OnlineNetwork& network) const;

 private:
  void keep(const std::vector<Index>& places);
};

// How many rows calibrate it. Each costs half of what learning a row does, and a classifier's one
// temperature needs few, so a very large one has fewer.
Index calibrating_judges(const OnlineNetwork& network);

// In the units of ScaledTargets. `x` holds the judges' encoded rows.
HeldOut leave_out(const OnlineNetwork& network, const StreamJudges& judges,
                  const Matrix<double>& x);

// Whether most rows of the stream seem to have come more than once, as in several epochs.
bool repeats_rows(const OnlineNetwork& network, const StreamJudges& judges);

// Nothing while the sample tells too little, or stands for less than this share of the readout's
// weight. After a fit it starts at none.
std::optional<Calibration> calibrate_stream(const OnlineNetwork& network, StreamJudges judges,
                                            double least_cover = 0.2);

}  // namespace elmcore
