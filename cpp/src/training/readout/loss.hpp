// How good held-out scores are.
#pragma once

#include <limits>

#include "model/blocks.hpp"

namespace elmcore {

struct Loss {
  double value = std::numeric_limits<double>::infinity();
  Vector<double> of_rows = {};  // each row's share of it, but for what rare classes add

  // By a margin, so that rounding does not decide between equals.
  bool beats(const Loss& other) const { return value < other.value * (1 - 1e-3) - 1e-12; }
};

// What a model predicts for a sample of its training rows when it is fitted without each in turn.
struct HeldOut {
  Matrix<double> scores, targets;
  Vector<double> weights;
  Vector<double> leverages;  // the variance of each score, in units of the targets' noise

  // Takes out an optimism; see ChoiceByOthers.
  void sober(double optimism) { scores += (optimism - 1) * (scores - targets); }
};

// The places that both have, each with its weight if it judges both.
void keep_common_judges(HeldOut& a, HeldOut& b);

// Whether the first is lower by so many standard errors. They are of the same rows, with these
// weights.
bool is_surely_less(const Loss& a, const Loss& b, const Vector<double>& weights, double errors = 2);

// The share by which a held-out loss may rise, if the model then holds beyond its rows.
inline constexpr double kCostOfTrend = 0.02;

// The weighted mean squared error.
Loss regression_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                     const Vector<double>& weights);

// Mostly the Brier score of the most likely softmax, which follows accuracy more closely than the
// squared error of the scores does. A share of that error keeps the scores from being shrunk to
// nothing, to which a softmax is blind. Targets are those of ScaledTargets, or means of them; a
// single column s stands for the scores (−s, s).
// Rare classes, which would hardly count, get their Platt scaling first and add their
// cross-entropy.
Loss classification_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                         const Vector<double>& weights);

// That Brier score alone, for scores that are about log odds.
Loss brier_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                const Vector<double>& weights);

// For several labels a row, whose ±1 were standardised by `scaling`: the squared error, and more
// for each rare label, by its cross-entropy over that of its share alone.
Loss labelling_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                    const Vector<double>& weights, const Scaling& scaling);
// The one of those three that suits the targets.
struct Criterion {
  bool classify;
  const Scaling* signs;  // of the targets, if a row has several labels

  Loss operator()(const HeldOut& held) const;
};

// Such columns in their own units.
Matrix<double> as_signs(const Matrix<double>& standardised, const Scaling& scaling);

// The s for which softmax(s · scores) makes these targets most likely.
double most_likely_sharpness(const Matrix<double>& scores, const Matrix<double>& targets,
                             const Vector<double>& weights);

// What that softmax gains over even odds, in log likelihood for each row.
double likelihood_gain(const HeldOut& held, double sharpness);

}  // namespace elmcore
