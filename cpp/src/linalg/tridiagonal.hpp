// A symmetric matrix as Q T Qᵀ, with Q orthogonal and T tridiagonal. Adding a multiple of the
// identity changes T alone, so one reduction serves every alpha, with no iteration.
#pragma once

#include <optional>

#include "data/matrix.hpp"

namespace elmcore {

// T + shift I = L D Lᵀ, with ones on the diagonal of L.
struct ShiftedFactor {
  Vector<double> pivots, below;

  // (T + shift I)⁻¹ b
  Matrix<double> solve(Matrix<double> b) const;
  // zᵀ (T + shift I)⁻¹ z for each column z.
  Vector<double> inverse_forms(const Matrix<double>& columns) const;
};

class Tridiagonal {
 public:
  // Both triangles are read.
  explicit Tridiagonal(Matrix<double> symmetric);

  const Matrix<double>& q_transposed() const { return q_transposed_; }
  // At least the largest eigenvalue, and at most three times that.
  double size() const;
  // Nothing unless it is positive definite.
  std::optional<ShiftedFactor> shifted(double shift) const;

 private:
  Vector<double> diagonal_, beside_;
  Matrix<double> q_transposed_;
};

}  // namespace elmcore
