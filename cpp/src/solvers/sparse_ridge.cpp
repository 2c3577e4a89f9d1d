#include "solvers/sparse_ridge.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <utility>
#include <vector>

#include "data/random.hpp"
#include "platform/monitor.hpp"
#include "solvers/magnitude.hpp"
#include "solvers/ridge.hpp"
#include "solvers/sparse_factor.hpp"

namespace elmcore {
namespace {

struct GradientLimits {
  double tolerance;
  Index most_steps;
  Index taken = 0;  // the most that a solve has taken
};

// With `scales` for the inverse of the diagonal. Of the solutions, it finds the one whose squares
// are least when divided by those.
bool conjugate_gradients(const LinearMap& a, Matrix<double> residual, double alpha,
                         const RowVector<double>& scales, GradientLimits& limits, View<double> x) {
  const double rounding = 2 * std::max(a.coarseness, std::numeric_limits<double>::epsilon());
  const double tolerance = std::max(limits.tolerance, rounding);
  Matrix<double> direction = Matrix<double>::Zero(1, a.cols), earlier = direction;
  x.setZero();
  double first = 0, last = 1, curvature = 0;
  for (Index step = 0; step <= limits.most_steps; ++step) {
    const Matrix<double> pull = a.transposed_times(residual) - alpha * x,
                         scaled = pull.cwiseProduct(scales);
    const double size = pull.cwiseProduct(scaled).sum();
    if (step == 0) first = size;
    limits.taken = std::max(limits.taken, step);
    // The second is the error of the gradient itself, which counts if little can be fitted.
    if (size <= tolerance * tolerance * first ||
        size <= rounding * rounding * curvature * residual.squaredNorm())
      return true;
    // Out of steps, a small gradient will do if the last quarter of them changed nothing.
    if (step == limits.most_steps)
      return size <= 1e4 * tolerance * tolerance * first && (x - earlier).norm() <= 1e-7 * x.norm();
    if (step == 3 * limits.most_steps / 4) earlier = x;
    direction = scaled + size / last * direction;
    last = size;
    const Matrix<double> image = a.times(direction);
    const double length = size / (image.squaredNorm() + alpha * direction.squaredNorm());
    if (!std::isfinite(length)) break;
    if (step == 0) curvature = 1 / length;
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
                GradientLimits& limits, View<double> x) {
  constexpr int kMostSteps = 100;
  if (!conjugate_gradients(a, b, 0, scales, limits, x)) return false;
  if ((scales.array() == 1).all()) return true;
  const auto square = [&](const Matrix<double>& v) {
    return v.cwiseAbs2().cwiseQuotient(scales).sum();
  };
  Matrix<double> direction = Matrix<double>::Zero(1, a.cols), seen(1, a.cols);
  double last = 1;
  for (int step = 0; step < kMostSteps; ++step) {
    // What A can see of the gradient is no way down.
    const Matrix<double> gradient = x.cwiseProduct(scales);
    if (!conjugate_gradients(a, a.times(gradient), 0, scales, limits, seen)) return false;
    const Matrix<double> pull = seen - gradient;
    const double size = square(pull);
    if (size <= (a.coarseness > 0 ? 1e-8 : 1e-14) * square(gradient)) return true;
    direction = pull + size / std::exchange(last, size) * direction;
    const Matrix<double> move =
        -x.cwiseProduct(direction).sum() / direction.squaredNorm() * direction;
    // A direction that is mostly the last solve's error would spoil the fit.
    if (!(a.times(move).norm() <= std::max(1e-9, 100 * a.coarseness) * b.norm())) return true;
    x += move;
  }
  return false;
}

// Targets and solutions are rows.
SparseRidge by_gradients(const LinearMap& a, const Matrix<double>& targets, double alpha,
                         GradientLimits limits, bool give_up) {
  SparseRidge found{allocate<double>(targets.rows(), a.cols, "the solution"), true};
  const RowVector<double> diagonal = (a.source() ? a.squares() : probed_squares(a)).array() + alpha;
  const RowVector<double> scales = alpha > 0 && a.source()
                                       ? RowVector<double>(diagonal.cwiseInverse())
                                       : scales_of_odd_columns(diagonal);
  for (Index v = 0; v < targets.rows() && (found.converged || !give_up); ++v) {
    const View<double> x = found.x.middleRows(v, 1);
    found.converged &= alpha > 0 ? conjugate_gradients(a, targets.row(v), alpha, scales, limits, x)
                                 : least_norm(a, targets.row(v), scales, limits, x);
  }
  found.steps = limits.taken;
  return found;
}

// The solutions are rows.
SparseRidge by_cheapest_method(const LinearMap& a, const Source<double>& b, double alpha,
                               const SparseRidgeOptions& options) {
  // Dense blocks take no time up to the first, and about a second up to the next.
  constexpr double kLittleWork = 1e6, kMostWork = 2e10, kMostNumbersIfWide = 1 << 24;
  constexpr double kMostTrialSteps = 300;
  const Index shorter = std::min(a.rows, a.cols);
  const double numbers = static_cast<double>(a.rows) * static_cast<double>(a.cols),
               work = numbers * static_cast<double>(shorter);
  const auto on_blocks = [&] {
    return SparseRidge{ridge<double>(*a.source(), b, alpha).transpose(), true};
  };
  if (a.sparse && work <= kLittleWork) return on_blocks();
  const Matrix<double> targets = read_all(b, "B").transpose();
  const GradientLimits limits{
      alpha > 0 ? options.tolerance : std::min(options.tolerance, 1e-12),
      options.most_steps > 0 ? options.most_steps : std::clamp<Index>(20 * shorter, 1000, 50000)};
  if (!a.sparse) return by_gradients(a, targets, alpha, limits, false);

  // A small gradient proves little if alpha is tiny.
  const bool tempting = alpha > 1e-7 * a.squares().maxCoeff();
  const auto trial = [&](double steps) {
    const Index most = std::min(limits.most_steps, static_cast<Index>(steps));
    return by_gradients(a, targets, alpha, {limits.tolerance, most}, true);
  };
  const detail::SparseFactoring factoring(a);
  const auto step_cost =
      static_cast<double>(b.cols() * (2 * a.sparse->entries() + 4 * (a.rows + a.cols)));
  if (const double steps = factoring.known_cost() / step_cost; tempting && steps > 20) {
    if (SparseRidge found = trial(std::min(steps, kMostTrialSteps)); found.converged) return found;
  }
  if (auto x = factoring.solve(targets, alpha)) return {std::move(*x), true};
  if (work <= kMostWork && (a.rows >= a.cols || numbers <= kMostNumbersIfWide)) return on_blocks();
  return by_gradients(a, targets, alpha, limits, false);
}

}  // namespace

SparseRidge sparse_ridge(const AnyMatrix& given, const Table& b, double alpha,
                         const double* weights, const SparseRidgeOptions& options) {
  const detail::ModerateWeights unit(weights, b.rows);
  alpha = std::min(alpha / unit.divisor, std::numeric_limits<double>::max());
  LinearMap a(given, unit.view(), options.intercept, alpha);
  a.hold();
  const int b_exponent = detail::moderating_exponent(largest_finite_magnitude(b, "B"));
  const TableSource<double> scaled_b(b, std::ldexp(1.0, b_exponent));
  const RowVector<double> b_means =
      options.intercept ? column_means(scaled_b, unit.view()) : RowVector<double>::Zero(b.cols);
  SparseRidge found = by_cheapest_method(a, Centred<double>(scaled_b, b_means, unit.view()),
                                         std::ldexp(alpha, 2 * a.exponent), options);
  found.x.transposeInPlace();
  found.intercept = b_means;
  if (options.intercept) found.intercept -= product<double>(a.means, found.x);
  found.x = detail::times_power_of_two(std::move(found.x), a.exponent - b_exponent, "the solution");
  found.intercept =
      detail::times_power_of_two(std::move(found.intercept), -b_exponent, "the intercept");
  return found;
}

}  // namespace elmcore
