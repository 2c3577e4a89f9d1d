// Minimises a smooth, convex loss of a readout's weights by preconditioned L-BFGS.
#pragma once

#include <functional>

#include "data/matrix.hpp"

namespace elmcore {

struct SmoothLoss {
  // Returns the loss at these weights, and writes minus its gradient.
  std::function<double(const Matrix<float>& weights, Matrix<float>& downhill)> descent;
  // Multiplies by a guess at the inverse of the Hessian.
  std::function<Matrix<float>(const Matrix<float>&)> precondition;
  bool rough = false;  // the size of that guess may be far off, so each step corrects it
};

// Stops after `steps` passes over the rows, or once a step promises less than the share `settled`
// of the loss.
void minimise(const SmoothLoss& loss, Matrix<float>& weights, int steps, double settled);

}  // namespace elmcore
