// A row's leave-one-out residual is its residual over 1 − h, where h is its leverage.
#include "elmcore/solvers/leave_one_out.hpp"

#include <cmath>
#include <limits>

#include "elmcore/kernels/cholesky.hpp"
#include "elmcore/kernels/product.hpp"

namespace elmcore {
namespace {

template <class T>
Matrix<T> read_centred(const Source<T>& source, Weights weights) {
  return read_all(Centred<T>(source, column_moments(source, weights).mean, weights), "tuning");
}

// The diagonal of (L Lᵀ)⁻¹. Column i of L⁻¹ is zero above row i, which bands of them skip.
template <class T>
Vector<double> inverse_diagonal(const Matrix<T>& lower) {
  constexpr Index kBand = 192;
  const Index n = lower.rows();
  Vector<double> diagonal(n);
  for (Index first = 0; first < n; first += kBand) {
    Matrix<T> band = Matrix<T>::Identity(std::min(kBand, n - first), n - first);
    solve_lower<T>(lower.bottomRightCorner(n - first, n - first), band);
    diagonal.segment(first, band.rows()) = band.rowwise().squaredNorm().template cast<double>();
  }
  return diagonal;
}

}  // namespace

template <class T>
LeaveOneOut<T>::LeaveOneOut(const Source<T>& a, const Source<T>& b, Weights weights)
    : a_(read_centred(a, weights)),
      b_(read_centred(b, weights)),
      targets_(read_all(b, "tuning").template cast<double>()),
      roots_(a.rows()) {
  for (Index i = 0; i < a.rows(); ++i) roots_[i] = std::sqrt(weights[i]);
  shares_ = roots_.normalized().cwiseAbs2();
  const Index size = std::min(a.rows(), a.cols());
  gram_.setZero(size, size);
  if (dual()) {
    multiply_lower<T>(a_, a_.transpose(), gram_);
  } else {
    multiply_lower<T>(a_.transpose(), a_, gram_);
    cross_ = product<T>(a_.transpose(), b_);
  }
  trace_ = gram_.diagonal().template cast<double>().sum();
  if (dual()) {
    // Centring left A Aᵀ singular along the roots. Filling that direction in spares the
    // leverages a difference of two huge numbers.
    const Vector<T> direction = (shares_ * trace_).cwiseSqrt().template cast<T>();
    multiply_lower<T>(direction, direction.transpose(), gram_, Update::kAdd);
  }
}

template <class T>
std::optional<Matrix<double>> LeaveOneOut<T>::predictions(double alpha) const {
  Matrix<T> lower = gram_;
  lower.diagonal().array() += static_cast<T>(alpha);
  if (!cholesky<T>(lower)) return std::nullopt;
  Matrix<T> residuals;
  Vector<double> slack;  // 1 − h; in the dual form, both it and the residuals lack a factor alpha
  if (dual()) {
    residuals = cholesky_solve<T>(lower, b_);
    slack = inverse_diagonal(lower) - shares_ / (trace_ + alpha);
  } else {
    residuals = b_;
    multiply<T>(a_, cholesky_solve<T>(lower, cross_), residuals, Update::kSubtract);
    Matrix<T> whitened = a_;
    solve_lower<T>(lower, whitened);
    slack = 1 - shares_.array() - whitened.rowwise().squaredNorm().template cast<double>().array();
  }
  const double least = std::numeric_limits<T>::epsilon() * (dual() ? 1 / (trace_ + alpha) : 1.0);
  const Vector<double> factors = slack.cwiseMax(least).cwiseProduct(roots_).cwiseInverse();
  return Matrix<double>(targets_ - factors.asDiagonal() * residuals.template cast<double>());
}

template class LeaveOneOut<float>;
template class LeaveOneOut<double>;

}  // namespace elmcore
