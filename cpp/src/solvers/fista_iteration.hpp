// The FISTA iteration itself, on a problem whose Hessian has a unit diagonal.
#pragma once

#include <limits>

#include "solvers/fista.hpp"

namespace elmcore::detail {

// The violation that rounding to double leaves in any case: that of the product with a z of this
// `length`, and that of a step too short to change the number whose `pull` is the largest.
inline double gradient_rounding(double length, double pull) {
  return std::numeric_limits<double>::epsilon() * (8 * length + 2 * pull);
}

// Starts from `rows`. The summary's x has one problem in each row too.
template <class T>
FistaSummary<T> iterate_fista(const UnitProblem<T>& problem, Matrix<T> rows,
                              const FistaOptions& options);

}  // namespace elmcore::detail
