#include "elmcore/solvers/fista.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>
#include <utility>

#include "elmcore/kernels/threads.hpp"
#include "elmcore/solvers/gram.hpp"
#include "fista_forms.hpp"
#include "magnitude.hpp"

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

// Columns that lie far from zero beside their spread are nearly parallel, and in float what tells
// them apart is lost. A few rows show it.
bool has_large_offsets(const Table& a) {
  constexpr double kSpreads = 16;
  const Index count = std::min<Index>(a.rows, 8), step = a.rows / count;
  Matrix<double> rows(count, a.cols);
  for (Index i = 0; i < count; ++i) a.read<double>(i * step, 0, rows.middleRows(i, 1));
  Index offset = 0, varying = 0;
  for (Index j = 0; j < a.cols; ++j) {
    double spread = 0;
    for (Index i = 1; i < count; ++i) spread = std::max(spread, std::abs(rows(i, j) - rows(0, j)));
    const bool distant = std::abs(rows(0, j)) > kSpreads * spread;
    offset += distant;
    varying += distant && spread > 0;
  }
  return offset >= 2 && varying >= 1;
}

template <class T>
FistaSummary<T> solve_in(const Table& a, const Table& b, const FistaOptions& options,
                         const Table* start) {
  using detail::moderating_exponent;
  using detail::times_power_of_two;
  const bool wide = 2 * a.rows < a.cols;
  const auto lines = static_cast<double>((wide ? a.rows : a.cols) + 4 * b.cols);
  require_memory(sizeof(T) * lines * static_cast<double>(a.cols), "fista on this A and B");
  // A wide problem takes only a few passes over A, so one both measures and checks it.
  const auto held = wide ? TableSource<T>(a).held() : std::nullopt;
  const RowVector<T> squares = held ? squared_column_lengths(*held) : RowVector<T>();
  const double longest = held && all_finite(squares) ? std::sqrt(squares.maxCoeff()) : 0;
  const bool moderate = longest > 0 && moderating_exponent(longest) == 0;
  const int a_exponent = moderating_exponent(
      std::max(moderate ? longest : largest_finite_magnitude(a, "A"), std::sqrt(options.l2)));
  const int b_exponent = moderating_exponent(largest_finite_magnitude(b, "B"));
  const TableSource<T> scaled_a(a, std::ldexp(1.0, a_exponent)),
      scaled_b(b, std::ldexp(1.0, b_exponent));
  FistaOptions scaled = options;
  if (scaled.tolerance == kUsualTolerance) scaled.tolerance = sizeof(T) == 4 ? 1e-5 : 1e-8;
  scaled.l1 =
      std::min(std::ldexp(options.l1, a_exponent + b_exponent), std::numeric_limits<double>::max());
  scaled.l2 = std::ldexp(options.l2, 2 * a_exponent);
  Matrix<T> first;
  if (start) {
    largest_finite_magnitude(*start, "x0");
    first =
        times_power_of_two(read_all(TableSource<T>(*start), "x0"), b_exponent - a_exponent, "x0");
  }

  FistaSummary<T> summary;
  std::optional<double> misfit;
  if (wide) {
    const Matrix<T> copy = scaled_a.held() ? Matrix<T>() : read_all(scaled_a, "A");
    const Operand<T> whole = scaled_a.held().value_or(copy);
    summary =
        detail::solve_wide<T>(whole, scaled_a.held() ? squares : squared_column_lengths(whole),
                              read_all(scaled_b, "B"), first, scaled);
    misfit = 2 * summary.objective;
  } else {
    NormalEquations<T> equations = normal_equations<T>(scaled_a, &scaled_b);
    mirror_lower<T>(equations.gram);
    const bool many = b.cols >= 32 && a.rows > 2 * a.cols;
    summary = detail::solve_with_gram<T>(
        many ? Matrix<T>(equations.gram) : std::move(equations.gram), equations.cross, first,
        scaled, options.max_iterations >= detail::kLeastIterationsForShortcuts);
    if (many) misfit = misfit_of_equations<T>(equations, scaled_b, summary.x);
  }
  if (!misfit) misfit = misfit_of_rows<T>(scaled_a, scaled_b, summary.x);
  const auto x = summary.x.template cast<double>();
  summary.objective =
      std::ldexp(*misfit / 2 + scaled.l1 * x.cwiseAbs().sum() + scaled.l2 * x.squaredNorm() / 2,
                 -2 * b_exponent);
  summary.x = times_power_of_two(std::move(summary.x), a_exponent - b_exponent, "the solution");
  summary.tolerance = scaled.tolerance;
  return summary;
}

}  // namespace

template <class T>
FistaSummary<T> fista(const Table& a, const Table& b, const FistaOptions& options,
                      const Table* start) {
  if (sizeof(T) == 8 || !has_large_offsets(a)) return solve_in<T>(a, b, options, start);
  const FistaSummary<double> wide = solve_in<double>(a, b, options, start);
  return {detail::times_power_of_two<T>(wide.x.cast<T>(), 0, "the solution"),
          wide.iterations,
          wide.residual,
          wide.converged,
          wide.objective,
          wide.tolerance};
}

template <class T>
FistaSummary<T> fista_from_gram(Matrix<T> gram, const Matrix<T>& cross,
                                const FistaOptions& options) {
  return detail::solve_with_gram(std::move(gram), cross, Matrix<T>(), options, false);
}

#define ELMCORE_INSTANTIATE(T)                                                       \
  template FistaSummary<T> fista<T>(const Table&, const Table&, const FistaOptions&, \
                                    const Table*);                                   \
  template FistaSummary<T> fista_from_gram(Matrix<T>, const Matrix<T>&, const FistaOptions&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
