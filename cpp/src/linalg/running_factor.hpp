// The QR factor of a least-squares problem whose rows come and go. Only orthogonal transformations
// add rows, so the condition number is never squared.
//
// It holds a diagonal D, a unit upper triangle U and right sides Z, with AᵀA = UᵀDU and
// AᵀB = UᵀDZ. In this form a row costs no square root, and forgetting touches D alone.
#pragma once

#include <vector>

#include "data/matrix.hpp"

namespace elmcore {

class RunningFactor {
 public:
  // Of no rows. Throws OutOfMemory if it cannot fit.
  RunningFactor(Index size, Index targets);
  RunningFactor copy() const;
  // The rows of [U Z] one after another in one row, and the way back, which throws
  // std::invalid_argument unless these can be a factor's.
  Matrix<double> joined() const;
  static RunningFactor of_joined(const Vector<double>& pivots, const Matrix<double>& upper,
                                 Index targets);

  Index size() const { return pivots_.size(); }
  Index targets() const { return targets_; }
  Index width() const { return size() + targets_; }
  // The length of the rows that rotate_in and the solves take. They are padded with zeros.
  Index padded_width() const { return round_up(width(), kLanes); }

  Vector<double>& pivots() { return pivots_; }
  const Vector<double>& pivots() const { return pivots_; }
  // Row i of [U Z], from just right of the diagonal.
  auto row(Index i) { return RowVector<double>::Map(&at(i, i + 1), width() - i - 1); }
  auto row(Index i) const { return RowVector<double>::Map(&at(i, i + 1), width() - i - 1); }

  // Adds padded rows of [A B] by Gentleman's rotations, which cannot be interrupted. Each is left
  // with its errors under the solution before it, in place of B. `starts` is null, or has the
  // place before which each row is zero, and ascends.
  void rotate_in(View<double> rows, const Index* starts = nullptr) noexcept;
  // Subtracts what the solution predicts for a padded row of [A B] from its B, and spoils its A.
  void subtract_fit(View<double> rows) const noexcept;

  // Adds the columns of `rows` (of height width()) as rows, by Householder reflections, and spoils
  // them. Their numbers before place `first` count as zero. An interruption spoils the factor.
  void add_rows(View<double> rows, Index first = 0);
  // The same in half the time, and as if all but the first row of the factor had got the rows
  // rounded to float.
  void add_rounded_rows(View<double> rows);
  // The reverse, by hyperbolic reflections. If a pivot would fall below `least`, it returns false
  // and leaves the factor spoilt.
  [[nodiscard]] bool remove_rows(View<double> rows, double least, Index first = 0);

  // Z becomes Z map. An exception spoils the factor.
  void map_targets(const Matrix<double>& map);

  // The least-squares solution, with one padded row for each target.
  Matrix<double> solution() const;
  // Replaces each padded row x with (AᵀA)⁻¹ x. A pivot of zero counts as infinite.
  void solve(Matrix<double>& rows) const;

  // x (AᵀA)⁻¹ xᵀ for each row x, which becomes x U⁻¹. They need no padding.
  template <class T>
  Vector<double> inverse_forms(View<T> rows) const;
  // The squared length of each column of A, and of what A explains of each column of B.
  RowVector<double> squared_lengths() const;

  static constexpr Index kStrip = 32;  // rows that are stored, and reflected, together

 private:
  static constexpr Index kLanes = simd::kFactorLanes;

  double& at(Index i, Index j) { return strips_[i / kStrip](i % kStrip, j - i / kStrip * kStrip); }
  const double& at(Index i, Index j) const {
    return strips_[i / kStrip](i % kStrip, j - i / kStrip * kStrip);
  }
  template <class T>
  class Reflector;
  template <class T>
  void substitute_forward(View<T> rows) const;
  void substitute_back(Matrix<double>& rows) const;

  Index targets_;
  Vector<double> pivots_;
  // Each starts at its first row's diagonal. The diagonal and all to its left hold zeros.
  std::vector<Matrix<double>> strips_;
};

}  // namespace elmcore
