// Recursive halving leaves nearly all the work to matrix products.
#include "linalg/cholesky.hpp"

#include <cmath>

#include "linalg/product.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

using simd::kLeaf;

Index first_half(Index size) { return round_up(size / 2, kLeaf); }

// With so few right-hand sides, L is best read once, along its rows.
constexpr Index kFewSides = 4, kFewSidesLeaf = 8 * kLeaf;

// False if L is too large for that.
template <class T>
bool substitute(const ConstView<T>& lower, View<T>& rows, bool transposed) {
  if (rows.rows() <= kFewSides && lower.rows() <= kFewSidesLeaf) {
    kernels<T>().substitute_few(plain(lower), writable(rows), transposed);
    return true;
  }
  if (lower.rows() > kLeaf) return false;
  constexpr Index kGroup = 256 / sizeof(T);
  parallel_ranges(
      ceil_div(rows.rows(), kGroup), kGroup * lower.rows() * 8, [&](Index group, Index groups) {
        const Index first = group * kGroup, count = std::min(groups * kGroup, rows.rows() - first);
        kernels<T>().substitute(plain(lower), writable(rows.middleRows(first, count)), transposed);
      });
  return true;
}

template <class T>
bool factor(View<T> a, Stage& stage) {
  if (a.rows() <= kLeaf) return kernels<T>().factor_leaf(writable(a));
  const Index top = first_half(a.rows()), rest = a.rows() - top;
  View<T> corner = a.topLeftCorner(top, top), below = a.bottomLeftCorner(rest, top);
  View<T> remainder = a.bottomRightCorner(rest, rest);
  if (!factor<T>(corner, stage)) return false;
  solve_lower<T>(corner, below);
  stage.advance(3.0 * rest * top * top);
  multiply_lower<T>(below, below.transpose(), remainder, Update::kSubtract);
  stage.advance(3.0 * rest * rest * top);
  return factor<T>(remainder, stage);
}

}  // namespace

template <class T>
bool cholesky(View<T> a) {
  Stage stage("solving", std::pow(static_cast<double>(a.rows()), 3));
  const bool positive = factor<T>(a, stage);
  stage.finish();
  return positive;
}

template <class T>
void solve_lower(ConstView<T> lower, View<T> rows) {
  if (substitute(lower, rows, false)) return;
  const Index top = first_half(lower.rows()), rest = lower.rows() - top;
  solve_lower<T>(lower.topLeftCorner(top, top), rows.leftCols(top));
  multiply<T>(rows.leftCols(top), lower.bottomLeftCorner(rest, top).transpose(),
              rows.rightCols(rest), Update::kSubtract);
  solve_lower<T>(lower.bottomRightCorner(rest, rest), rows.rightCols(rest));
}

template <class T>
void solve_lower_transposed(ConstView<T> lower, View<T> rows) {
  if (substitute(lower, rows, true)) return;
  const Index top = first_half(lower.rows()), rest = lower.rows() - top;
  solve_lower_transposed<T>(lower.bottomRightCorner(rest, rest), rows.rightCols(rest));
  multiply<T>(rows.rightCols(rest), lower.bottomLeftCorner(rest, top), rows.leftCols(top),
              Update::kSubtract);
  solve_lower_transposed<T>(lower.topLeftCorner(top, top), rows.leftCols(top));
}

template <class T>
Matrix<T> cholesky_solve(ConstView<T> lower, ConstView<T> b) {
  Matrix<T> rows = b.transpose();
  solve_lower<T>(lower, rows);
  solve_lower_transposed<T>(lower, rows);
  return rows.transpose();
}

#define ELMCORE_INSTANTIATE(T)                                    \
  template bool cholesky<T>(View<T>);                             \
  template void solve_lower<T>(ConstView<T>, View<T>);            \
  template void solve_lower_transposed<T>(ConstView<T>, View<T>); \
  template Matrix<T> cholesky_solve<T>(ConstView<T>, ConstView<T>);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
