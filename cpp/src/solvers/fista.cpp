// Brings a problem to a unit diagonal for the iteration, and its answer back.
#include "solvers/fista.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "linalg/product.hpp"
#include "platform/threads.hpp"
#include "solvers/fista_iteration.hpp"
#include "solvers/fista_tolerance.hpp"
#include "solvers/lasso/active_set.hpp"

namespace elmcore {
namespace {

using detail::unit_scales;

// Iterations that show whether a problem looks easy, and the residual that such a one has by then.
// It gets some more to prove it.
constexpr Index kTrialIterations = 24, kEasyIterations = 100;
constexpr double kEasyResidual = 1e-3;

// `cross` is AᵀB, and `start` is empty or shaped like it.
template <class T, class Hessian, class Solve>
FistaSummary<T> solve_scaled(const Matrix<T>* hessian, const Hessian& times_hessian,
                             const RowVector<T>& scales, const Matrix<T>& cross,
                             const Matrix<T>& start, double l1, const Solve& solve) {
  const double largest = std::numeric_limits<T>::max();
  const UnitProblem<T> problem{hessian, times_hessian, scales,
                               cross.transpose() * scales.asDiagonal(),
                               (scales.template cast<double>() * std::min(l1, largest))
                                   .cwiseMin(largest)
                                   .template cast<T>()};
  Matrix<T> rows = Matrix<T>::Zero(cross.cols(), cross.rows());
  if (start.size() > 0) {
    const RowVector<T> lengths = (scales.array() > T(0)).select(scales.cwiseInverse(), T(0));
    rows = start.transpose() * lengths.asDiagonal();
    detail::require_moderate_start(rows);
  }
  FistaSummary<T> summary = solve(problem, std::move(rows));
  summary.x = (scales.asDiagonal() * summary.x.transpose()).eval();
  return summary;
}

// Puts exact solutions, found from `starts`, in place of the rows of `best`, and returns the most
// rounds that one took. It gives up after a group in which most are too dense.
Index finish_exactly(const UnitProblem<double>& problem, const Matrix<double>& starts,
                     double tolerance, Matrix<double>& best) {
  const Matrix<double>& hessian = *problem.hessian;
  const Index count = starts.rows();
  // Each problem may take as long as some hundreds of iterations, which are faster in a block.
  const double budget = (count < 8 ? 500 : 100) * static_cast<double>(hessian.size());
  std::vector<Index> rounds(count);
  for (Index first = 0, group = 8; first < count; first += group, group *= 4) {
    const Index size = std::min(group, count - first);
    parallel_for(size, [&](Index task) {
      const Index i = first + task;
      const RowVector<double> linear = problem.linear.row(i);
      const double slack = tolerance / 2 * linear.cwiseAbs().maxCoeff();
      detail::ActiveSet support(hessian, false, starts.row(i));
      rounds[i] = support.solve(linear, problem.thresholds, slack, budget);
      if (rounds[i] > 0) best.row(i) = support.values();
    });
    if (2 * std::count(&rounds[first], &rounds[first] + size, 0) > size) break;
  }
  return *std::max_element(rounds.begin(), rounds.end());
}

// The iteration has the last word, so the test of convergence is the same with or without this.
FistaSummary<double> iterate_with_shortcut(const UnitProblem<double>& problem,
                                           const Matrix<double>& rows, FistaOptions options,
                                           const Iteration<double>& iterate) {
  const Index most = options.max_iterations;
  FistaSummary<double> summary{rows};
  const auto go_on = [&](Index iterations) {
    const Index done = std::min(summary.iterations, most);
    options.max_iterations = std::min(iterations, most - done);
    summary = iterate(problem, std::move(summary.x), options);
    summary.iterations += done;
  };
  go_on(kTrialIterations);
  if (!summary.converged && summary.residual <= kEasyResidual) go_on(kEasyIterations);
  if (summary.converged) return summary;
  summary.iterations += finish_exactly(problem, rows, options.tolerance, summary.x);
  go_on(most);
  return summary;
}

// From both triangles of AᵀA.
template <class T, class Solve>
FistaSummary<T> solve_with_gram(Matrix<T> gram, const Matrix<T>& cross, const Matrix<T>& start,
                                const FistaOptions& options, const Solve& solve) {
  const RowVector<T> scales = unit_scales<T>(gram.diagonal().transpose(), options.l2);
  gram.diagonal().array() += static_cast<T>(options.l2);
  gram = scales.asDiagonal() * gram * scales.asDiagonal();
  const auto times_hessian = [&](ConstView<T> rows, View<T> out) { multiply<T>(rows, gram, out); };
  return solve_scaled(&gram, times_hessian, scales, cross, start, options.l1, solve);
}

}  // namespace

template <class T>
FistaSummary<T> fista_from_gram(Matrix<T> gram, const Matrix<T>& cross,
                                const FistaOptions& options) {
  const auto solve = [&](const UnitProblem<T>& problem, Matrix<T> rows) {
    return detail::iterate_fista<T>(problem, std::move(rows), options);
  };
  return solve_with_gram(std::move(gram), cross, Matrix<T>(), options, solve);
}

FistaSummary<double> fista_elsewhere(const Matrix<double>& gram, const Matrix<double>& cross,
                                     Index rows, const Table& sample, Matrix<double> start,
                                     const FistaOptions& options,
                                     const Iteration<double>& iterate) {
  const bool whole = gram.rows() == gram.cols();
  const Vector<double> squares = whole ? Vector<double>(gram.diagonal()) : gram.col(0);
  const RowVector<double> scales = unit_scales<double>(squares.transpose(), options.l2);
  const detail::FistaTolerance tolerance((scales.asDiagonal() * cross).cwiseAbs().maxCoeff(),
                                         scales, options.tolerance);
  const bool shortcuts = options.max_iterations >= detail::kLeastIterationsForShortcuts;
  std::vector<double> steps{options.l1};
  if (shortcuts && start.size() == 0)
    steps = tolerance.approach(cross.cwiseAbs().maxCoeff(), options.l1, rows < cross.rows());
  FistaSummary<double> summary{std::move(start)};
  for (const double l1 : steps) {
    const Index done = summary.iterations, left = options.max_iterations - done;
    const FistaOptions step{l1, options.l2, l1 == steps.back() ? left : left / 4, tolerance.at(l1)};
    const auto solve = [&](const UnitProblem<double>& problem, Matrix<double> from) {
      return whole && shortcuts ? iterate_with_shortcut(problem, from, step, iterate)
                                : iterate(problem, std::move(from), step);
    };
    summary = whole ? solve_with_gram(gram, cross, summary.x, step, solve)
                    : solve_scaled<double>(nullptr, nullptr, scales, cross, summary.x, l1, solve);
    summary.iterations += done;
    summary.tolerance = step.tolerance;
  }
  const bool dense = (summary.x.array() != 0).colwise().count().maxCoeff() > rows;
  if (tolerance.hides_some(options.l1) &&
      ((dense && options.l1 > 0 && options.l2 == 0) || detail::has_large_offsets(sample)))
    summary.converged = false;
  return summary;
}

template FistaSummary<float> fista_from_gram(Matrix<float>, const Matrix<float>&,
                                             const FistaOptions&);
template FistaSummary<double> fista_from_gram(Matrix<double>, const Matrix<double>&,
                                              const FistaOptions&);

}  // namespace elmcore
