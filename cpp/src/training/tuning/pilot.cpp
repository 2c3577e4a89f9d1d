#include "training/tuning/pilot.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "platform/threads.hpp"
#include "training/engine/engine.hpp"
#include "training/readout/readout.hpp"
#include "training/tuning/alpha_search.hpp"

namespace elmcore::detail {
namespace {

// A trial may take this many operations, or this share of the fit if that is more, up to a limit.
constexpr double kFreeOperations = 4e8;
constexpr double kShareOfFit = 5e-4;
constexpr double kMostOperations = 1.2e9;
constexpr double kRoughOperations = 2.5e7;
constexpr Index kLeastSize = 256, kLeastRoughSize = 100;

double operations(Index rows, Index nodes) {
  const auto size = static_cast<double>(std::min(rows, nodes));
  return size * size * static_cast<double>(std::max(rows, nodes));
}

double shrink_factor(Index rows, Index nodes, bool rough) {
  const double full = operations(rows, nodes);
  const double trial =
      rough ? kRoughOperations : std::clamp(kShareOfFit * full, kFreeOperations, kMostOperations);
  return std::min(1.0, std::cbrt(trial / full));
}

// The full fit's alpha for each node is the pilot's times shrink^decay. Were alpha all for noise
// in the targets, the decay would be 0; were it all for the noise of having few random nodes, 1.
// Regression does best in between. In classification a small alpha inflates scores without
// flipping them, and the more rows there are for each node, the smaller it should be. RBF nodes
// square the spectrum of their kernel, so its fine detail needs a smaller one still.
template <class T>
double alpha_decay(const TuningProblem<T>& problem) {
  if (problem.architecture.kernel) return 0.5;
  const double rows_per_node =
      static_cast<double>(problem.sampler.population()) / static_cast<double>(problem.nodes);
  const double additive =
      problem.criterion.classify ? std::clamp(rows_per_node / 2, 1.0, 2.0) : 0.5;
  return problem.architecture.has_additive_nodes() ? additive : additive + 1.5;
}

Index shrunk(Index count, double factor, bool rough) {
  return std::max<Index>(std::min(count, rough ? kLeastRoughSize : kLeastSize),
                         std::llround(static_cast<double>(count) * factor));
}

// Where the nodes cannot shrink in step, the rows make up for it.
Index pilot_rows(const RowSampler& sampler, Index nodes, double factor, bool rough) {
  // Leaving a subject out takes the cube of its rows.
  const Index most = sampler.subjects() > 0 ? 400 * sampler.subjects() : RowSampler::kMostRows;
  const Index rows = std::min(shrunk(sampler.population(), factor, rough), most);
  if (rough) return std::min<Index>(rows, kRoughOperations / kLeastRoughSize / kLeastRoughSize);
  return nodes > kLeastSize ? rows
                            : std::min<Index>(rows, kFreeOperations / kLeastSize / kLeastSize);
}

template <class T>
Vector<double> without_spikes(const TuningProblem<T>& problem, const Vector<double>& weights) {
  const RowGroups groups = problem.sampler.groups(weights.size());
  return Vector<double>::NullaryExpr(weights.size(), [&](Index i) {
    return problem.typical[groups[i].front()] > 0 ? weights[i] : 0;
  });
}

// The first rows of a sample, on the device that has the whole table, if one does.
template <class T>
std::optional<Table> on_device(const TuningProblem<T>& problem, Index rows, Index nodes) {
  const std::vector<Matrix<T>>& maps = problem.architecture.encoder_maps;
  const double encoding = maps.empty() ? 0 : 3 * operations(maps[0].rows(), maps[0].cols());
  const double work = operations(rows, nodes) + encoding;
  if (work < kFreeOperations / 2) return std::nullopt;  // small trials would only wait for it
  std::vector<Index> firsts;
  for (const std::vector<Index>& group : problem.sampler.groups(rows))
    firsts.push_back(group.front());
  return engine_for(problem.rows.x)->beside(firsts);
}

}  // namespace

template <class T>
Pilot<T>::Pilot(const TuningProblem<T>& problem, const Choices& choices)
    : problem_(problem),
      alpha_(choices.alpha),
      least_alpha_(choices.least_alpha),
      shrink_(shrink_factor(problem.sampler.population(), problem.nodes, problem.rough)),
      nodes_(shrunk(problem.nodes, shrink_, problem.rough)),
      sample_(problem.sampler.miniature(
          problem.rows, pilot_rows(problem.sampler, nodes_, shrink_, problem.rough))),
      on_device_(on_device(problem, sample_.x.rows, nodes_)),
      evidence_(problem.sampler.share_of_evidence(sample_)),
      typical_(without_spikes(problem, sample_.validation_weights)),
      validation_weights_(sample_.among_judges(typical_)),
      builder_(problem.architecture, problem.statistics, on_device_.value_or(sample_.x),
               {typical_.data()}, true) {}

template <class T>
double Pilot<T>::shrink() const {
  return std::max(shrink_, evidence_);
}

// That of the full problem. Returns the pilot's own.
template <class T>
double Pilot<T>::set_alpha(Trial& trial, const LeaveOneOut<T>& solver, int step) const {
  const Index rows = sample_.x.rows, size = std::min(rows, nodes_);
  const Index full_size = std::min(problem_.sampler.population(), problem_.nodes);
  // Features that do not vary leave alpha without a scale, and without effect.
  const double trace = solver.trace() > 1e-20 ? solver.trace() : 1;
  const double wider = problem_.architecture.kernel
                           ? 1
                           : static_cast<double>(problem_.nodes) / static_cast<double>(nodes_);
  const double heavier = problem_.rows.weights.total(problem_.rows.x.rows) / sample_.weights.sum();
  // Rows that bring no new evidence add to the weight alone, so the penalty keeps step with them.
  const double repeats = evidence_ == 0 ? 1 : std::max(1.0, shrink() * heavier);
  const double to_full = wider * repeats * std::pow(shrink(), alpha_decay(problem_));
  const double rounding = std::max(solver.rounding_trace(), trace);
  const double least = least_relative_alpha<T>(size) * rounding / static_cast<double>(size);
  const double least_full = least_relative_alpha<T>(full_size) * rounding * wider * heavier /
                            static_cast<double>(full_size);

  const double on_grid = alpha_at_step(step) * trace / static_cast<double>(rows);
  trial.settings.alpha = alpha_.value_or(std::max({on_grid * to_full, least_full, least_alpha_}));
  trial.alpha_step = step;
  return std::max(trial.settings.alpha / to_full, least);
}

// loss_at takes the pilot's own alpha.
template <class T>
template <class LossAt>
Trial Pilot<T>::searched(const Trial& trial, const LeaveOneOut<T>& solver,
                         const LossAt& loss_at) const {
  const auto try_step = [&](int step) {
    Trial next = trial;
    next.loss = loss_at(set_alpha(next, solver, step));
    return next;
  };
  return alpha_ ? try_step(trial.alpha_step) : search_alpha(trial.alpha_step, false, try_step);
}

// Additive nodes of one kind differ between trials only after their projections, which are kept.
template <class T>
Matrix<T> Pilot<T>::hidden(const Settings& settings) {
  const Architecture<T>& architecture = problem_.architecture;
  const bool projects = architecture.kinds.size() == 1 && architecture.has_additive_nodes();
  if (!(front_settings_ == settings.front)) {
    front_ = builder_.build(settings.front, nodes_);
    front_settings_ = settings.front;
    if (projects) {
      Chain<T> linear = front_.chain;
      linear.add({front_.directions, RowVector<T>::Zero(nodes_)});
      projections_ = read_all(ChainSource<T>(linear, sample_.x), "tuning");
    }
  }
  const Chain<T> features =
      with_hidden_layer(front_, architecture, settings.activation, settings.gain);
  if (!projects) return read_all(ChainSource<T>(features, sample_.x), "tuning");
  Matrix<T> values = allocate<T>(projections_.rows(), nodes_, "tuning");
  parallel_ranges(values.rows(), 4 * nodes_, [&](Index first, Index count) {
    values.middleRows(first, count) =
        static_cast<T>(settings.gain) * projections_.middleRows(first, count);
    features.layer(-1).finish(nullptr, 0, values.middleRows(first, count));
  });
  return values;
}

template <class T>
LeaveOneOut<T> Pilot<T>::solver_for(Matrix<T> hidden) const {
  return {std::move(hidden), TableSource<T>(Table::of(sample_.targets)),
          Weights{sample_.weights.data()}, problem_.architecture.kernel.has_value()};
}

template <class T>
LeaveOneOut<T> Pilot<T>::solver_for(const Settings& settings) {
  const Architecture<T>& architecture = problem_.architecture;
  if (!on_device_ || architecture.kernel || !sample_.subjects.empty() || sample_.x.rows <= nodes_)
    return solver_for(hidden(settings));
  if (!(front_settings_ == settings.front)) front_ = builder_.build(settings.front, nodes_);
  front_settings_ = settings.front;
  const Chain<T> features =
      with_hidden_layer(front_, architecture, settings.activation, settings.gain);
  return engine_for<T>(*on_device_)
      ->leave_one_out(features, sample_.targets, {sample_.weights.data()})
      .value();
}

template <class T>
Trial Pilot<T>::run(const Trial& trial) {
  const LeaveOneOut<T> solver = solver_for(trial.settings);
  return searched(trial, solver, [&](double alpha) {
    auto scores = solver.predictions(alpha, sample_.subjects);
    if (!scores) return Loss();
    const HeldOut held{
        std::move(*scores), sample_.targets.template cast<double>(), validation_weights_, {}};
    Loss loss = problem_.criterion(held);
    if (!problem_.criterion.classify)
      choice_.offer(held.scores - held.targets, loss.of_rows, sample_.subjects);
    return loss;
  });
}

template <class T>
Trial Pilot<T>::run_by_fold(const Trial& trial) {
  std::vector<LeaveOneOut<T>> solvers;
  ColumnStatistics statistics = problem_.statistics;
  for (const FoldRelevance& fold : *problem_.by_fold) {
    statistics.relevance = fold.relevance;
    const Front<T> front =
        FrontBuilder<T>(problem_.architecture, statistics, sample_.x, {typical_.data()}, true)
            .build(trial.settings.front, nodes_);
    const Chain<T> features = with_hidden_layer(front, problem_.architecture,
                                                trial.settings.activation, trial.settings.gain);
    solvers.push_back(solver_for(read_all(ChainSource<T>(features, sample_.x), "tuning")));
  }
  honest_ = {};
  return searched(trial, solvers.front(), [&](double alpha) {
    HeldOut held{{}, sample_.targets.template cast<double>(), validation_weights_, {}};
    for (std::size_t f = 0; f < solvers.size(); ++f) {
      const auto scores = solvers[f].predictions(alpha, sample_.subjects);
      if (!scores) return Loss();
      if (f == 0) held.scores = *scores;  // which also serve rows that no fold has
      for (const Index place : (*problem_.by_fold)[f].unseen) {
        if (place < held.scores.rows()) held.scores.row(place) = scores->row(place);
      }
    }
    Loss loss = problem_.criterion(held);
    if (loss.beats(honest_.loss)) honest_ = {loss, alpha, held.scores - held.targets};
    return loss;
  });
}

template <class T>
double Pilot<T>::optimism() const {
  // The pilot's rows are only this share of those that the full model has learned from.
  return 1 + shrink_ * (choice_.optimism(validation_weights_) - 1);
}

template <class T>
double Pilot<T>::optimism_of_relevance(const Settings& settings) {
  if (honest_.errors.size() == 0) return 1;
  const auto scores = solver_for(settings).predictions(honest_.alpha, sample_.subjects);
  if (!scores) return 1;
  return optimism_of(*scores - sample_.targets.template cast<double>(), honest_.errors,
                     validation_weights_);
}

template class Pilot<float>;
template class Pilot<double>;

}  // namespace elmcore::detail
