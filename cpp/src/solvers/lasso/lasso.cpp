// Brings a problem to plain least squares on columns of unit length, and its answers back.
#include "solvers/lasso/lasso.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "platform/threads.hpp"
#include "solvers/fista_iteration.hpp"
#include "solvers/fista_tolerance.hpp"
#include "solvers/gram.hpp"
#include "solvers/lasso/path.hpp"
#include "solvers/magnitude.hpp"

namespace elmcore {
namespace {

// Whether to form all of AᵀA at once, which then serves every target and penalty with no further
// pass over A. Working sets form only the part that they need.
bool wants_whole_gram(const LinearMap& a, Index targets, const LassoOptions& options, bool plain) {
  constexpr double kMostCopied = 1 << 27;  // numbers
  if (!a.source() || a.sparse || a.cols > 2 * a.rows) return false;
  const bool costly_copy =
      a.needs_copy() && static_cast<double>(a.rows) * static_cast<double>(a.cols) > kMostCopied;
  const auto solves = static_cast<Index>(std::min<std::size_t>(options.l1s.size(), 16)) * targets;
  const bool by_columns = solves == 1 && a.held && a.held->row_stride == 1;
  return plain || costly_copy || a.cols <= (by_columns ? 32 : 128 * solves) ||
         (options.l1s.back() == 0 && !options.positive);
}

Vector<double> squares_of(const Source<double>& b) {
  RowVector<double> squares = RowVector<double>::Zero(b.cols());
  for_row_blocks(b, [&](Index, View<double> block) {
    if (block.cols() == 1) squares[0] += block.col(0).squaredNorm();
    for (Index i = 0; block.cols() > 1 && i < block.rows(); ++i)
      squares += block.row(i).cwiseAbs2();
  });
  return squares;
}

// The squared residual of each column of x, which is for the target of that number.
RowVector<double> misfits_of_rows(const Source<double>& a, const Source<double>& b,
                                  const Matrix<double>& x, const std::vector<Index>& targets) {
  RowVector<double> squares = RowVector<double>::Zero(x.cols());
  Matrix<double> right;
  for_row_operands(a, [&](Index row, Operand<double> block) {
    right.resize(block.rows, b.cols());
    b.read(row, 0, right);
    const Matrix<double> fitted = product<double>(block, x);
    for (Index i = 0; i < block.rows; ++i) {
      for (Index k = 0; k < x.cols(); ++k)
        squares[k] += std::pow(fitted(i, k) - right(i, targets[k]), 2);
    }
  });
  return squares;
}

// What the targets' threads leave, in the problem's own scale.
class Answers {
 public:
  Answers(const detail::LassoProblem& problem, Index count, Index targets)
      : problem_(problem),
        targets_(targets),
        parts_(count * targets),
        x(allocate<double>(count, problem.a.cols * targets, "the solutions")) {
    parallel_ranges(count, x.cols(),
                    [&](Index first, Index some) { x.middleRows(first, some).setZero(); });
  }

  void take(const detail::Solved& solved) {
    for (Index v = 0; v < solved.z.rows(); ++v) {
      for (Index i = 0; i < solved.z.cols(); ++i) {
        const Index j = solved.columns[i];
        if (solved.z(v, i) != 0)
          x(solved.place, j * targets_ + solved.first_target + v) =
              solved.z(v, i) * problem_.penalty.scales[j];
      }
    }
    const double size = problem_.squares.segment(solved.first_target, solved.z.rows()).sum() +
                        solved.z.squaredNorm();
    parts_[solved.place * targets_ + solved.first_target] = {
        solved.point, solved.misfit, solved.z.rows(), (solved.z.array() != 0).count(),
        problem_.gram.size() > 0 && !(size < 1000 * solved.misfit)};
  }

  // A misfit from the Gram matrix has few digits if the fit is close. Those are taken from the
  // rows.
  void mend_objectives(const Source<double>& b, double l2) {
    std::vector<Index> places, targets;
    for (Index at = 0; at < static_cast<Index>(parts_.size()); ++at) {
      for (Index v = 0; parts_[at].cancels && v < parts_[at].targets; ++v) {
        places.push_back(at);
        targets.push_back(at % targets_ + v);
      }
    }
    if (places.empty()) return;
    Matrix<double> some =
        allocate<double>(problem_.a.cols, static_cast<Index>(places.size()), "the solutions");
    for (Index k = 0; k < some.cols(); ++k) {
      for (Index j = 0; j < some.rows(); ++j)
        some(j, k) = x(places[k] / targets_, j * targets_ + targets[k]);
    }
    const RowVector<double> misfits = misfits_of_rows(*problem_.a.source(), b, some, targets);
    for (Index k = 0; k < some.cols(); ++k) {
      Part& part = parts_[places[k]];
      if (std::exchange(part.cancels, false)) part.misfit = 0;
      part.misfit += misfits[k] + l2 * some.col(k).squaredNorm();
    }
  }

