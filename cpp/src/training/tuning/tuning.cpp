// A search along one setting at a time.
#include "training/tuning/tuning.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "platform/monitor.hpp"
#include "training/tuning/pilot.hpp"

namespace elmcore {
namespace {

using detail::Trial;

constexpr double kLeastGain = 1.0 / 20, kMostGain = 100;
constexpr std::array<Index, 8> kIterationLadder{4, 6, 8, 11, 15, 24, 50, 150};
constexpr Index kFewIterations = 8, kManyIterations = 50;
// With fewer columns, standardising a row throws away too much of it.
constexpr Index kLeastColumnsPerSample = 16;

// Changes to settings. At the end of its range, a change does nothing.
auto set_scaling(ScalingKind kind) {
  return [=](Settings& s) { s.front.scaling = kind; };
}
auto scale_gain(double factor) {
  return [=](Settings& s) {
    if (s.gain * factor > kLeastGain && s.gain * factor < kMostGain) s.gain *= factor;
  };
}
auto scale_encoder_alpha(double factor) {
  return [=](Settings& s) {
    const double next = s.front.encoder_alpha * factor;
    if (next > 1e-3 && next < 1e3) s.front.encoder_alpha = next;
  };
}
auto step_iterations(std::ptrdiff_t rungs) {
  return [=](Settings& s) {
    const auto& ladder = kIterationLadder;
    const auto rung =
        std::find(ladder.begin(), ladder.end(), s.front.encoder_iterations) - ladder.begin();
    s.front.encoder_iterations =
        ladder[std::clamp<std::ptrdiff_t>(rung + rungs, 0, ladder.size() - 1)];
  };
}

template <class T>
class Search {
 public:
  Search(const TuningProblem<T>& problem, const Choices& choices, const Settings& start)
      : pilot_(problem, choices), has_folds_(problem.by_fold != nullptr) {
    best_.settings = start;
    best_ = with([](Settings&) {});
  }

  const Trial& best() const { return best_; }

  // The best settings with one change.
  template <class Change>
  Trial with(const Change& change) {
    Trial trial = best_;
    change(trial.settings);
    for (const Trial& old : tried_) {
      if (old.settings.front == trial.settings.front &&
          old.settings.activation == trial.settings.activation &&
          std::abs(old.settings.gain / trial.settings.gain - 1) < 1e-6) {
        return old;
      }
    }
    return tried_.emplace_back(pilot_.run(trial));
  }

  template <class Change>
  bool is_close(const Change& change) {
    return with(change).loss.value < 1.2 * best_.loss.value;
  }

  // Keeps the change if it is better.
  template <class Change>
  bool attempt(const Change& change) {
    const Trial trial = with(change);
    if (!trial.beats(best_)) return false;
    best_ = trial;
    return true;
  }

  // A relevance has seen the rows that would judge it, so each is judged without its own fold.
  void attempt_relevance() {
    Trial trial = best_;
    trial.settings.front.scaling = ScalingKind::kRelevance;
    if (!has_folds_ || pilot_.run_by_fold(trial).beats(best_))
      attempt(set_scaling(ScalingKind::kRelevance));
  }

  // `adapt` may fit the other settings to that.
  template <class Adapt>
  void attempt_muting(const std::vector<Index>& columns, const Adapt& adapt) {
    const Trial before = best_;
    best_ = with([&](Settings& s) { s.front.muted = columns; });
    adapt();
    Loss loss = best_.loss;
    loss.of_rows /= 1 + kCostOfTrend;
    const bool judged = std::isfinite(loss.value) && std::isfinite(before.loss.value);
    if (!judged || is_surely_less(before.loss, loss, pilot_.validation_weights())) best_ = before;
  }

  Tuning result() {
    if (!has_folds_ || best_.settings.front.scaling != ScalingKind::kRelevance)
      return {best_.settings, pilot_.optimism()};
    const Trial honest = pilot_.run_by_fold(best_);
    return {honest.settings, pilot_.optimism() * pilot_.optimism_of_relevance(honest.settings)};
  }

  template <class Change>
  void climb(const Change& up, const Change& down) {
    while (attempt(up)) continue;
    while (attempt(down)) continue;
  }

  // More rows and nodes support finer detail than the pilot can. So for each tenfold shrinking,
  // take more steps towards it, while all such steps cost the pilot under 5% of its loss.
  template <class Change>
  void lean(const Change& finer, double steps_per_decade) {
    const double decades = -std::log10(pilot_.shrink());
    for (long steps = std::lround(steps_per_decade * decades); steps > 0; --steps) {
      const Trial trial = with(finer);
      const double cost = leaned_ * (trial.loss.value + 1e-12) / (best_.loss.value + 1e-12);
      if (!(cost <= 1 + 0.05 * decades)) return;
      leaned_ = cost;
      best_ = trial;
    }
  }

