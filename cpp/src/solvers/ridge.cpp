#include "solvers/ridge.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "data/random.hpp"
#include "linalg/cholesky.hpp"
#include "platform/threads.hpp"
#include "solvers/gram.hpp"
#include "solvers/magnitude.hpp"
#include "solvers/orthogonal_ridge.hpp"

namespace elmcore {
namespace {

template <class T>
constexpr double kEpsilon = std::numeric_limits<T>::epsilon();
constexpr int kMaxRefinements = 10;
// Below this many operations, a search for NaN and extreme numbers is worth sparing, and finding
// them only afterwards is quick enough.
constexpr double kMostUnchecked = 3e10;

// The Cholesky factor of gram + alpha I, and how far it can be trusted.
template <class T>
class Factor {
 public:
  // If A is `unchecked`, the diagonal must show that its numbers are finite and moderate.
  Factor(Matrix<T> gram, double alpha, bool unchecked) : lower_(std::move(gram)) {
    lower_.diagonal().array() += static_cast<T>(alpha);
    const Vector<T> scale = lower_.diagonal().cwiseSqrt();
    if (unchecked && !(all_finite(scale.data(), scale.size()) &&
                       detail::moderating_exponent(scale.maxCoeff()) == 0))
      return;
    // Below this, products that underflowed could have mattered.
    if (scale.minCoeff() < std::sqrt(std::numeric_limits<T>::min()) / kEpsilon<T>) return;
    if (!cholesky<T>(lower_)) return;
    // Inverse iteration on the matrix scaled to a unit diagonal, whose smallest eigenvalue is
    // what governs the error of a Cholesky solve.
    Matrix<T> probes = bell_matrix<T>(lower_.rows(), 2, Random(0));
    for (int i = 0; i < 2; ++i) {
      probes = scale.asDiagonal() * probes.normalized();
      probes = scale.asDiagonal() * cholesky_solve<T>(lower_, probes);
      // Pivots of an exactly singular matrix can be so small that the norm overflows.
      if (!(probes.norm() < 1 / kEpsilon<T>)) return;
    }
    error_ = 4 * kEpsilon<T> * std::sqrt(static_cast<double>(lower_.rows())) * probes.norm();
    nearly_orthogonal_ = std::is_same_v<T, double> && probes.norm() < 10;
  }

  // Whether refinement is sure to converge, and to about what orthogonal factors would give.
  bool usable() const { return error_ < (std::is_same_v<T, float> ? 0.05 : 1e-5); }

  // Whether the answer is final after a step of this size relative to it.
  bool settled_by(double step) const {
    return nearly_orthogonal_ || error_ * step < 16 * kEpsilon<T>;
  }

  Matrix<double> solve(const Matrix<double>& b) const {
    return cholesky_solve<T>(lower_, b.cast<T>()).template cast<double>();
  }