  // Of all targets together. `dense` tells whether one uses more columns than there are rows.
  LassoPoint point(Index place, bool& dense) const {
    LassoPoint sum;
    dense = false;
    for (Index v = 0; v < targets_; v += parts_[place * targets_ + v].targets) {
      const Part& part = parts_[place * targets_ + v];
      sum = {0,
             sum.objective + part.misfit / 2 + part.point.objective,
             sum.gap + part.point.gap,
             std::max(sum.residual, part.point.residual),
             part.point.tolerance,
             std::max(sum.strongest, part.point.strongest),
             std::max(sum.iterations, part.point.iterations),
             sum.converged && part.point.converged};
      dense = dense || part.used > problem_.a.rows;
    }
    return sum;
  }

 private:
  struct Part {
    LassoPoint point;
    double misfit;
    Index targets, used;
    bool cancels;
  };
  const detail::LassoProblem& problem_;
  const Index targets_;
  std::vector<Part> parts_;

 public:
  Matrix<double> x;
};

Matrix<double> unit_gram(Matrix<double> lower, const detail::Penalty& penalty) {
  mirror_lower<double>(lower);
  for (Index j = 0; j < lower.rows(); ++j) {
    lower.row(j).array() *= penalty.scales[j] * penalty.scales.array();
    lower(j, j) += penalty.ridge[j];
  }
  if (!penalty.grouped()) return lower;
  const std::vector<Index> order = penalty.all();
  return Matrix<double>::NullaryExpr(lower.rows(), lower.rows(),
                                     [&](Index i, Index j) { return lower(order[i], order[j]); });
}

// The least l1 that makes X zero, if every column has a penalty.
double largest_useful(const detail::LassoProblem& problem, Index tied) {
  const RowVector<double>& weights = problem.penalty.weights;
  double largest = 0;
  for (Index v = 0; v < problem.cross.rows(); v += tied) {
    const RowVector<double> strengths =
        problem.penalty.strengths(problem.cross.middleRows(v, tied));
    largest = std::max(
        largest, (weights.array() > 0).select(strengths.array() / weights.array(), 0.0).maxCoeff());
  }
  return largest * (1 + 4 * std::numeric_limits<double>::epsilon());
}

}  // namespace

LassoPath lasso_path(const AnyMatrix& given, const Table& b, const LassoOptions& options) {
  constexpr double kMost = std::numeric_limits<double>::max();
  const detail::ModerateWeights weights(options.weights, b.rows);
  const double given_l2 = std::min(options.l2 / weights.divisor, kMost);
  LinearMap a(given, weights.view(), options.intercept, given_l2);
  const double l2 = std::ldexp(given_l2, 2 * a.exponent);
  const int b_exponent = detail::moderating_exponent(largest_finite_magnitude(b, "B"));
  const TableSource<double> scaled_b(b, std::ldexp(1.0, b_exponent));
  const RowVector<double> b_means = options.intercept
                                        ? column_moments(scaled_b, weights.view()).mean
                                        : RowVector<double>::Zero(b.cols);
  const Centred<double> centred_b(scaled_b, b_means, weights.view());
  const Source<double>& right = options.intercept || options.weights
                                    ? static_cast<const Source<double>&>(centred_b)
                                    : scaled_b;

  const bool unpenalised = options.l1s[0] == 0 && !options.positive && a.cols > 2 * a.rows;
  const bool plain = options.max_iterations < detail::kLeastIterationsForShortcuts ||
                     options.tolerance == 0 || !a.source() || unpenalised;
  const bool whole = wants_whole_gram(a, b.cols, options, plain);
  const double lines = static_cast<double>((whole ? a.cols : 0) + 4 * b.cols);
  require_memory(8 * lines * static_cast<double>(a.cols), "fista on this A and B");
  NormalEquations<double> equations;
  Matrix<double> targets;
  if (whole) {
    equations = normal_equations<double>(*a.source(), &right);
  } else {
    a.hold();
    targets = read_all(right, "B").transpose();
  }
  const detail::Penalty penalty(whole ? RowVector<double>(equations.gram.diagonal()) : a.squares(),
                                l2, options.factors, options.groups, options.positive);
  detail::LassoProblem problem{
      a,
      penalty,
      whole ? Matrix<double>(equations.cross.transpose()) : a.transposed_times(targets),
      {},
      std::move(targets),
      squares_of(right),
      plain};
  for (auto row : problem.cross.rowwise()) row.array() *= penalty.scales.array();
  if (whole) problem.gram = unit_gram(std::move(equations.gram), penalty);

  Matrix<double> start;
  if (options.start) {
    largest_finite_magnitude(*options.start, "x0");
    const RowVector<double> lengths =
        (penalty.scales.array() > 0).select(penalty.scales.cwiseInverse(), 0.0);
    start = detail::times_power_of_two(read_all(TableSource<double>(*options.start), "x0"),
                                       b_exponent - a.exponent, "x0")
                .transpose() *
            lengths.asDiagonal();
    detail::require_moderate_start(start);
  }

  const int l1_exponent = a.exponent + b_exponent;
  const auto in_own_units = [&](double value, int exponent) {
    return std::ldexp(value, -exponent) * weights.divisor;
  };
  const detail::FistaTolerance tolerance(problem.cross.cwiseAbs().maxCoeff(), penalty.weights,
                                         options.tolerance);
  const double largest = largest_useful(problem, penalty.grouped() ? b.cols : 1);
  std::vector<double> l1s;
  std::vector<detail::PathStep> steps;
  for (const double l1 : options.l1s) {
    l1s.push_back(options.relative
                      ? l1 * largest
                      : std::min(std::ldexp(l1 / weights.divisor, l1_exponent), kMost));
    const bool gradual = !(steps.empty() && options.start) &&
                         options.max_iterations >= detail::kLeastIterationsForShortcuts;
    const double before = steps.empty() ? kMost : steps.back().l1;
    const std::vector<double> approach =
        gradual ? tolerance.approach(largest, l1s.back(), a.rows < a.cols)
                : std::vector{l1s.back()};
    for (const double step : approach) {
      if (step < before / 2 || step == approach.back())
        steps.push_back({step, tolerance.at(step), -1});
    }
    steps.back().place = static_cast<Index>(l1s.size()) - 1;
  }

  const auto count = static_cast<Index>(l1s.size());
  Answers answers(problem, count, b.cols);
  const Index together = plain || penalty.grouped() ? b.cols : 1;
  parallel_for(b.cols / together, [&](Index unit) {
    detail::follow_path(problem, unit * together, together, steps, start, options.max_iterations,
                        [&](const detail::Solved& solved) { answers.take(solved); });
  });
  answers.mend_objectives(right, l2);

  LassoPath path{{}, b_means.replicate(count, 1), {}};
  const auto* table = std::get_if<Table>(&given);
  for (Index place = 0; place < count; ++place) {
    bool dense = false;
    LassoPoint& point = path.points.emplace_back(answers.point(place, dense));
    // Where rounding hides the penalty, it may pass for convergence. A lasso needs no more columns
    // than there are rows.
    dense = dense || (options.start && a.rows < a.cols && tolerance.hides_all(l1s[place]));
    dense = dense && l1s[place] > 0 && l2 == 0 && !penalty.grouped();
    if (tolerance.hides_some(l1s[place]) &&
        (dense || (table && !options.intercept && detail::has_large_offsets(*table))))
      point.converged = false;
    point.l1 = options.relative ? in_own_units(l1s[place], l1_exponent) : options.l1s[place];
    point.strongest = in_own_units(point.strongest, l1_exponent);
    point.objective = in_own_units(point.objective, 2 * b_exponent);
    point.gap = std::min(in_own_units(point.gap, 2 * b_exponent), point.objective);
    if (options.intercept)
      path.intercepts.row(place) -=
          product<double>(a.means, Matrix<double>::Map(&answers.x(place, 0), a.cols, b.cols));
  }
  path.x =
      detail::times_power_of_two(std::move(answers.x), a.exponent - b_exponent, "the solution");
  path.intercepts =
      detail::times_power_of_two(std::move(path.intercepts), -b_exponent, "the intercept");
  return path;
}

}  // namespace elmcore
