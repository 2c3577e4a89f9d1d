#include "pilot.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "elmcore/training/readout.hpp"

namespace elmcore::detail {
namespace {

double env(const char* name, double otherwise) {
  return std::getenv(name) ? std::atof(std::getenv(name)) : otherwise;
}  // TMP

// A trial may take this many operations, or this share of the fit if that is more.
constexpr double kFreeOperations = 4e8;
constexpr double kShareOfFit = 1e-3;
constexpr Index kLeastNodes = 256;
// Alpha is tried at powers of 4 of a row's variance over all nodes.
constexpr double kAlphaRatio = 4;
constexpr int kHighestAlphaStep = 3;

double operations(Index rows, Index nodes) {
  const auto size = static_cast<double>(std::min(rows, nodes));
  return size * size * static_cast<double>(std::max(rows, nodes));
}

double shrink_factor(Index rows, Index nodes) {
  return std::min(1.0, std::cbrt(std::max(env("FREE", kFreeOperations) / operations(rows, nodes),
                                          kShareOfFit)));
}

Index shrunk(Index count, double factor, Index least) {
  return std::max<Index>(std::min(count, least), std::llround(static_cast<double>(count) * factor));
}

}  // namespace

template <class T>
Pilot<T>::Pilot(const TuningProblem<T>& problem, std::optional<double> alpha)
    : problem_(problem),
      alpha_(alpha),
      shrink_(shrink_factor(problem.sampler.population(), problem.nodes)),
      nodes_(shrunk(problem.nodes, shrink_, kLeastNodes)),
      sample_(
          problem.sampler.draw(problem.rows, shrunk(problem.sampler.population(), shrink_, 256))),
      builder_(problem.architecture, problem.statistics, Table::of(sample_.x),
               {sample_.weights.data()}) {}

template <class T>
Trial Pilot<T>::with_alpha_step(Trial trial, const LeaveOneOut<T>& solver, int step) const {
  const Index rows = sample_.x.rows(), size = std::min(rows, nodes_);
  const Index full_size = std::min(problem_.sampler.population(), problem_.nodes);
  // Features that do not vary leave alpha without a scale, and without effect.
  const double trace = solver.trace() > 1e-20 ? solver.trace() : 1;
  // The same alpha for each node is the same kernel ridge regression.
  const double to_full = static_cast<double>(problem_.nodes) / static_cast<double>(nodes_) *
                         std::pow(shrink_, env("AP", 0));
  const double full_trace =
      trace * static_cast<double>(problem_.nodes) / static_cast<double>(nodes_) *
      problem_.rows.weights.total(problem_.rows.x.rows) / sample_.weights.sum();
  const double least = least_relative_alpha<T>(size) * trace / static_cast<double>(size);
  const double least_full =
      least_relative_alpha<T>(full_size) * full_trace / static_cast<double>(full_size);

  const double on_grid = std::pow(kAlphaRatio, step) * trace / static_cast<double>(rows);
  trial.settings.alpha = alpha_.value_or(std::max(on_grid * to_full, least_full));
  trial.alpha_step = step;
  trial.loss = Loss();
  if (const auto scores = solver.predictions(std::max(trial.settings.alpha / to_full, least))) {
    const auto loss = problem_.classify ? classification_loss : regression_loss;
    trial.loss = loss(*scores, sample_.targets.template cast<double>(), sample_.weights);
    trial.settings.sharpness = trial.loss.sharpness;
  }
  return trial;
}

template <class T>
Trial Pilot<T>::run(Trial trial) {
  if (!(front_settings_ == trial.settings.front)) {
    front_ = builder_.build(trial.settings.front, nodes_);
    front_settings_ = trial.settings.front;
  }
  const Chain<T> features = with_hidden_layer(front_, problem_.architecture, trial.settings.gain);
  const LeaveOneOut<T> solver(ChainSource<T>(features, Table::of(sample_.x)),
                              TableSource<T>(Table::of(sample_.targets)), {sample_.weights.data()});
  Trial best = with_alpha_step(trial, solver, trial.alpha_step);
  if (alpha_) return best;
  for (int direction : {-1, 1}) {
    while (best.alpha_step + direction <= kHighestAlphaStep) {
      const Trial next = with_alpha_step(trial, solver, best.alpha_step + direction);
      if (!next.beats(best)) break;
      best = next;
    }
    if (best.alpha_step != trial.alpha_step) break;
  }
  if (env("DBG", 0))
    std::fprintf(stderr, "%ldx%ld sc %d it %ld rf %ld g %.2f step %d loss %.5f sharp %.1f\n",
                 sample_.x.rows(), nodes_, int(best.settings.front.scaling),
                 best.settings.front.encoder_iterations, best.settings.front.receptive_field,
                 best.settings.gain, best.alpha_step, best.loss.value, best.loss.sharpness);  // TMP
  return best;
}

template class Pilot<float>;
template class Pilot<double>;

}  // namespace elmcore::detail
