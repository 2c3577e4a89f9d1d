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
  void track(const Vector<double>& leverages, Weights weights);
  void estimate(const OnlineNetwork& network, const StreamJudges& judges);
};

}  // namespace elmcore
