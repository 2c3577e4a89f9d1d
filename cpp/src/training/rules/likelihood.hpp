// The loss of a readout on rules: squared error, or the cross-entropy of classes.
#pragma once

#include "data/matrix.hpp"

namespace elmcore {

// Rules are trained on matrices with a line for each column, node or score, across the rows.
using Lines = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Line = Eigen::Array<float, 1, Eigen::Dynamic>;

struct Likelihood {
  // Truths are then shares from 0 to 1, and scores are log odds; two classes have one line.
  bool classify;

  struct Slopes {
    Lines residuals;  // minus the gradient of each row's loss
    Line curvatures;  // one for all scores of a row
    double loss;      // the total
  };
  // All three are weighted. The result does not depend on the instruction set.
  Slopes at(const Lines& scores, const Lines& truths, const Line& weights) const;

  // The best constant scores.
  Vector<float> prior(const Lines& truths, const Line& weights) const;
};

}  // namespace elmcore
