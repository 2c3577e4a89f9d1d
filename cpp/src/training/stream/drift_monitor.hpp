// Whether a stream has moved away from the rows that its features were last judged on.
#pragma once

#include "training/stream/judging.hpp"

namespace elmcore {

// The mean and the deviation of each column, in two rows. NaN does not count.
Matrix<double> moments_of(const Matrix<double>& values, const Vector<double>& weights);

// What is monitored: two such rows for the encoded columns, then for the targets or the effective
// number of classes, then for the share of cells that the plan does not read.
struct StreamProfile {
  Matrix<double> x;  // the encoded rows
  Matrix<double> moments;

  // A `robust` one has medians and ranges, so that a few outliers do not move it.
  StreamProfile(const StreamFeatures& features, const TargetKind& kind, const SampledRows& rows,
                const Vector<double>& weights, bool robust);
  // By this factor on a deviation, or by as many deviations of a mean.
  bool differs_from(const Matrix<double>& earlier, double limit) const;
};

struct DriftMonitor {
  // Features that explain less of the targets' variance are always in doubt.
  static constexpr double kBlind = 0.05;
  static constexpr Index kFirstWait = 2, kLongestWait = 64, kRetries = 3;

  Matrix<double> moments;  // at the last review
  double explained = 0;    // by the features, on their own rows
  // Reviews that are still due, since the sample takes time to follow a change.
  Index retries = 0;
  Index wait = 0, next_wait = kFirstWait;  // in checkpoints

  // Whether a review is due at this checkpoint. Each wait is twice the last, so that reviews never
  // take much of a stream's time.
  bool calls_for_review(const StreamProfile& now);
};

}  // namespace elmcore
