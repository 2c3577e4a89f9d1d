#pragma once

#include <optional>

#include "solvers/leave_one_out.hpp"
#include "training/readout/loss.hpp"
#include "training/rows/judges.hpp"
#include "training/tuning/tuning.hpp"

namespace elmcore::detail {

struct Trial {
  Settings settings;
  Loss loss;
  int alpha_step = -3;  // where the next search for alpha starts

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

  // The same for ScalingKind::kRelevance, with a model for each fold of the problem's `by_fold`.
  Trial run_by_fold(const Trial& trial);

  // Of choosing among all that `run` has tried; and of the relevance by all folds, at the alpha of
  // the last `run_by_fold`, which had these settings.
  double optimism() const;
  double optimism_of_relevance(const Settings& settings);

  // The pilot's share of the rows and nodes or, if that is more, of the evidence.
  double shrink() const;

  const Vector<double>& validation_weights() const { return validation_weights_; }

 private:
  Matrix<T> hidden(const Settings& settings);
  LeaveOneOut<T> solver_for(Matrix<T> hidden) const;
  LeaveOneOut<T> solver_for(const Settings& settings);
  double set_alpha(Trial& trial, const LeaveOneOut<T>& solver, int step) const;
  template <class LossAt>
  Trial searched(const Trial& trial, const LeaveOneOut<T>& solver, const LossAt& loss_at) const;

  const TuningProblem<T>& problem_;
  const std::optional<double> alpha_;
  const double least_alpha_, shrink_;
  const Index nodes_;
  const Sample<T> sample_;
  const std::optional<Table> on_device_;  // its rows
  const double evidence_;                 // see RowSampler
  const Vector<double> typical_;          // the weights for which its features are scaled
  const Vector<double> validation_weights_;
  ChoiceByOthers choice_;
  struct Honest {
    Loss loss;
    double alpha = 0;
    Matrix<double> errors;
  } honest_;  // the best of the last run_by_fold
  FrontBuilder<T> builder_;
  std::optional<FrontSettings> front_settings_;
  Front<T> front_;
  Matrix<T> projections_;  // of the sample on the front's directions
};

}  // namespace elmcore::detail
