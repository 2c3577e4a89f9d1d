// Ridge regression and the pseudo-inverse.
#pragma once

#include "data/table.hpp"

namespace elmcore {

// argmin ‖AX − B‖² + alpha ‖X‖², and the one of least norm if there are several.
//
// Solves the smaller of the primal and dual normal equations, and refines the answer with
// residuals in double. Where an estimate of the condition number shows that refinement cannot
// be trusted, it goes from float to double, and from there to orthogonal factors. It never
// changes alpha. The squares of the numbers must be within the range of T.
template <class T>
Matrix<T> ridge(const Source<T>& a, const Source<T>& b, double alpha);

// The same for numbers of any magnitude, and columns in any units. `weights` is null, or has one
// for each row.
// Throws std::invalid_argument for NaN or infinity, and std::overflow_error if X exceeds T.
template <class T>
Matrix<T> ridge(const Table& a, const Table& b, double alpha, const double* weights = nullptr);

template <class T>
struct AffineFit {
  Matrix<T> x;
  Matrix<double> intercept;  // which makes up for the rounding of x
};

// The same with a constant that is free of penalty.
template <class T>
AffineFit<T> ridge_with_intercept(const Table& a, const Table& b, double alpha,
                                  const double* weights);

// (AᵀA + alpha I)⁻¹ Aᵀ, or its limit as alpha falls to 0.
template <class T>
Matrix<T> pinv(const Table& a, double alpha);

}  // namespace elmcore
