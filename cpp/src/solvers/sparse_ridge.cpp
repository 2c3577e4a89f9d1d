#include "solvers/sparse_ridge.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>
#include <vector>

#include "data/random.hpp"
#include "platform/monitor.hpp"
#include "solvers/magnitude.hpp"
#include "solvers/ridge.hpp"

namespace elmcore {
namespace {

// With `scales` for the inverse of the diagonal. Of the solutions, it finds the one whose squares
// are least when divided by those.
bool conjugate_gradients(const LinearMap& a, Matrix<double> residual, double alpha,
                         const RowVector<double>& scales, View<double> x) {
  constexpr double kTolerance = 1e-12;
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

// An operator's columns cannot be read, but random products show their squares roughly.
RowVector<double> probed_squares(const LinearMap& a) {
  constexpr int kProbes = 8;
  RowVector<double> sums = RowVector<double>::Zero(a.cols);
  for (int i = 0; i < kProbes; ++i) {
    const Matrix<double> probe = bell_matrix<double>(1, a.rows, Random(i));
    sums += a.transposed_times(probe).cwiseAbs2() / probe.cwiseAbs2().mean();
  }
  return sums / kProbes;
}

// Scales that are 1, but for the columns whose units are far from the usual ones. Those would make
// the others look like rounding errors.
RowVector<double> scales_of_odd_columns(const RowVector<double>& squares) {
  constexpr double kOdd = 1e4;
  std::vector<double> sorted;
  std::copy_if(squares.begin(), squares.end(), std::back_inserter(sorted),
               [](double square) { return square > 1e-290; });
  std::sort(sorted.begin(), sorted.end());
  const double usual = sorted.empty() ? 1 : sorted[sorted.size() / 2];
  return squares.unaryExpr([usual](double square) {
    return square > 1e-290 && (square > kOdd * usual || kOdd * square < usual) ? usual / square : 1;
  });
}

// The solution of least norm. Scaling changes which that is, if A maps some vector on odd columns
// to zero. So conjugate gradients then lower the norm along such vectors, each of which takes a
// solve.
bool least_norm(const LinearMap& a, const Matrix<double>& b, const RowVector<double>& scales,
                View<double> x) {
  constexpr int kMostSteps = 100;
  if (!conjugate_gradients(a, b, 0, scales, x)) return false;
  if ((scales.array() == 1).all()) return true;
  const auto square = [&](const Matrix<double>& v) {
    return v.cwiseAbs2().cwiseQuotient(scales).sum();
  };
  Matrix<double> direction = Matrix<double>::Zero(1, a.cols), seen(1, a.cols);
  double last = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    // What A can see of the gradient is no way down.
    const Matrix<double> gradient = x.cwiseProduct(scales);
    if (!conjugate_gradients(a, a.times(gradient), 0, scales, seen)) return false;
    const Matrix<double> pull = seen - gradient;
    const double size = square(pull);
    if (size <= 1e-14 * square(gradient)) return true;
    direction = pull + size / std::exchange(last, size) * direction;
    const Matrix<double> move =
        -x.cwiseProduct(direction).sum() / direction.squaredNorm() * direction;
    // A direction that is mostly the last solve's error would spoil the fit.
    if (!(a.times(move).norm() <= 1e-9 * b.norm())) return true;
    x += move;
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
    const RowVector<double> diagonal =
        (a.source() ? a.squares() : probed_squares(a)).array() + alpha;
    const RowVector<double> scales = alpha > 0 && a.source()
                                         ? RowVector<double>(diagonal.cwiseInverse())
                                         : scales_of_odd_columns(diagonal);
    for (Index v = 0; v < b.cols; ++v) {
      const View<double> x = rows.middleRows(v, 1);
      found.converged &= alpha > 0 ? conjugate_gradients(a, targets.row(v), alpha, scales, x)
                                   : least_norm(a, targets.row(v), scales, x);
    }
    found.x = rows.transpose();
  }
  found.x = detail::times_power_of_two(std::move(found.x), a.exponent - b_exponent, "the solution");
  return found;
}

}  // namespace elmcore
