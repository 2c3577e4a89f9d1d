// Choosing a stream's features, and whether new ones should take the place of those it has.
#pragma once

#include <optional>

#include "model/cells.hpp"
#include "training/network.hpp"
#include "training/stream/category_means.hpp"
#include "training/stream/drift_monitor.hpp"

namespace elmcore {

struct FeatureSearch {
  NetworkOptions network;            // with a number of nodes, and with sentinels for a detector
  bool single = false;               // whether the features are in float
  std::vector<CellType> types = {};  // unless empty, the rows are cells
  bool takes_gaps = false;

  bool detects() const { return network.sentinels; }
};

// The rows that a readout has in its sums alone, since a file did not keep them.
struct UnsampledRows {
  double weight = 0, time = 0;  // their total, after that many rows
  Matrix<double> moments = {};  // of their cells; may be empty
};

struct Challenger {
  OnlineNetwork network;
  double explained;  // see Calibration
};

// What a search may read of a stream. It owns no argument.
struct Review {
  const FeatureSearch& search;
  TargetKind kind;
  double forgetting;
  const CategoryMeans& means;  // which extend the sampled rows
  const StreamSample& sample;
  double time;

  // Tuned on the whole sample, as in a warm-up, and trained on it. `subjects` is null, or has one
  // for each row of the stream.
  Challenger first_choice(const std::int64_t* subjects) const;
  // At a checkpoint, which the monitor counts.
  bool is_called_for(const OnlineNetwork& champion, DriftMonitor& monitor) const;
  // Trained on the sample, if it is clearly better. Nothing can judge a detector, so there it is
  // enough that the stream has moved.
  std::optional<OnlineNetwork> successor_of(const OnlineNetwork& champion, DriftMonitor& monitor,
                                            const UnsampledRows& unsampled) const;
  StreamProfile profile(const StreamFeatures& features, const StreamJudges& judges) const;

 private:
  // Its readout has learned nothing.
  Challenger tuned(const SampledRows& rows, const Vector<double>& weights, NetworkOptions options,
                   const std::int64_t* subjects = nullptr) const;
  std::optional<Challenger> contest(const OnlineNetwork& champion, const StreamJudges& judges,
                                    bool screened, const UnsampledRows& unsampled) const;
};

}  // namespace elmcore
