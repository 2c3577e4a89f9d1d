// Brings a problem to a unit diagonal for the iteration, and its answer back.
#include "solvers/fista_forms.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>
#include <vector>

#include "data/allocate.hpp"
#include "platform/threads.hpp"
#include "solvers/active_set.hpp"
#include "solvers/fista_iteration.hpp"

namespace elmcore::detail {
namespace {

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
    if (!std::isfinite(rows.squaredNorm() * static_cast<T>(rows.cols()))) {
      throw std::invalid_argument("x0 is too large for the scale of A and B");
    }
  }
  FistaSummary<T> summary = solve(problem, std::move(rows));
  summary.x = (scales.asDiagonal() * summary.x.transpose()).eval();
  return summary;
}

// Puts exact solutions, found from `starts`, in place of the rows of `best`, and returns the most
// rounds that one took. It gives up after a group in which most are too dense.
template <class T>
Index finish_exactly(const UnitProblem<T>& problem, const Matrix<T>& hessian, Matrix<T> starts,
                     double tolerance, Matrix<T>& best) {
  const Index count = starts.rows();
  // Each problem may take as long as some hundreds of iterations, which are faster in a block.
  const double budget = (count < 8 ? 500 : 100) * static_cast<double>(hessian.size());
  std::vector<Index> rounds(count);
  for (Index first = 0, group = 8; first < count; first += group, group *= 4) {
    const Index size = std::min(group, count - first);
    parallel_for(size, [&](Index task) {
      const Index i = first + task;
      const RowVector<double> linear = problem.linear.row(i).template cast<double>();
      const double slack = tolerance / 2 * linear.cwiseAbs().maxCoeff();
      rounds[i] = solve_by_active_set<T>({hessian, problem.thresholds, linear, slack, budget},
                                         starts.middleRows(i, 1));
      if (rounds[i] > 0) best.row(i) = starts.row(i);
    });
    if (2 * std::count(&rounds[first], &rounds[first] + size, 0) > size) break;
  }
  return *std::max_element(rounds.begin(), rounds.end());
}

// The iteration has the last word, so the test of convergence is the same with or without this.
template <class T>
FistaSummary<T> iterate_with_shortcut(const UnitProblem<T>& problem, const Matrix<T>& hessian,
                                      Matrix<T> rows, FistaOptions options,
                                      const Iteration<T>& iterate) {
  const Index most = options.max_iterations;
  FistaSummary<T> summary{rows};
  const auto go_on = [&](Index iterations) {
    const Index done = std::min(summary.iterations, most);
    options.max_iterations = std::min(iterations, most - done);
    summary = iterate(problem, std::move(summary.x), options);
    summary.iterations += done;
  };
  go_on(kTrialIterations);
  if (!summary.converged && summary.residual <= kEasyResidual) go_on(kEasyIterations);
  if (summary.converged) return summary;
  summary.iterations +=
      finish_exactly(problem, hessian, std::move(rows), options.tolerance, summary.x);
  go_on(most);
  return summary;
}

// Solves for a few columns of A at a time: those in use, and those that most want to be. A round
// takes one pass over A, where each iteration on all columns would take two.
template <class T>
class WorkingSets {
 public:
  // `cross` is AᵀB. It owns no argument.
  WorkingSets(Operand<T> a, const Matrix<T>& b, const Matrix<T>& cross, const RowVector<T>& scales,
              const FistaOptions& options)
      : a_(a), b_(b), cross_(cross), scales_(scales), options_(options) {
    for (Index v = 0; v < cross.cols(); ++v) {
      Index& leader = leaders_.emplace_back();
      const T most = cross.col(v).cwiseAbs().cwiseProduct(scales.transpose()).maxCoeff(&leader);
      gradient_scales_.push_back(std::max<double>(most, 1e-300));
    }
  }

  // Stops short of convergence if too many columns are in use, or the iterations run out.
  FistaSummary<T> solve(Matrix<T> start) const {
    FistaSummary<T> summary{std::move(start)};
    Matrix<T>& x = summary.x;
    Matrix<T> pull = cross_, misfit = b_;
    if (x.size() == 0) {
      x.setZero(cross_.rows(), cross_.cols());
    } else {
      misfit -= product<T>(a_, x);
      pull = pull_at(x, misfit);
    }
    for (Index round = 0, stalled = 0; stalled < 3; ++round) {
      const double before = summary.residual;
      const std::vector<Index> chosen = choose(x, pull, round, summary.residual);
      const auto size = static_cast<Index>(chosen.size());
      summary.converged = summary.residual <= options_.tolerance;
      stalled += summary.residual >= before && round > 0;
      FistaOptions inner = options_;
      inner.max_iterations -= summary.iterations;
      inner.tolerance /= 2;
      const bool too_many = size > std::max<Index>(2 * a_.rows, 512);
      if (summary.converged || too_many || inner.max_iterations <= 0) break;
      const Matrix<T> columns = columns_at(chosen);
      Matrix<T> gram = allocate<T>(size, size, "a working set");
      multiply_lower<T>(columns, columns.transpose(), gram);
      mirror_lower<T>(gram);
      const auto all = Eigen::indexing::all;
      const FistaSummary<T> part =
          solve_with_gram<T>(std::move(gram), cross_(chosen, all), x(chosen, all), inner, true);
      summary.iterations += part.iterations;
      x(chosen, all) = part.x;
      misfit = b_ - product<T>(columns.transpose(), part.x);
      pull = pull_at(x, misfit);
    }
    summary.objective = misfit.template cast<double>().squaredNorm() / 2;
    return summary;
  }

 private:
  Matrix<T> pull_at(const Matrix<T>& x, const Matrix<T>& misfit) const {
    return product<T>(a_.transposed(), misfit) - static_cast<T>(options_.l2) * x;
  }

