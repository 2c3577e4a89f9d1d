// Ridge regression to about two digits, by preconditioned conjugate gradients on a matrix of
// bytes. With few targets, that takes far fewer operations than the normal equations do.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "data/source.hpp"

namespace elmcore {

// min ‖AX + roots c − B‖² + alpha ‖X‖² over X and the row c. It owns nothing.
struct IteratedProblem {
  const Matrix<float>& b;         // a row for each target
  const RowVector<float>& roots;  // of the weights, by which A and B are multiplied already
  double alpha;
  const std::vector<Index>& held;  // rows that the first iterations leave out
  Index most_iterations;
  // If this is set, a fitted value beyond its target, as seen from 0, hardly counts as an error: a
  // leaky squared hinge loss. That needs a larger penalty, and the one is added to alpha whose held
  // scores this finds the least loss in.
  std::function<double(const Matrix<float>&)> hinge = nullptr;

  // The weight of an error beyond its target. At 0, too few rows would steady the solution.
  static constexpr float kLeak = 0.06f;
  // How often a step with a hinge seeks the least loss along its directions.
  static constexpr Index kHingePasses = 4;
};

struct IteratedSolution {
  Matrix<float> x;
  RowVector<double> intercept;
  Matrix<float> held_scores;  // of each held row, from before it joined
};

// A, rounded as a ByteMatrix is, and the steps of one iteration on it. They may lie on a device.
class RidgeSteps {
 public:
  struct Start {
    double remainder;  // see LowRankInverse
    double spread;     // the squared residual
  };

  virtual ~RidgeSteps() = default;

  virtual Index cols() const = 0;
  // See ByteMatrix.
  virtual double noise() const = 0;
  // Starts from X = 0, without the held rows. Returns nothing if alpha is lost in rounding. The
  // problem must outlive the steps.
  virtual std::optional<Start> start(const IteratedProblem& problem) = 0;
  // Returns the squared length of the step.
  virtual double step() = 0;
  // These two keep X.
  virtual void set_alpha(double alpha) = 0;
  virtual void admit_held_rows() = 0;

  virtual Matrix<float> held_scores() const = 0;
  // It has no held scores.
  virtual IteratedSolution solution() const = 0;
};

// The steps in this process. It reads `a` once.
std::unique_ptr<RidgeSteps> host_ridge_steps(const Source<float>& a);

// Stops when the fitted values are estimated to be within 1.5% of B's spread of the exact ones.
// Returns nothing if that takes too many iterations.
std::optional<IteratedSolution> iterated_ridge(RidgeSteps& steps, const IteratedProblem& problem);

}  // namespace elmcore
