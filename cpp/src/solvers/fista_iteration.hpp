// The FISTA iteration itself, on a problem whose Hessian has a unit diagonal.
#pragma once

#include <cmath>
#include <limits>
#include <stdexcept>

#include "solvers/fista.hpp"

namespace elmcore::detail {

// With fewer iterations allowed, stopping early may be what the caller is after. So shortcuts to
// the optimum are for limits from this one on.
inline constexpr Index kLeastIterationsForShortcuts = 1000;

// The reciprocal lengths of the columns, or 0 for a column of zeros.
template <class T>
RowVector<T> unit_scales(const RowVector<T>& squared_lengths, double l2) {
  const auto total = squared_lengths.array() + static_cast<T>(l2);
  return (total >= std::numeric_limits<T>::min()).select(total.sqrt().inverse(), T(0));
}

template <class T>
void require_moderate_start(const Matrix<T>& rows) {
  if (!std::isfinite(rows.squaredNorm() * static_cast<T>(rows.cols())))
    throw std::invalid_argument("x0 is too large for the scale of A and B");
}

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
