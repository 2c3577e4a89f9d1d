#include "solvers/fista.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>
#include <utility>

#include "platform/threads.hpp"
#include "solvers/fista_forms.hpp"
#include "solvers/fista_tolerance.hpp"
#include "solvers/gram.hpp"
#include "solvers/magnitude.hpp"

namespace elmcore {
namespace {

// `a` has a stride of 1.
template <class T>
RowVector<T> squared_column_lengths(Operand<T> a) {
  RowVector<T> squares = RowVector<T>::Zero(a.cols);
  parallel_ranges(a.cols, std::min<Index>(a.rows, 64), [&](Index first, Index count) {
    for (Index j = first; a.row_stride == 1 && j < first + count; ++j)
      squares[j] = Vector<T>::Map(a.data + j * a.col_stride, a.rows).squaredNorm();
    for (Index i = 0; a.row_stride != 1 && i < a.rows; ++i)
      squares.segment(first, count) +=
          RowVector<T>::Map(a.data + i * a.row_stride + first, count).cwiseAbs2();
  });
  return squares;
}

template <class T>
double misfit_of_rows(const Source<T>& a, const Source<T>& b, const Matrix<T>& x) {
  double squares = 0;
  Matrix<T> misfit;
  for_row_operands(a, [&](Index row, Operand<T> block) {
    misfit.resize(block.rows, x.cols());
    b.read(row, 0, misfit);
    multiply<T>(block, x, misfit, Update::kSubtract);
    squares += misfit.template cast<double>().squaredNorm();
  });
  return squares;
}

// The same without a product with A, unless the fit is so close that the terms cancel.
template <class T>
std::optional<double> misfit_of_equations(const NormalEquations<T>& equations, const Source<T>& b,
                                          const Matrix<T>& x) {
  double squares = 0;
  for_row_blocks(b, [&](Index, View<T> block) {
    for (Index i = 0; i < block.rows(); ++i) squares += block.row(i).squaredNorm();
  });
  const Matrix<T> terms = (product<T>(equations.gram, x) - 2 * equations.cross).cwiseProduct(x);
  const double misfit = squares + terms.template cast<double>().sum();
  const double size = squares + equations.gram.diagonal().dot(x.rowwise().squaredNorm());
  return size < (sizeof(T) == 4 ? 10 : 500) * misfit ? std::optional(misfit) : std::nullopt;
}

// Columns that lie far from zero beside their spread are nearly parallel. From these many spreads
// on, what tells them apart is lost in float, and in double.
constexpr double kSpreadsInFloat = 16, kSpreadsInDouble = 1e7;

// A few rows show it.
bool has_large_offsets(const Table& a, double spreads) {
  const Index count = std::min<Index>(a.rows, 8), step = a.rows / count;
  Matrix<double> rows(count, a.cols);
  for (Index i = 0; i < count; ++i) a.read<double>(i * step, 0, rows.middleRows(i, 1));
  Index offset = 0, varying = 0;
  for (Index j = 0; j < a.cols; ++j) {
    double spread = 0;
    for (Index i = 1; i < count; ++i) spread = std::max(spread, std::abs(rows(i, j) - rows(0, j)));
    const bool distant = std::abs(rows(0, j)) > spreads * spread;
    offset += distant;
    varying += distant && spread > 0;
  }
  return offset >= 2 && varying >= 1;
}

// A faint penalty barely moves a solution among the many that fit equally well. So it is approached
// from above, where the solution is sparse. solve(start, options) is one step of that.
template <class T, class Solve>
FistaSummary<T> solve_from_above(const Matrix<T>& cross, const detail::FistaTolerance<T>& tolerance,
                                 Matrix<T> start, const FistaOptions& options, Index rows,
                                 const Solve& solve) {
  constexpr double kStep = 0.03, kFaint = 1e-5;
  const double largest = cross.cwiseAbs().maxCoeff();
  const bool gradual = start.size() == 0 && options.l1 > 0 && options.l1 < kFaint * largest &&
                       options.max_iterations >= detail::kLeastIterationsForShortcuts;
  FistaSummary<T> summary{std::move(start)};
  const auto go_on = [&](double l1, Index most) {
    const Index done = summary.iterations;
    summary = solve(std::move(summary.x), FistaOptions{l1, options.l2, most, tolerance.at(l1)});
    summary.iterations += done;
    summary.tolerance = tolerance.at(l1);
  };
  const Index share = std::max(options.max_iterations / 10, detail::kLeastIterationsForShortcuts);
  // NOLINTNEXTLINE(bugprone-float-loop-counter): the number of steps need not be exact
  for (double l1 = largest * kStep * kStep; gradual && l1 > 2 * options.l1; l1 *= kStep) {
    if (summary.iterations + 2 * share > options.max_iterations) break;
    go_on(l1, share);
    // Less than this changes nothing but to fill the zeros with rounding errors.
    const bool last = tolerance.hides_all(l1 * kStep) && tolerance.hides_all(options.l1);
    if (last && summary.converged && rows < cross.rows()) return summary;
  }
  go_on(options.l1, options.max_iterations - summary.iterations);
  return summary;
}

// Where rounding hides the penalty, it may pass for convergence. A lasso needs no more columns than
// there are rows.
template <class T>
bool may_be_rounding(const Matrix<T>& x, const Table& sample, Index rows,
                     const FistaOptions& options) {
  const bool dense = (x.array() != T(0)).colwise().count().maxCoeff() > rows;
  return (dense && options.l1 > 0 && options.l2 == 0) ||
         has_large_offsets(sample, kSpreadsInDouble);
}

// Nothing if T is too coarse for this problem.
template <class T>
std::optional<FistaSummary<T>> solve_in(const Table& a, const Table& b, const FistaOptions& options,
                                        const Table* start) {
  using detail::moderating_exponent;
  using detail::times_power_of_two;
  const bool wide = 2 * a.rows < a.cols;
  const auto lines = static_cast<double>((wide ? a.rows : a.cols) + 4 * b.cols);
  require_memory(sizeof(T) * lines * static_cast<double>(a.cols), "fista on this A and B");
  // A wide problem takes only a few passes over A, so one both measures and checks it.
  const auto held = wide ? TableSource<T>(a).held() : std::nullopt;
  RowVector<T> squares = held ? squared_column_lengths(*held) : RowVector<T>();
  const double longest =
      held && all_finite(squares.data(), squares.size()) ? std::sqrt(squares.maxCoeff()) : 0;
  const bool moderate = longest > 0 && moderating_exponent(longest) == 0;
  const int a_exponent = moderating_exponent(
      std::max(moderate ? longest : largest_finite_magnitude(a, "A"), std::sqrt(options.l2)));
  const int b_exponent = moderating_exponent(largest_finite_magnitude(b, "B"));
  const TableSource<T> scaled_a(a, std::ldexp(1.0, a_exponent)),
      scaled_b(b, std::ldexp(1.0, b_exponent));
  FistaOptions scaled = options;
  scaled.l1 =
      std::min(std::ldexp(options.l1, a_exponent + b_exponent), std::numeric_limits<double>::max());
  scaled.l2 = std::ldexp(options.l2, 2 * a_exponent);
  Matrix<T> first;
  if (start) {
    largest_finite_magnitude(*start, "x0");
    first =
        times_power_of_two(read_all(TableSource<T>(*start), "x0"), b_exponent - a_exponent, "x0");
  }

  const Matrix<T> copy = wide && !scaled_a.held() ? read_all(scaled_a, "A") : Matrix<T>();
  const Operand<T> whole = scaled_a.held().value_or(copy);
  const Matrix<T> right = wide ? read_all(scaled_b, "B") : Matrix<T>();
  NormalEquations<T> equations;
  if (wide) {
    equations.cross = product<T>(whole.transposed(), right);
    if (!scaled_a.held()) squares = squared_column_lengths(whole);
  } else {
    equations = normal_equations<T>(scaled_a, &scaled_b);
    mirror_lower<T>(equations.gram);
    squares = equations.gram.diagonal();
  }
  const RowVector<T> scales = detail::unit_scales<T>(squares, scaled.l2);
  const detail::FistaTolerance<T> tolerance(equations.cross, scales, options.tolerance);
  if (sizeof(T) == 4 && !tolerance.within_reach_of_float(scaled.l1)) return std::nullopt;

  const bool many = b.cols >= 32 && a.rows > 2 * a.cols;
  const bool shortcuts = options.max_iterations >= detail::kLeastIterationsForShortcuts;
  FistaSummary<T> summary =
      solve_from_above(equations.cross, tolerance, std::move(first), scaled, a.rows,
                       [&](Matrix<T> from, const FistaOptions& step) {
                         if (wide)
                           return detail::solve_wide<T>(whole, scales, right, equations.cross,
                                                        std::move(from), step);
                         const bool needed_later = many || step.l1 != scaled.l1;
                         return detail::solve_with_gram<T>(
                             needed_later ? Matrix<T>(equations.gram) : std::move(equations.gram),
                             equations.cross, from, step, shortcuts);
                       });
  if (tolerance.hides_some(scaled.l1) && may_be_rounding(summary.x, a, a.rows, options))
    summary.converged = false;

  std::optional<double> misfit;
  if (wide) {
    misfit = 2 * summary.objective;
  } else if (many) {
    misfit = misfit_of_equations<T>(equations, scaled_b, summary.x);
  }
  if (!misfit) misfit = misfit_of_rows<T>(scaled_a, scaled_b, summary.x);
  const auto x = summary.x.template cast<double>();
  summary.objective =
      std::ldexp(*misfit / 2 + scaled.l1 * x.cwiseAbs().sum() + scaled.l2 * x.squaredNorm() / 2,
                 -2 * b_exponent);
  summary.x = times_power_of_two(std::move(summary.x), a_exponent - b_exponent, "the solution");
  return summary;
}

}  // namespace

template <class T>
FistaSummary<T> fista(const Table& a, const Table& b, const FistaOptions& options,
                      const Table* start) {
  if (sizeof(T) == 8 || !has_large_offsets(a, kSpreadsInFloat)) {
    if (auto summary = solve_in<T>(a, b, options, start)) return std::move(*summary);
  }
  const FistaSummary<double> wide = solve_in<double>(a, b, options, start).value();
  return {detail::times_power_of_two<T>(wide.x.cast<T>(), 0, "the solution"),
          wide.iterations,
          wide.residual,
          wide.converged,
          wide.objective,
          wide.tolerance};
}

template <class T>
FistaSummary<T> fista_from_gram(Matrix<T> gram, const Matrix<T>& cross, const FistaOptions& options,
                                const Iteration<T>& elsewhere) {
  return detail::solve_with_gram(std::move(gram), cross, Matrix<T>(), options, false, elsewhere);
}

FistaSummary<double> fista_elsewhere(const Matrix<double>& gram, const Matrix<double>& cross,
                                     Index rows, const Table& sample, Matrix<double> start,
                                     const FistaOptions& options,
                                     const Iteration<double>& iterate) {
  const bool whole = gram.rows() == gram.cols();
  const Vector<double> squares = whole ? Vector<double>(gram.diagonal()) : gram.col(0);
  const RowVector<double> scales = detail::unit_scales<double>(squares.transpose(), options.l2);
  const detail::FistaTolerance<double> tolerance(cross, scales, options.tolerance);
  const bool shortcuts = options.max_iterations >= detail::kLeastIterationsForShortcuts;
  const auto solve = [&](const Matrix<double>& from, const FistaOptions& step) {
    return whole ? detail::solve_with_gram(gram, cross, from, step, shortcuts, iterate)
                 : detail::solve_elsewhere(scales, cross, from, step, iterate);
  };
  FistaSummary<double> summary =
      solve_from_above(cross, tolerance, std::move(start), options, rows, solve);
  if (tolerance.hides_some(options.l1) && may_be_rounding(summary.x, sample, rows, options))
    summary.converged = false;
  return summary;
}

#define ELMCORE_INSTANTIATE(T)                                                               \
  template FistaSummary<T> fista<T>(const Table&, const Table&, const FistaOptions&,         \
                                    const Table*);                                           \
  template FistaSummary<T> fista_from_gram(Matrix<T>, const Matrix<T>&, const FistaOptions&, \
                                           const Iteration<T>&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
