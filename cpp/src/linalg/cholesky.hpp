// Cholesky factors and triangular solves. Only lower triangles are read.
#pragma once

#include "data/matrix.hpp"

namespace elmcore {

// Overwrites the lower triangle of `a` with L, where a = L Lᵀ. Returns false, leaving `a`
// spoilt, if it is not positive definite to working precision.
template <class T>
[[nodiscard]] bool cholesky(View<T> a);

// Replace each row x of `rows` with L⁻¹ x, or with L⁻ᵀ x.
template <class T>
void solve_lower(ConstView<T> lower, View<T> rows);
template <class T>
void solve_lower_transposed(ConstView<T> lower, View<T> rows);

// (L Lᵀ)⁻¹ b
template <class T>
Matrix<T> cholesky_solve(ConstView<T> lower, ConstView<T> b);

}  // namespace elmcore
