// A symmetric matrix and then its Cholesky factor L, wherever they lie.
#pragma once

#include "data/matrix.hpp"

namespace elmcore {

template <class T>
class Square {
 public:
  virtual ~Square() = default;
  virtual double trace() const = 0;
  // Factors the matrix plus u vᵀ and alpha I, and returns false if that is not positive definite.
  // With `consume`, the factor takes the matrix's place.
  virtual bool factor(const Vector<T>& u, const Vector<T>& v, double alpha, bool consume) = 0;
  // Replaces each row x with L⁻¹x, or L⁻ᵀx. A shorter row lacks leading zeros, in the first case.
  virtual void solve(View<T> rows, bool transposed) const = 0;

  // (L Lᵀ)⁻¹ b
  Matrix<T> inverse_times(ConstView<T> b) const;
};

template <class T>
struct HeldSquare final : Square<T> {
  Matrix<T> sums, lower;  // only their lower triangles count

  explicit HeldSquare(Matrix<T> matrix = {}) : sums(std::move(matrix)) {}
  double trace() const override { return sums.diagonal().template cast<double>().sum(); }
  bool factor(const Vector<T>& u, const Vector<T>& v, double alpha, bool consume) override;
  void solve(View<T> rows, bool transposed) const override;
};

}  // namespace elmcore
