// Matrix types. Everything is row-major, and rows are samples.
#pragma once

#include <Eigen/Core>

namespace elmcore {

using Index = Eigen::Index;

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
template <class T>
using RowVector = Eigen::Matrix<T, 1, Eigen::Dynamic>;

// A window on a matrix: contiguous rows, any distance apart.
template <class T>
using View = Eigen::Ref<Matrix<T>, 0, Eigen::OuterStride<>>;
template <class T>
using ConstView = Eigen::Ref<const Matrix<T>, 0, Eigen::OuterStride<>>;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

// For hot loops: it is one vectorised sum, since only NaN and infinity times 0 are not 0.
template <class Derived>
bool all_finite(const Eigen::MatrixBase<Derived>& values) {
  return (values * typename Derived::Scalar(0)).sum() == 0;
}

}  // namespace elmcore
