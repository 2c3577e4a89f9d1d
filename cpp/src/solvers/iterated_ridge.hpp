// Ridge regression to about two digits, by preconditioned conjugate gradients on a matrix of
// bytes. With few targets, that takes far fewer operations than the normal equations do.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "linalg/byte_matrix.hpp"

namespace elmcore {

// min ‖AX + roots c − B‖² + alpha ‖X‖² over X and the row c. It owns nothing.
struct IteratedProblem {
  const ByteMatrix& a;
  const Matrix<float>& b;         // a row for each target
  const RowVector<float>& roots;  // of the weights, by which A and B are multiplied already
  double alpha;
  const std::vector<Index>& held;  // rows that the first iterations leave out
  Index most_iterations;
  // If this is set, a fitted value beyond its target, as seen from 0, hardly counts as an error: a
  // leaky squared hinge loss. That needs a larger penalty, and the one is added to alpha whose held
  // scores this finds the least loss in.
  std::function<double(const Matrix<float>&)> hinge = nullptr;
};

struct IteratedSolution {
  Matrix<float> x;
  RowVector<double> intercept;
  Matrix<float> held_scores;  // of each held row, from before it joined
};

// Stops when the fitted values are estimated to be within 1.5% of B's spread of the exact ones.
// Returns nothing if that takes too many iterations.
std::optional<IteratedSolution> iterated_ridge(const IteratedProblem& problem);

}  // namespace elmcore