  // Each target's leading column is among them, so that the tolerance keeps its scale.
  std::vector<Index> choose(const Matrix<T>& x, const Matrix<T>& pull, Index round,
                            double& residual) const {
    constexpr double kAlways = -std::numeric_limits<double>::infinity();
    std::vector<std::pair<double, Index>> ranked(x.rows());
    Index used = 0;
    residual = 0;
    for (Index j = 0; j < x.rows(); ++j) {
      double worst = kAlways;
      bool in_use = false;
      for (Index v = 0; v < x.cols(); ++v) {
        const double excess = x(j, v) == 0
                                  ? std::abs(pull(j, v)) - options_.l1
                                  : std::abs(pull(j, v) - std::copysign(options_.l1, x(j, v)));
        worst = std::max(worst, excess * scales_[j] / gradient_scales_[v]);
        in_use |= x(j, v) != 0 || j == leaders_[v];
      }
      residual = std::max(residual, worst);
      ranked[j] = {in_use ? kAlways : -worst, j};
      used += in_use;
    }
    std::vector<Index> chosen(std::min(x.rows(), used + std::max(used / 2, 128 + 32 * round)));
    std::partial_sort(ranked.begin(), ranked.begin() + chosen.size(), ranked.end());
    for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = ranked[i].second;
    std::sort(chosen.begin(), chosen.end());
    return chosen;
  }

  // As rows.
  Matrix<T> columns_at(const std::vector<Index>& chosen) const {
    Matrix<T> rows = allocate<T>(static_cast<Index>(chosen.size()), a_.rows, "a working set");
    parallel_ranges(rows.rows(), a_.rows, [&](Index first, Index count) {
      for (Index k = first; k < first + count; ++k) {
        const T* column = a_.data + chosen[k] * a_.col_stride;
        for (Index i = 0; i < a_.rows; ++i) rows(k, i) = column[i * a_.row_stride];
      }
    });
    return rows;
  }

  const Operand<T> a_;
  const Matrix<T>&b_, &cross_;
  const RowVector<T>& scales_;
  const FistaOptions& options_;
  std::vector<Index> leaders_;
  std::vector<double> gradient_scales_;
};

}  // namespace

template <class T>
FistaSummary<T> solve_with_gram(Matrix<T> gram, const Matrix<T>& cross, const Matrix<T>& start,
                                const FistaOptions& options, bool shortcuts,
                                const Iteration<T>& elsewhere) {
  const Iteration<T> iterate = elsewhere ? elsewhere : iterate_fista<T>;
  const RowVector<T> scales = unit_scales<T>(gram.diagonal().transpose(), options.l2);
  gram.diagonal().array() += static_cast<T>(options.l2);
  gram = scales.asDiagonal() * gram * scales.asDiagonal();
  const auto times_hessian = [&](ConstView<T> rows, View<T> out) { multiply<T>(rows, gram, out); };
  const auto solve = [&](const UnitProblem<T>& problem, Matrix<T> rows) {
    if (shortcuts && options.max_iterations > kTrialIterations)
      return iterate_with_shortcut(problem, gram, std::move(rows), options, iterate);
    return iterate(problem, std::move(rows), options);
  };
  return solve_scaled(&gram, times_hessian, scales, cross, start, options.l1, solve);
}

FistaSummary<double> solve_elsewhere(const RowVector<double>& scales, const Matrix<double>& cross,
                                     const Matrix<double>& start, const FistaOptions& options,
                                     const Iteration<double>& iterate) {
  const auto solve = [&](const UnitProblem<double>& problem, Matrix<double> rows) {
    return iterate(problem, std::move(rows), options);
  };
  return solve_scaled<double>(nullptr, nullptr, scales, cross, start, options.l1, solve);
}

template <class T>
FistaSummary<T> solve_wide(Operand<T> a, const RowVector<T>& scales, const Matrix<T>& b,
                           const Matrix<T>& cross, Matrix<T> start, const FistaOptions& options) {
  FistaOptions rest = options;
  const bool start_is_moderate = start.size() == 0 || start.cwiseAbs().maxCoeff() < 1e8;
  if (options.max_iterations >= kLeastIterationsForShortcuts && options.l1 > 0 &&
      start_is_moderate) {
    FistaSummary<T> summary = WorkingSets<T>(a, b, cross, scales, options).solve(std::move(start));
    if (summary.converged) return summary;
    start = std::move(summary.x);
    rest.max_iterations -= summary.iterations;
  }
  const auto times_hessian = [&](ConstView<T> rows, View<T> out) {
    const Matrix<T> plain = rows * scales.asDiagonal();
    out = static_cast<T>(options.l2) * plain;
    multiply<T>(product<T>(plain, a.transposed()), a, out, Update::kAdd);
    out = out * scales.asDiagonal();
  };
  const auto solve = [&](const UnitProblem<T>& problem, Matrix<T> rows) {
    return iterate_fista(problem, std::move(rows), rest);
  };
  FistaSummary<T> summary =
      solve_scaled<T>(nullptr, times_hessian, scales, cross, start, options.l1, solve);
  summary.iterations += options.max_iterations - rest.max_iterations;
  summary.objective = (b - product<T>(a, summary.x)).template cast<double>().squaredNorm() / 2;
  return summary;
}

#define ELMCORE_INSTANTIATE(T)                                                              \
  template FistaSummary<T> solve_with_gram(Matrix<T>, const Matrix<T>&, const Matrix<T>&,   \
                                           const FistaOptions&, bool, const Iteration<T>&); \
  template FistaSummary<T> solve_wide(Operand<T>, const RowVector<T>&, const Matrix<T>&,    \
                                      const Matrix<T>&, Matrix<T>, const FistaOptions&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore::detail
