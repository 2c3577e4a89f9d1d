// The forms in which a lasso problem is solved. `start` is empty, or a first guess at X.
#pragma once

#include "linalg/product.hpp"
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

// From AᵀA (both triangles) and AᵀB.
template <class T>
FistaSummary<T> solve_with_gram(Matrix<T> gram, const Matrix<T>& cross, const Matrix<T>& start,
                                const FistaOptions& options, bool shortcuts,
                                const Iteration<T>& elsewhere = nullptr);

// For an iteration that knows A.
FistaSummary<double> solve_elsewhere(const RowVector<double>& scales, const Matrix<double>& cross,
                                     const Matrix<double>& start, const FistaOptions& options,
                                     const Iteration<double>& iterate);

// Two products with a wide A cost less than one with AᵀA. The objective lacks the penalties.
template <class T>
FistaSummary<T> solve_wide(Operand<T> a, const RowVector<T>& scales, const Matrix<T>& b,
                           const Matrix<T>& cross, Matrix<T> start, const FistaOptions& options);

}  // namespace elmcore::detail
