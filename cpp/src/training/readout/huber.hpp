// Huber's loss, by his method of modified residuals.
//
// Each round fits by least squares to the last prediction plus a residual that is cut off at the
// threshold. Where that settles, the gradient of Huber's loss is zero. No round sees a wild target,
// so the tuning is as robust as the readout.
#pragma once

#include "data/table.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

// The targets of each round. It does not own the weights.
class HuberTargets {
 public:
  // Throws std::invalid_argument for NaN or infinity.
  HuberTargets(const Table& measured, Weights weights);

  const Matrix<double>& values() const { return values_; }

  // Takes the predictions of a fit to `values`, and sets those of the next round. Returns whether
  // their mean change is within this share of the threshold.
  bool update(const Matrix<double>& predicted, double tolerance);

 private:
  Weights weights_;
  Matrix<double> measured_, values_;
};

}  // namespace elmcore
