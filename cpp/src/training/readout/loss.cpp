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
  Eigen::ArrayXd total = probabilities.col(0);
  for (Index k = 1; k < scores.cols(); ++k) total += probabilities.col(k);
  probabilities.colwise() *= total.inverse().eval();
  return probabilities;
}

// The mean and the variance of a row's gaps under that softmax, each summed with its row's share.
std::pair<double, double> moments_of_gaps(const Scores& gaps, double sharpness,
                                          const Eigen::ArrayXd& shares) {
  checkpoint();
  Eigen::ArrayXd total = Eigen::ArrayXd::Zero(gaps.rows()), first = total, second = total, odds;
  for (Index k = 0; k < gaps.cols(); ++k) {
    odds = sharpness * gaps.col(k);
    kernels().exponential(odds.data(), odds.size());
    total += odds;
    first += odds *= gaps.col(k);
    second += odds * gaps.col(k);
  }
  first /= total;
  return {(first * shares).sum(), ((second / total - first.square()) * shares).sum()};
}

// Newton's method on the cross-entropy, which is convex in the sharpness.
double sharpness_of(const Scores& scores, const Scores& truth, const Eigen::ArrayXd& shares,
                    double sharpness = 3) {
  constexpr double kLeast = 0.1, kMost = 100;
  const double wanted = ((truth * scores).rowwise().sum() * shares).sum();
  for (int i = 0; i < 20; ++i) {
    const auto [mean, curvature] = moments_of_gaps(scores, sharpness, shares);
    const double slope = mean - wanted;
    if (!(curvature > 1e-20)) break;
    const double step = std::clamp(-slope / curvature, -sharpness / 2, sharpness);
    const double next = std::clamp(sharpness + step, kLeast, kMost);
    const bool settled = std::abs(next - sharpness) < 1e-3 * sharpness;
    sharpness = next;
    if (settled) break;
  }
  return sharpness;
}

Loss sum_of(Vector<double> of_rows) { return {of_rows.sum(), std::move(of_rows)}; }

Vector<double> brier_scores(const Scores& gaps, double sharpness, const Scores& truth,
                            const Eigen::ArrayXd& shares) {
  return (softmax(gaps, sharpness) - truth).square().rowwise().sum() * shares;
}

}  // namespace

void keep_common_judges(HeldOut& a, HeldOut& b) {
  const Index count = std::min(a.scores.rows(), b.scores.rows());
  for (HeldOut* held : {&a, &b}) {
    *held = {held->scores.topRows(count), held->targets.topRows(count), held->weights.head(count),
             held->leverages.head(count)};
  }
  // Where few judge, their weights have been raised to make up for the others.
  const bool fewer = (a.weights.array() > 0).count() < (b.weights.array() > 0).count();
  const Vector<double> common =
      (a.weights.array() > 0 && b.weights.array() > 0).select(fewer ? a.weights : b.weights, 0.0);
  if (common.sum() > 0) a.weights = common;
  b.weights = a.weights;
}

bool is_surely_less(const Loss& a, const Loss& b, const Vector<double>& weights, double errors) {
  const Vector<double> gains = b.of_rows - a.of_rows;
  return gains.sum() > errors * (gains - gains.sum() / weights.sum() * weights).norm();
}

Loss brier_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                const Vector<double>& weights) {
  const Scores gaps = gaps_of(scores), truth = truth_of(targets);
  const Eigen::ArrayXd shares = weights / weights.sum();
  return sum_of(brier_scores(gaps, sharpness_of(gaps, truth, shares, 1), truth, shares));
}

Loss regression_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                     const Vector<double>& weights) {
  return sum_of((scores - targets).rowwise().squaredNorm().cwiseProduct(weights) / weights.sum());
}

Loss classification_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                         const Vector<double>& weights) {
  Scores gaps = gaps_of(scores);
  const Scores truth = truth_of(targets);
  const Eigen::ArrayXd shares = weights / weights.sum();
  const double sharpness = sharpness_of(gaps, truth, shares);
  const FittedPlattScaling rare = fit_platt_scaling(scores, targets, weights, sharpness, false, 0);
  if (!rare.platt.empty()) gaps = gaps_of(rare.platt.of(scores));
  const Vector<double> brier = brier_scores(gaps, sharpness, truth, shares);
  // The same for the scores themselves, read as probabilities.
  const Vector<double> raw =
      regression_loss(scores, targets, weights).of_rows / (scores.cols() == 1 ? 2 : 4);
  Loss loss = sum_of(brier + kRawShare * raw);
  loss.value += rare.entropy;
  return loss;
}

Matrix<double> as_signs(const Matrix<double>& standardised, const Scaling& scaling) {
  return (standardised * reciprocal(scaling.scale).asDiagonal()).rowwise() + scaling.offset;
}

Loss labelling_loss(const Matrix<double>& scores, const Matrix<double>& targets,
                    const Vector<double>& weights, const Scaling& scaling) {
  constexpr double kPlainSharpness = 2, kRareWeight = 3;
  const FittedPlattScaling rare = fit_platt_scaling(
      as_signs(scores, scaling), as_signs(targets, scaling), weights, kPlainSharpness, true, 0);
  Loss loss = regression_loss(scores, targets, weights);
  loss.value += kRareWeight * rare.unexplained;
  return loss;
}

Loss Criterion::operator()(const HeldOut& held) const {
  if (signs) return labelling_loss(held.scores, held.targets, held.weights, *signs);
  return (classify ? classification_loss : regression_loss)(held.scores, held.targets,
                                                            held.weights);
}

double most_likely_sharpness(const Matrix<double>& scores, const Matrix<double>& targets,
                             const Vector<double>& weights) {
  return sharpness_of(gaps_of(scores), truth_of(targets), weights / weights.sum());
}

double likelihood_gain(const HeldOut& held, double sharpness) {
  const Scores truth = truth_of(held.targets);
  Scores logarithms =
      (softmax(gaps_of(held.scores), sharpness) * static_cast<double>(truth.cols())).max(1e-300);
  kernels().logarithm(logarithms.data(), logarithms.size());
  return (truth * logarithms).rowwise().sum().matrix().dot(held.weights) / held.weights.sum();
}

}  // namespace elmcore