 private:
  Matrix<T> lower_;
  double error_ = std::numeric_limits<double>::infinity();  // of one solve, relative
  bool nearly_orthogonal_ = false;  // then squaring the condition number costs at most a digit
};

// Iterative refinement from zero, whose residual is `residual`. Each step goes to add(step);
// next_residual(sum of the steps) is called if another is needed.
template <class T, class Add, class Residual>
void refine(const Factor<T>& factor, Matrix<double> residual, const Add& add,
            const Residual& next_residual) {
  Matrix<double> total = Matrix<double>::Zero(residual.rows(), residual.cols());
  double previous = std::numeric_limits<double>::infinity();
  for (int i = 0;; ++i) {
    const Matrix<double> step = factor.solve(residual);
    total += step;
    add(step);
    const double size = (step.cwiseAbs().colwise().maxCoeff().array() /
                         total.cwiseAbs().colwise().maxCoeff().array().max(1e-300))
                            .maxCoeff();
    if (factor.settled_by(size) || size > previous / 2 || i == kMaxRefinements) return;
    previous = size;
    residual = next_residual(total);
  }
}

// Before anything is read, so that a hopeless job fails at once.
template <class T>
void require_ridge_memory(const Table& a, Index targets, const std::string& what) {
  constexpr double kRefinementMatrices = 8;  // as large as the right side, at the peak
  const auto size = static_cast<double>(std::min(a.rows, a.cols));
  const double per_target = kRefinementMatrices * size + static_cast<double>(a.cols);
  require_memory(
      sizeof(T) * size * size + sizeof(double) * per_target * static_cast<double>(targets), what);
}

// The matrices in the precision of the factor, and in double for the residuals.
template <class T>
struct Problem {
  const Source<T>&a, &b;
  const Source<double>&wide_a, &wide_b;
  double alpha;
  bool unchecked = false;  // see Factor
};

template <class T>
std::optional<Matrix<double>> solve_primal(const Problem<T>& p) {
  NormalEquations<T> equations = normal_equations(p.a, &p.b);
  const Factor<T> factor(std::move(equations.gram), p.alpha, p.unchecked);
  if (!factor.usable()) return std::nullopt;
  Matrix<double> x = Matrix<double>::Zero(p.a.cols(), p.b.cols());
  refine(
      factor, equations.cross.template cast<double>(),
      [&](const Matrix<double>& step) { x += step; },
      [&](const Matrix<double>&) {
        Matrix<double> gradient = -p.alpha * x, misfit;
        for_row_operands(p.wide_a, [&](Index row, Operand<double> block) {
          misfit.resize(block.rows, x.cols());
          p.wide_b.read(row, 0, misfit);
          multiply<double>(block, x, misfit, Update::kSubtract);
          multiply<double>(block.transposed(), misfit, gradient, Update::kAdd);
        });
        return gradient;
      });
  return x;
}

// x = Aᵀ y, where (A Aᵀ + alpha I) y = B.
template <class T>
std::optional<Matrix<double>> solve_dual(const Problem<T>& p) {
  const Factor<T> factor(row_gram(p.a), p.alpha, p.unchecked);
  if (!factor.usable()) return std::nullopt;
  const Matrix<double> b = read_all(p.wide_b, "B");
  Matrix<double> x = allocate<double>(p.a.cols(), b.cols(), "the solution"), misfit;
  x.setZero();
  const auto add = [&](const Matrix<double>& step) {
    misfit = b;
    for_col_operands(p.wide_a, [&](Index col, Operand<double> block) {
      View<double> part = x.middleRows(col, block.cols);
      multiply<double>(block.transposed(), step, part, Update::kAdd);
      if (!factor.settled_by(1)) multiply<double>(block, part, misfit, Update::kSubtract);
    });
  };
  refine(factor, b, add,
         [&](const Matrix<double>& y) -> Matrix<double> { return misfit - p.alpha * y; });
  return x;
}

bool rows_differ_in_units(const Source<double>& a) {
  Vector<double> squares(a.rows());
  for_row_blocks(a, [&](Index row, View<double> block) {
    squares.segment(row, block.rows()) = block.rowwise().squaredNorm();
  });
  return squares.maxCoeff() > 1e3 * squares.minCoeff();
}

template <class T>
std::optional<Matrix<double>> solve_normal_equations(const Problem<T>& p) {
  if (p.a.rows() < p.a.cols()) return solve_dual(p);
  auto x = solve_primal(p);
  // The dual form is blind to the units of the rows, as the primal is to those of the columns.
  if (!x && p.a.rows() == p.a.cols() && rows_differ_in_units(p.wide_a)) x = solve_dual(p);
  return x;
}

template <class T>
Matrix<double> solve_by_first_sound_method(const Problem<T>& p, bool own_units,
                                           RowVector<double> offsets = {}) {
  auto x = solve_normal_equations(p);
  if (!x && std::is_same_v<T, float>)
    x = solve_normal_equations<double>({p.wide_a, p.wide_b, p.wide_a, p.wide_b, p.alpha});
  if (x) return std::move(*x);
  return detail::orthogonal_ridge(p.wide_a, p.wide_b, p.alpha,
                                  {p.alpha == 0 ? kEpsilon<T> : 0, own_units, std::move(offsets)});
}

// Nothing if A or B needs scaling or is not finite, or if float is not enough.
template <class T>
std::optional<Matrix<T>> unchecked_ridge(const Table& a, const Table& b, double alpha) {
  if (detail::moderating_exponent(largest_finite_magnitude(b, "B")) != 0) return std::nullopt;
  const TableSource<T> left(a), right(b);
  const TableSource<double> wide_left(a), wide_right(b);
  auto x = solve_normal_equations<T>({left, right, wide_left, wide_right, alpha, true});
  if (!x && std::is_same_v<T, double> &&
      detail::moderating_exponent(std::max(largest_finite_magnitude(a, "A"), std::sqrt(alpha))) ==
          0)
    x = detail::orthogonal_ridge(wide_left, wide_right, alpha, {0, true});
  if (!x) return std::nullopt;
  return detail::times_power_of_two<T>(x->template cast<T>(), 0, "the solution");
}

// Rounds only after the source has centred, since float may not hold the means.
class Narrowed final : public Source<float> {
 public:
  explicit Narrowed(const Source<double>& wide) : wide_(wide) {}
  Index rows() const override { return wide_.rows(); }
  Index cols() const override { return wide_.cols(); }
  void read(Index row, Index col, View<float> out) const override {
    parallel_ranges(out.rows(), out.cols(), [&](Index first, Index count) {
      Matrix<double> block(count, out.cols());
      wide_.read(row + first, col, block);
      for (Index i = 0; i < count; ++i) cast_row(&block(i, 0), out.cols(), &out(first + i, 0));
    });
  }

