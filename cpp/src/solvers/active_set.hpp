// An exact finish for sparse problems on which FISTA is slow.
#pragma once

#include "data/matrix.hpp"

namespace elmcore::detail {

// For min ½ z H zᵀ − z cᵀ + Σ thresholdsⱼ |zⱼ|, where H has a unit diagonal, solves the equations
// of a guessed support and signs, and mends the guess until no condition is violated by more than
// `slack`. It owns no argument.
template <class T>
struct ActiveSetProblem {
  const Matrix<T>& hessian;
  const RowVector<T>& thresholds;
  RowVector<double> linear;
  double slack;
  double budget;  // in multiply-adds
};

// Starts from `z`, and returns the number of rounds. If the budget runs out, or rounding stops
// the descent, it returns 0 and leaves `z` as it was.
template <class T>
Index solve_by_active_set(const ActiveSetProblem<T>& problem, View<T> z);

}  // namespace elmcore::detail
