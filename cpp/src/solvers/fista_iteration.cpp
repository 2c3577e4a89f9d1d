#include "solvers/fista_iteration.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "data/random.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"

namespace elmcore::detail {
namespace {

constexpr Index kProblemsInBlock = 384;
// Power iteration approaches the largest eigenvalue from below.
constexpr double kMargin = 1.05;

template <class T>
double estimate_curvature(const UnitProblem<T>& problem) {
  Matrix<T> v = bell_matrix<T>(1, problem.linear.cols(), Random(0)), image(1, v.cols());
  for (int i = 0; i < 20; ++i) {
    v.normalize();
    problem.times_hessian(v, image);
    v.swap(image);
  }
  return kMargin * std::max<double>(v.norm(), 1);
}

// A block of problems. The unfinished ones are its first rows, so that one product serves them.
//
// The gradient is linear, so one product a step, at the iterate, gives both the gradient at the
// extrapolated point and an exact optimality test.
template <class T>
class Block {
  struct State {
    Index row;
    double curvature;
    double gradient_scale;
    double t = 1, momentum = 0, residual = 0, noise = 0;
  };

 public:
  Block(const UnitProblem<T>& problem, Matrix<T>& solution, Index first, Index count,
        double curvature)
      : problem_(problem),
        solution_(solution),
        z_(solution.middleRows(first, count)),
        image_(count, z_.cols()) {
    for (Index i = 0; i < count; ++i) {
      const double scale = problem.linear.row(first + i).cwiseAbs().maxCoeff();
      if (scale == 0) z_.row(i).setZero();  // the answer, which no relative test would accept
      states_.push_back({first + i, curvature, std::max(scale, 1e-300)});
    }
    problem.times_hessian(z_, image_);
    old_z_ = z_;
    old_image_ = image_;
  }

  void solve(const FistaOptions& options, FistaSummary<T>& summary, Stage& stage) {
    for (Index iteration = 0;; ++iteration) {
      for_each_row([&](Index i) { measure(i); });
      for (Index i = active(); i-- > 0;) {
        if (states_[i].residual > options.tolerance && iteration < options.max_iterations) continue;
        summary.iterations = std::max(summary.iterations, iteration);
        summary.residual = std::max(summary.residual, states_[i].residual);
        summary.noise = std::max(summary.noise, states_[i].noise);
        stage.advance(static_cast<double>(options.max_iterations - iteration));
        retire(i);
      }
      if (active() == 0) return;
      for_each_row([&](Index i) { step(i); });
      z_.swap(old_z_);
      image_.swap(old_image_);
      problem_.times_hessian(z_.topRows(active()), image_.topRows(active()));
      stage.advance(static_cast<double>(active()));
    }
  }

 private:
  Index active() const { return static_cast<Index>(states_.size()); }

  template <class Task>
  void for_each_row(const Task& task) {
    parallel_ranges(active(), 4 * z_.cols(), [&](Index first, Index count) {
      for (Index i = first; i < first + count; ++i) task(i);
    });
  }

  simd::FistaRow<T> row(Index i) {
    return {&problem_.linear(states_[i].row, 0),
            problem_.thresholds.data(),
            &z_(i, 0),
            &old_z_(i, 0),
            &image_(i, 0),
            &old_image_(i, 0),
            z_.cols(),
            problem_.positive,
            problem_.group_ends.empty() ? nullptr : problem_.group_ends.data()};
  }

  // Finds the residual, and shortens the step if the last move met more curvature than assumed.
  void measure(Index i) {
    State& state = states_[i];
    const auto [violation, square, largest, move, move_image] = kernels<T>().measure_fista(row(i));
    state.residual = std::max(violation, 0.0) / state.gradient_scale;
    if (std::is_same_v<T, double> && violation > 0) {
      state.noise = 2 * problem_.coarseness * (state.curvature * largest + state.gradient_scale);
      const double rounding =
          state.noise + gradient_rounding(std::sqrt(square), state.curvature * largest);
      // Above 0, which is the tolerance that asks for all iterations.
      state.residual = std::max((violation - rounding) / state.gradient_scale, 1e-300);
    }

    if (move <= std::max<double>(std::numeric_limits<T>::epsilon(), problem_.coarseness) * square)
      return;  // noise
    const double curvature = move_image / move;
    if (curvature > state.curvature) {
      state.curvature = kMargin * curvature;
      state.t = 1;
      state.momentum = 0;
    }
  }

  // Writes the next iterate over the old one.
  void step(Index i) {
    State& state = states_[i];
    const bool overshot = kernels<T>().step_fista(row(i), static_cast<T>(state.momentum),
                                                  static_cast<T>(1 / state.curvature));
    const double t = overshot ? 1 : state.t;
    state.t = (1 + std::sqrt(1 + 4 * t * t)) / 2;
    state.momentum = (t - 1) / state.t;
  }

  void retire(Index i) {
    solution_.row(states_[i].row) = z_.row(i);
    for (Matrix<T>* rows : {&z_, &old_z_, &image_, &old_image_})
      rows->row(i) = rows->row(active() - 1);
    states_[i] = states_.back();
    states_.pop_back();
  }

  const UnitProblem<T>& problem_;
  Matrix<T>& solution_;
  Matrix<T> z_, old_z_, image_, old_image_;  // image = z H
  std::vector<State> states_;
};

}  // namespace

template <class T>
FistaSummary<T> iterate_fista(const UnitProblem<T>& problem, Matrix<T> rows,
                              const FistaOptions& options) {
  const double curvature = estimate_curvature(problem);
  const Index count = rows.rows(), step = ceil_div(count, ceil_div(count, kProblemsInBlock));
  FistaSummary<T> summary;
  summary.x = std::move(rows);
  Stage stage("FISTA", static_cast<double>(count) * static_cast<double>(options.max_iterations));
  for (Index first = 0; first < count; first += step) {
    Block<T>(problem, summary.x, first, std::min(step, count - first), curvature)
        .solve(options, summary, stage);
  }
  stage.finish();
  summary.converged = summary.residual <= options.tolerance;
  return summary;
}

template FistaSummary<float> iterate_fista(const UnitProblem<float>&, Matrix<float>,
                                           const FistaOptions&);
template FistaSummary<double> iterate_fista(const UnitProblem<double>&, Matrix<double>,
                                            const FistaOptions&);

}  // namespace elmcore::detail
