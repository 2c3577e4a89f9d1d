#pragma once

#include <optional>

#include "solvers/leave_one_out.hpp"
#include "training/readout/loss.hpp"
#include "training/tuning/tuning.hpp"

namespace elmcore::detail {

struct Trial {
  Settings settings;
  Loss loss;
  int alpha_step = -3;                 // where the next search for alpha starts
  std::optional<HeldOut> of_subjects;  // see Tuning

  double alpha() const { return settings.alpha; }
  bool beats(const Trial& other) const { return loss.beats(other.loss); }
};

// A small copy of the problem, on which settings are tried. A small problem is its own pilot.
template <class T>
class Pilot {
 public:
  Pilot(const TuningProblem<T>& problem, const Choices& choices);

  // Fills in the loss and, unless it was given, the best alpha for the full problem.
  Trial run(const Trial& trial);

  // The pilot's share of the rows and nodes or, if that is more, of the evidence.
  double shrink() const;

 private:
  Matrix<T> hidden(const Settings& settings);
  Trial with_alpha_step(Trial trial, const LeaveOneOut<T>& solver, int step) const;

  const TuningProblem<T>& problem_;
  const std::optional<double> alpha_;
  const double least_alpha_, shrink_;
  const Index nodes_;
  const Sample<T> sample_;
  const double evidence_;         // see RowSampler
  const Vector<double> typical_;  // the weights for which its features are scaled
  FrontBuilder<T> builder_;
  std::optional<FrontSettings> front_settings_;
  Front<T> front_;
  Matrix<T> projections_;  // of the sample on the front's directions
};

}  // namespace elmcore::detail