 private:
  detail::Pilot<T> pilot_;
  const bool has_folds_;
  Trial best_;
  std::vector<Trial> tried_;
  double leaned_ = 1;  // the factor by which leaning has raised the loss
};

// The loss can be flat until the encoders reach the one small direction that matters, and a
// scaling that lost with few iterations can win with many.
template <class T>
void probe_many_iterations(Search<T>& search, bool scaling_is_open) {
  const auto many = [](Settings& s) { s.front.encoder_iterations = kManyIterations; };
  const bool promising = search.is_close(many);
  search.attempt(many);
  if (promising && scaling_is_open) {
    search.attempt([&](Settings& s) {
      many(s);
      s.front.scaling = ScalingKind::kStandard;
    });
  }
}

template <class T>
void tune_nodes(Search<T>& search, const Choices& choices) {
  if (!choices.gain) {
    // The loss can also be flat until the nodes are sharp enough to follow the target at all.
    if (search.is_close(scale_gain(4))) {
      search.attempt(scale_gain(4));
      search.attempt([](Settings& s) { s.gain = 16; });
    }
    search.climb(scale_gain(2), scale_gain(0.5));
  }
  // tanh does better on most tables, and sine on smooth functions and on images.
  const auto sine = [](Settings& s) { s.activation = Activation::kSine; };
  const bool switched = !choices.activation && search.attempt(sine);
  if (choices.gain) return;
  if (switched) search.climb(scale_gain(2), scale_gain(0.5));
  const double root = std::sqrt(2.0);
  search.climb(scale_gain(root), scale_gain(1 / root));
  // Nodes with receptive fields take their detail from the encoders; a higher gain only adds noise.
  if (search.best().settings.front.receptive_field == 0) search.lean(scale_gain(root), 1);
}

}  // namespace

template <class T>
Tuning tune(const TuningProblem<T>& problem, const Choices& choices) {
  const bool encoded = problem.architecture.has_sparse_encoders();
  const bool encoder_alpha_is_open =
      problem.architecture.ridge_encoders && problem.architecture.encoder_alphas.empty();
  const Index inputs = problem.rows.x.cols;
  Settings start;
  start.front = {choices.scaling.value_or(ScalingKind::kStandard),
                 choices.encoder_iterations.value_or(kFewIterations),
                 choices.receptive_field.value_or(0), 1};
  start.activation = choices.activation.value_or(Activation::kTanh);
  start.gain = choices.gain.value_or(1);
  start.alpha = choices.alpha.value_or(std::max(1.0, choices.least_alpha));
  const bool all_given = choices.scaling && choices.activation && choices.gain && choices.alpha &&
                         !encoder_alpha_is_open &&
                         (!encoded || (choices.encoder_iterations && choices.receptive_field));
  const bool has_seen = problem.by_fold && choices.scaling == ScalingKind::kRelevance;
  if ((all_given && !has_seen) || problem.sampler.population() < 2) return {start};

  Stage stage("tuning", 4);
  Search<T> search(problem, choices, start);
  if (!choices.scaling) {
    search.attempt(set_scaling(ScalingKind::kRange));
    if (choices.per_sample && inputs >= kLeastColumnsPerSample)
      search.attempt(set_scaling(ScalingKind::kSample));
    if (problem.statistics.relevance.size() > 0) search.attempt_relevance();
  }
  stage.advance(1);
  const bool iterations_are_open = encoded && !choices.encoder_iterations;
  if (iterations_are_open) probe_many_iterations(search, !choices.scaling);
  if (encoded && !choices.receptive_field && inputs <= Covariance<T>::kMostHeld) {
    for (Index size : {inputs / 5, inputs / 2}) {
      if (size > 1) search.attempt([&](Settings& s) { s.front.receptive_field = size; });
    }
  }
  stage.advance(1);
  if (iterations_are_open) {
    search.climb(step_iterations(1), step_iterations(-1));
    search.lean(step_iterations(1), 2);
  }
  if (encoder_alpha_is_open) {
    search.attempt(scale_encoder_alpha(1.0 / 64));
    search.climb(scale_encoder_alpha(4), scale_encoder_alpha(0.25));
    search.lean(scale_encoder_alpha(0.25), 1);
  }
  stage.advance(1);
  tune_nodes(search, choices);
  const auto clocks = static_cast<Index>(problem.clocks.size());
  if (clocks > 0 && clocks < inputs)
    search.attempt_muting(problem.clocks, [&] { tune_nodes(search, choices); });
  const Tuning tuning = search.result();
  stage.finish();
  return tuning;
}

template Tuning tune(const TuningProblem<float>&, const Choices&);
template Tuning tune(const TuningProblem<double>&, const Choices&);

}  // namespace elmcore
