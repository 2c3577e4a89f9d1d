// A search along one setting at a time.
#include "elmcore/training/tuning.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <vector>

#include "elmcore/kernels/monitor.hpp"
#include "pilot.hpp"

namespace elmcore {
namespace {

using detail::Pilot;
using detail::Trial;

constexpr double kLeastGain = 1.0 / 20, kMostGain = 100;
constexpr std::array<Index, 7> kIterationLadder{4, 6, 8, 12, 20, 50, 150};
// With fewer columns, standardising a row throws away too much of it.
constexpr Index kLeastColumnsPerSample = 16;

template <class T>
class Search {
 public:
  Search(const TuningProblem<T>& problem, const Choices& choices, const Settings& start)
      : pilot_(problem, choices.alpha) {
    best_.settings = start;
    best_ = pilot_.run(best_);
    tried_.push_back(start);
  }

  const Settings& best() const { return best_.settings; }

  // Tries the best settings with one change, and keeps it if it is better.
  template <class Change>
  bool attempt(const Change& change) {
    Trial trial = best_;
    change(trial.settings);
    const auto same = [&](const Settings& other) {
      return other.front == trial.settings.front &&
             std::abs(other.gain / trial.settings.gain - 1) < 1e-6;
    };
    if (std::any_of(tried_.begin(), tried_.end(), same)) return false;
    tried_.push_back(trial.settings);
    trial = pilot_.run(trial);
    if (!trial.beats(best_)) return false;
    best_ = trial;
    return true;
  }

  void climb_gain(double ratio) {
    for (double factor : {ratio, 1 / ratio}) {
      while (attempt([&](Settings& s) {
        if (s.gain * factor > kLeastGain && s.gain * factor < kMostGain) s.gain *= factor;
      })) {
      }
    }
  }

  void climb_iterations() {
    for (std::ptrdiff_t direction : {1, -1}) {
      while (attempt([&](Settings& s) {
        const auto& ladder = kIterationLadder;
        const auto rung =
            std::find(ladder.begin(), ladder.end(), s.front.encoder_iterations) - ladder.begin();
        s.front.encoder_iterations =
            ladder[std::clamp<std::ptrdiff_t>(rung + direction, 0, ladder.size() - 1)];
      })) {
      }
    }
  }

 private:
  Pilot<T> pilot_;
  Trial best_;
  std::vector<Settings> tried_;
};

}  // namespace

template <class T>
Settings tune(const TuningProblem<T>& problem, const Choices& choices) {
  const bool encoded = !problem.architecture.encoder_maps.empty();
  const Index inputs = problem.rows.x.cols;
  Settings start;
  start.front = {choices.scaling.value_or(ScalingKind::kStandard),
                 choices.encoder_iterations.value_or(8), choices.receptive_field.value_or(0)};
  start.gain = choices.gain.value_or(1);
  start.alpha = choices.alpha.value_or(1);
  const bool all_given = choices.scaling && choices.gain && choices.alpha &&
                         (!encoded || (choices.encoder_iterations && choices.receptive_field));
  if ((all_given && !problem.classify) || problem.sampler.population() < 2) return start;

  Stage stage("tuning", 4);
  Search<T> search(problem, choices, start);
  if (!choices.scaling) {
    search.attempt([](Settings& s) { s.front.scaling = ScalingKind::kRange; });
    if (inputs >= kLeastColumnsPerSample) {
      search.attempt([](Settings& s) { s.front.scaling = ScalingKind::kSample; });
    }
  }
  stage.advance(1);
  if (encoded && !choices.encoder_iterations) {
    // The loss can be flat until the encoders reach the one direction that matters.
    search.attempt([](Settings& s) { s.front.encoder_iterations = 50; });
    search.climb_iterations();
  }
  stage.advance(1);
  if (encoded && !choices.receptive_field && inputs <= Covariance<T>::kMostHeld) {
    for (Index size : {inputs / 10, inputs / 3}) {
      if (size > 1) search.attempt([&](Settings& s) { s.front.receptive_field = size; });
    }
  }
  stage.advance(1);
  if (!choices.gain) {
    // Likewise until the nodes are sharp enough to follow the target at all.
    for (double gain : {0.25, 4.0, 16.0}) search.attempt([&](Settings& s) { s.gain = gain; });
    search.climb_gain(2);
    search.climb_gain(std::sqrt(2.0));
  }
  stage.finish();
  return search.best();
}

template Settings tune(const TuningProblem<float>&, const Choices&);
template Settings tune(const TuningProblem<double>&, const Choices&);

}  // namespace elmcore
