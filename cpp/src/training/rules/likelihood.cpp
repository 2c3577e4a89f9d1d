#include "training/rules/likelihood.hpp"

namespace elmcore {

Likelihood::Slopes Likelihood::at(const Lines& scores, const Lines& truths,
                                  const Line& weights) const {
  constexpr float kFarthest = 30;  // keeps clear of subnormal numbers
  const Index count = scores.rows();
  Slopes found{scores, weights, 0};
  Lines& expected = found.residuals;
  Line losses = Line::Zero(weights.size());
  if (!classify) {
    for (Index k = 0; k < count; ++k) losses += (scores.row(k) - truths.row(k)).square() / 2;
  } else {
    // With one line, the other class has the score 0.
    Line best = count == 1 ? Line(scores.row(0).max(0.f)) : Line(scores.row(0));
    for (Index k = 1; k < count; ++k) best = best.max(scores.row(k));
    Line total = Line::Zero(best.size()), doubt = total;
    if (count == 1) total = (-best).max(-kFarthest).exp();
    for (Index k = 0; k < count; ++k) {
      expected.row(k) = (scores.row(k) - best).max(-kFarthest).exp();
      total += expected.row(k);
      losses -= truths.row(k) * scores.row(k);
    }
    losses += best + total.log();
    for (Index k = 0; k < count; ++k) {
      expected.row(k) /= total;
      doubt += expected.row(k) * (1 - expected.row(k));
    }
    // A row's doubt is mostly between two classes.
    found.curvatures *= (count == 1 ? doubt : Line(doubt / 2)) + 1e-6f;
  }
  for (Index k = 0; k < count; ++k) expected.row(k) = (truths.row(k) - expected.row(k)) * weights;
  found.loss = (losses * weights).cast<double>().sum();
  return found;
}

Vector<float> Likelihood::prior(const Lines& truths, const Line& weights) const {
  Vector<float> scores(truths.rows());
  for (Index k = 0; k < scores.size(); ++k) {
    const float sum = (truths.row(k) * weights).sum(), total = weights.sum();
    const float others = scores.size() == 1 ? std::max(total - sum, 0.f) : total;
    scores[k] = classify ? std::log((sum + 0.01f) / (others + 0.01f)) : sum / total;
  }
  return scores;
}

}  // namespace elmcore
