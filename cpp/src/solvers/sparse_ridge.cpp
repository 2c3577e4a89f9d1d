#include "solvers/sparse_ridge.hpp"

#include <algorithm>
#include <cmath>

#include "platform/monitor.hpp"
#include "solvers/magnitude.hpp"
#include "solvers/ridge.hpp"

namespace elmcore {
namespace {

// Scaling the columns alike speeds it up, but would change which solution has the least norm.
bool conjugate_gradients(const LinearMap& a, Matrix<double> residual, double alpha,
                         View<double> x) {
  constexpr double kTolerance = 1e-12;
  const RowVector<double> scales = alpha > 0
                                       ? RowVector<double>((a.squares().array() + alpha).inverse())
                                       : RowVector<double>::Ones(a.cols);
  Matrix<double> direction = Matrix<double>::Zero(1, a.cols);
  x.setZero();
  double first = 0, last = 1;
  for (Index step = 0; step < std::clamp<Index>(20 * std::min(a.rows, a.cols), 1000, 50000);
       ++step) {
    const Matrix<double> pull = a.transposed_times(residual) - alpha * x,
                         scaled = pull.cwiseProduct(scales);
    const double size = pull.cwiseProduct(scaled).sum();
    if (step == 0) first = size;
    if (size <= kTolerance * kTolerance * first) return true;
    direction = scaled + size / last * direction;
    last = size;
    const Matrix<double> image = a.times(direction);
    const double length = size / (image.squaredNorm() + alpha * direction.squaredNorm());
    if (!std::isfinite(length)) break;
    x += length * direction;
    residual -= length * image;
    checkpoint();
  }
  return false;
}

}  // namespace

SparseRidge sparse_ridge(const AnyMatrix& given, const Table& b, double alpha,
                         const double* weights) {
  // Up to here, dense blocks take about a second, and a factor of them little memory.
  constexpr double kMostWork = 2e10, kMostNumbersIfWide = 1 << 24;
  const detail::ModerateWeights unit(weights, b.rows);
  alpha = std::min(alpha / unit.divisor, std::numeric_limits<double>::max());
  LinearMap a(given, unit.view(), false, alpha);
  a.hold();
  const int b_exponent = detail::moderating_exponent(largest_finite_magnitude(b, "B"));
  const TableSource<double> right(b, std::ldexp(1.0, b_exponent), unit.view().values);
  alpha = std::ldexp(alpha, 2 * a.exponent);
  const double numbers = static_cast<double>(a.rows) * static_cast<double>(a.cols);
  SparseRidge found{{}, true};
  if (a.source() && numbers * static_cast<double>(std::min(a.rows, a.cols)) <= kMostWork &&
      (a.rows >= a.cols || numbers <= kMostNumbersIfWide)) {
    found.x = ridge<double>(*a.source(), right, alpha);
  } else {
    const Matrix<double> targets = read_all(right, "B").transpose();
    Matrix<double> rows = allocate<double>(b.cols, a.cols, "the solution");
    for (Index v = 0; v < b.cols; ++v)
      found.converged &= conjugate_gradients(a, targets.row(v), alpha, rows.middleRows(v, 1));
    found.x = rows.transpose();
  }
  found.x = detail::times_power_of_two(std::move(found.x), a.exponent - b_exponent, "the solution");
  return found;
}

}  // namespace elmcore
