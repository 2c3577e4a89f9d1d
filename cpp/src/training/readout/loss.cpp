#include "training/readout/loss.hpp"

#include <algorithm>
#include <cmath>

#include "platform/monitor.hpp"
#include "training/rows/rare_classes.hpp"
#include "training/rows/scaling.hpp"

namespace elmcore {
namespace {

constexpr double kRawShare = 0.3;

// Column-major, so that work on the few classes of a row is vectorised across the rows.
using Scores = Eigen::ArrayXXd;

Scores by_class(const Matrix<double>& signed_columns) {
  checkpoint();
  if (signed_columns.cols() > 1) return signed_columns;
  Scores both(signed_columns.rows(), 2);
  both.col(0) = -signed_columns;
  both.col(1) = signed_columns;
  return both;
}

// The largest of each row is 0.
Scores gaps_of(const Matrix<double>& scores) {
  Scores gaps = by_class(scores);
  gaps.colwise() -= gaps.rowwise().maxCoeff().eval();
  return gaps;
}

// As in Platt's method, a little doubt keeps separable classes from infinite sharpness.
Scores truth_of(const Matrix<double>& targets) {
  const double doubt = 1 / static_cast<double>(targets.rows() + 1);
  const Scores signs = by_class(targets);
  return (signs + 1) / 2 * (1 - doubt) + doubt / static_cast<double>(signs.cols());
}

// Of gaps.
Scores softmax(const Scores& scores, double sharpness) {
  checkpoint();
  Scores probabilities = sharpness * scores;
  kernels().exponential(probabilities.data(), probabilities.size());
  probabilities.colwise() *= probabilities.rowwise().sum().inverse().eval();
  checkpoint();
  return probabilities;
}

// Newton's method on the cross-entropy, which is convex in the sharpness.
double sharpness_of(const Scores& scores, const Scores& truth, const Eigen::ArrayXd& shares) {
  constexpr double kLeast = 0.1, kMost = 100;
  const double wanted = ((truth * scores).rowwise().sum() * shares).sum();
  double sharpness = 3;
  for (int i = 0; i < 20; ++i) {
    const Scores weighted = softmax(scores, sharpness) * scores;
    const Eigen::ArrayXd mean = weighted.rowwise().sum();
    const double slope = (mean * shares).sum() - wanted;
    const double curvature = (((weighted * scores).rowwise().sum() - mean.square()) * shares).sum();
    if (!(curvature > 1e-20)) break;
    const double step = std::clamp(-slope / curvature, -sharpness / 2, sharpness);
    const double next = std::clamp(sharpness + step, kLeast, kMost);
    const bool settled = std::abs(next - sharpness) < 1e-3 * sharpness;
    sharpness = next;
    if (settled) break;
  }
  return sharpness;
}

double brier_score(const Scores& gaps, double sharpness, const Scores& truth,
                   const Eigen::ArrayXd& shares) {
  return ((softmax(gaps, sharpness) - truth).square().rowwise().sum() * shares).sum();
}

}  // namespace

Loss brier_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                const Vector<double>& weights) {
  const Scores gaps = gaps_of(scores), truth = truth_of(targets);
  const Eigen::ArrayXd shares = weights / weights.sum();
  return {brier_score(gaps, sharpness_of(gaps, truth, shares), truth, shares)};
}

Loss regression_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                     const Vector<double>& weights) {
  return {(scores - targets).rowwise().squaredNorm().dot(weights) / weights.sum()};
}

Loss classification_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                         const Vector<double>& weights) {
  Scores gaps = gaps_of(scores);
  const Scores truth = truth_of(targets);
  const Eigen::ArrayXd shares = weights / weights.sum();
  const double sharpness = sharpness_of(gaps, truth, shares);
  const FittedTilt rare = fit_tilt(scores, targets, weights, sharpness, false, 0);
  if (!rare.tilt.empty()) gaps = gaps_of(rare.tilt.of(scores));
  const double brier = brier_score(gaps, sharpness, truth, shares);
  // The same for the scores themselves, read as probabilities.
  const double raw = regression_loss(scores, targets, weights).value / (scores.cols() == 1 ? 2 : 4);
  return {brier + kRawShare * raw + rare.entropy};
}

Matrix<double> as_signs(const Matrix<double>& standardised, const Scaling& scaling) {
  return (standardised * reciprocal(scaling.scale).asDiagonal()).rowwise() + scaling.offset;
}

Loss labelling_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                    const Vector<double>& weights, const Scaling& scaling) {
  constexpr double kPlainSharpness = 2, kRareWeight = 3;
  const FittedTilt rare = fit_tilt(as_signs(scores, scaling), as_signs(targets, scaling), weights,
                                   kPlainSharpness, true, 0);
  return {regression_loss(scores, targets, weights).value + kRareWeight * rare.unexplained};
}

double most_likely_sharpness(const Matrix<double>& scores, const Matrix<double>& targets,
                             const Vector<double>& weights) {
  return sharpness_of(gaps_of(scores), truth_of(targets), weights / weights.sum());
}

}  // namespace elmcore
