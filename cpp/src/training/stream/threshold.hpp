// Where an outlier detector draws the line. A row's score is minus its leverage.
#pragma once

#include "training/stream/judging.hpp"

namespace elmcore {

struct OutlierThreshold {
  // A sample that starts empty takes this many rows to tell the threshold.
  static constexpr double kRowsToFill = 500;

  double contamination = 0.05;
  bool novelty = true;  // whether that share is of new rows, or else of the learned ones
  double leverage = 0;
  double fresh_for = 0;      // rows, until it is estimated anew
  double unsampled_for = 0;  // rows, until the sample has filled again

  // Each row that it flags moves it outwards, and each other one inwards.
  void track(const double* leverages, Index rows, Weights weights) noexcept;
  void note(Index rows, double of_positive_weight) noexcept;
  bool is_stale() const noexcept { return fresh_for <= 0 && unsampled_for == 0; }
  void estimate(const OnlineNetwork& network, const StreamJudges& judges);
};

// What a detector learns in place of y.
Table no_targets(Index rows) noexcept;

// A detector's model ends with two layers that give its threshold less a row's leverage. These turn
// the model of its network into that, and back. The second throws BadModelFile.
Model scoring_model(Model of_network, const RunningFactor& factor, double threshold);
Model network_model(Model scoring);

}  // namespace elmcore
