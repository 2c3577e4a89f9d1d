// Householder reflections I − v vᵀ with ‖v‖² = 2, applied a panel at a time.
#include "linalg/tridiagonal.hpp"

#include <cmath>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

constexpr Index kReflectors = 48;

// Turns x into the v that reflects it onto its first axis, and returns where it lands there.
double make_reflector(View<double> x) {
  const double length = x.norm(), image = -std::copysign(length, x(0, 0));
  if (length < 1e-150) {
    x.setZero();
    return 0;
  }
  x(0, 0) -= image;
  x /= std::sqrt(length * std::abs(x(0, 0)));
  return image;
}

// `reflectors` has each v right of its diagonal.
Matrix<double> transposed_product(const Matrix<double>& reflectors) {
  const Index n = reflectors.rows();
  Matrix<double> result = Matrix<double>::Identity(n, n);
  for (Index first = (n - 1) / kReflectors * kReflectors; first >= 0; first -= kReflectors) {
    const Index count = std::min(kReflectors, n - first), rest = n - first;
    Matrix<double> v = reflectors.block(first, first, count, rest);
    for (Index i = 0; i < count; ++i) v.row(i).head(i + 1).setZero();
    Matrix<double> overlaps = product<double>(v, v.transpose());
    overlaps.diagonal().setOnes();
    View<double> corner = result.bottomRightCorner(rest, rest);
    Matrix<double> along = product<double>(corner, v.transpose());
    solve_lower_transposed<double>(overlaps, along);
    multiply<double>(along, v, corner, Update::kSubtract);
  }
  return result;
}

}  // namespace

Tridiagonal::Tridiagonal(Matrix<double> a) : diagonal_(a.rows()), beside_(a.rows()) {
  const Index n = a.rows();
  beside_.setZero();
  for (Index first = 0; first < n; first += kReflectors) {
    // The rest of the matrix has yet to lose leftᵀ right. Their rows are v, w, … and w, v, ….
    const Index end = std::min(first + kReflectors, n);
    Matrix<double> left = Matrix<double>::Zero(2 * kReflectors, n), right = left;
    for (Index k = first; k < end; ++k) {
      const Index used = 2 * (k - first), rest = n - k - 1;
      multiply<double>(left.block(0, k, used, 1).transpose(), right.block(0, k, used, n - k),
                       a.block(k, k, 1, n - k), Update::kSubtract);
      diagonal_[k] = a(k, k);
      if (rest == 0) break;
      View<double> v = a.block(k, k + 1, 1, rest), w = left.block(used + 1, k + 1, 1, rest);
      beside_[k] = make_reflector(v);
      multiply<double>(v, a.bottomRightCorner(rest, rest).transpose(), w);
      multiply<double>(product<double>(v, left.topRightCorner(used, rest).transpose()),
                       right.topRightCorner(used, rest), w, Update::kSubtract);
      w -= w.cwiseProduct(v).sum() / 2 * v;
      left.row(used).tail(rest) = right.row(used + 1).tail(rest) = v;
      right.row(used).tail(rest) = w;
    }
    multiply<double>(left.rightCols(n - end).transpose(), right.rightCols(n - end),
                     a.bottomRightCorner(n - end, n - end), Update::kSubtract);
  }
  q_transposed_ = transposed_product(a);
}

double Tridiagonal::size() const {
  return diagonal_.cwiseAbs().maxCoeff() + 2 * beside_.cwiseAbs().maxCoeff();
}

std::optional<ShiftedFactor> Tridiagonal::shifted(double shift) const {
  ShiftedFactor factor{diagonal_.array() + shift, Vector<double>::Zero(diagonal_.size())};
  for (Index i = 0; i < diagonal_.size(); ++i) {
    if (i > 0) factor.pivots[i] -= factor.below[i - 1] * beside_[i - 1];
    if (!(factor.pivots[i] > 1e-280)) return std::nullopt;
    factor.below[i] = beside_[i] / factor.pivots[i];
  }
  return factor;
}

Matrix<double> ShiftedFactor::solve(Matrix<double> b) const {
  for (Index i = 1; i < b.rows(); ++i) b.row(i) -= below[i - 1] * b.row(i - 1);
  b = pivots.cwiseInverse().asDiagonal() * b;
  for (Index i = b.rows() - 2; i >= 0; --i) b.row(i) -= below[i] * b.row(i + 1);
  return b;
}

Vector<double> ShiftedFactor::inverse_forms(const Matrix<double>& columns) const {
  Vector<double> forms = Vector<double>::Zero(columns.cols());
  parallel_ranges(columns.cols(), std::min<Index>(columns.rows(), 128),
                  [&](Index first, Index count) {
                    kernels().bidiagonal_forms(plain(columns.middleCols(first, count)),
                                               below.data(), pivots.data(), &forms[first]);
                  });
  return forms;
}

}  // namespace elmcore