 private:
  const Source<double>& wide_;
};

template <class T>
Matrix<T> scaled_ridge(const Table& a, double a_magnitude, const Table& b, double b_magnitude,
                       double alpha, const double* weights) {
  using detail::moderating_exponent;
  const double heaviest =
      weights ? std::sqrt(Vector<double>::Map(weights, a.rows).maxCoeff()) : 1.0;
  const int a_exponent = moderating_exponent(std::max(a_magnitude * heaviest, std::sqrt(alpha)));
  const int b_exponent = moderating_exponent(b_magnitude * heaviest);
  const double a_factor = std::ldexp(1.0, a_exponent), b_factor = std::ldexp(1.0, b_exponent);
  const TableSource<T> left(a, a_factor, weights), right(b, b_factor, weights);
  const TableSource<double> wide_left(a, a_factor, weights), wide_right(b, b_factor, weights);
  const Problem<T> problem{left, right, wide_left, wide_right, std::ldexp(alpha, 2 * a_exponent)};
  const Matrix<double> x = detail::times_power_of_two(solve_by_first_sound_method(problem, true),
                                                      a_exponent - b_exponent, "the solution");
  return detail::times_power_of_two<T>(x.cast<T>(), 0, "the solution");
}

}  // namespace

template <class T>
Matrix<T> ridge(const Source<T>& a, const Source<T>& b, double alpha) {
  const auto &wide_a = in_double(a), &wide_b = in_double(b);
  return solve_by_first_sound_method<T>({a, b, wide_a, wide_b, alpha}, false).template cast<T>();
}

template <class T>
Matrix<T> ridge(const Table& a, const Table& b, double alpha, const double* weights) {
  require_ridge_memory<T>(a, b.cols, "ridge on this A and B");
  const double operations = static_cast<double>(a.rows * a.cols) * std::min(a.rows, a.cols);
  if (!weights && alpha < 1e12 && operations < kMostUnchecked && TableSource<T>(a).held()) {
    if (auto x = unchecked_ridge<T>(a, b, alpha)) return std::move(*x);
  }
  const double a_magnitude = largest_finite_magnitude(a, "A");
  return scaled_ridge<T>(a, a_magnitude, b, largest_finite_magnitude(b, "B"), alpha, weights);
}

// Centred rows depend on each other, which rounding would hide. So a reflection moves the
// constant's direction into the heaviest row, which is dropped. For the others, that only shifts
// the centre.
template <class T>
AffineFit<T> ridge_with_intercept(const Table& a, const Table& b, double alpha,
                                  const double* weights) {
  require_ridge_memory<T>(a, b.cols, "ridge on this A and B");
  const detail::ModerateWeights unit(weights, a.rows);
  alpha = std::min(alpha / unit.divisor, std::numeric_limits<double>::max());
  const int a_exponent =
      detail::moderating_exponent(std::max(largest_finite_magnitude(a, "A"), std::sqrt(alpha)));
  const int b_exponent = detail::moderating_exponent(largest_finite_magnitude(b, "B"));
  const TableSource<double> raw_a(a, std::ldexp(1.0, a_exponent)),
      raw_b(b, std::ldexp(1.0, b_exponent));
  const RowVector<double> a_means = column_means(raw_a, unit.view()),
                          b_means = column_means(raw_b, unit.view());
  Vector<double> shares = unit.view().copy(a.rows);
  const double root = std::sqrt(shares.sum());
  Index heaviest = 0;
  shares.maxCoeff(&heaviest);
  shares[heaviest] = 0;
  const auto centred = [&](const Source<double>& source, const RowVector<double>& means) {
    return Centred<double>(source, means + (source.pick({heaviest}) - means) / (1 + root),
                           {shares.data()});
  };
  const Centred<double> left = centred(raw_a, a_means), right = centred(raw_b, b_means);
  const auto solve = [&](const Source<T>& own_left, const Source<T>& own_right) {
    return solve_by_first_sound_method<T>(
        {own_left, own_right, left, right, std::ldexp(alpha, 2 * a_exponent)}, true,
        root * a_means.cwiseAbs());
  };
  Matrix<double> x;
  if constexpr (std::is_same_v<T, float>) {
    x = solve(Narrowed(left), Narrowed(right));
  } else {
    x = solve(left, right);
  }
  using detail::times_power_of_two;
  x = times_power_of_two(std::move(x), a_exponent - b_exponent, "the solution");
  const Matrix<T> rounded = times_power_of_two<T>(x.cast<T>(), 0, "the solution");
  x = times_power_of_two<double>(rounded.template cast<double>(), b_exponent - a_exponent,
                                 "the solution");
  return {rounded, times_power_of_two<double>(b_means - product<double>(a_means, x), -b_exponent,
                                              "the intercept")};
}

template <class T>
Matrix<T> pinv(const Table& a, double alpha) {
  // Solving for the wide one of A and Aᵀ keeps the identity small.
  const bool tall = a.rows > a.cols;
  const Table wide = tall ? a.transposed() : a;
  require_ridge_memory<T>(wide, wide.rows, "the pseudo-inverse of A");
  const double magnitude = largest_finite_magnitude(a, "A");
  Matrix<T> identity = allocate<T>(wide.rows, wide.rows, "the pseudo-inverse");
  identity.setIdentity();
  Matrix<T> x = scaled_ridge<T>(wide, magnitude, Table::of(identity), 1, alpha, nullptr);
  if (tall) return x.transpose();
  return x;
}

#define ELMCORE_INSTANTIATE(T)                                                      \
  template Matrix<T> ridge(const Source<T>&, const Source<T>&, double);             \
  template Matrix<T> ridge<T>(const Table&, const Table&, double, const double*);   \
  template AffineFit<T> ridge_with_intercept<T>(const Table&, const Table&, double, \
                                                const double*);                     \
  template Matrix<T> pinv<T>(const Table&, double);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
