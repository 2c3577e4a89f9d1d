#include "training/readout/calibration.hpp"

#include <algorithm>
#include <utility>

namespace elmcore {
namespace {

// In log likelihood. Two parameters gain this much by chance once in twenty times.
constexpr double kLeastPlattGain = 3;
// A model may leave the targets' range by this share of it, times their deviation over its error.
constexpr double kReachPerPrecision = 0.07, kMostReach = 1e6;

// Each label of each row is one choice between two classes.
void calibrate_signs(const HeldOut& held, const Scaling& scaling, Calibration& found) {
  const auto in_one_column = [](Matrix<double> values) {
    values.resize(values.size(), 1);
    return values;
  };
  const Matrix<double> scores = as_signs(held.scores, scaling),
                       targets = as_signs(held.targets, scaling);
  found.sharpness = most_likely_sharpness(in_one_column(scores), in_one_column(targets),
                                          in_one_column(held.weights.replicate(1, scores.cols())));
  found.platt =
      fit_platt_scaling(scores, targets, held.weights, found.sharpness, true, kLeastPlattGain)
          .platt;
  if (found.platt.empty()) return;
  // The readout's outputs are standardised.
  found.platt.lines.row(PlattScaling::kShift) =
      (found.platt.of(scaling.offset) - scaling.offset).cwiseProduct(scaling.scale);
}

}  // namespace

template <class T>
Calibration calibrate(const HeldOut& held, const ScaledTargets<T>& targets) {
  const auto mean = [](const Vector<double>& weights, const auto& values) -> RowVector<double> {
    return (weights.asDiagonal() * values).colwise().sum();
  };
  const Vector<double> shares = held.weights / held.weights.sum();
  const Matrix<double> squares = (held.scores - held.targets).cwiseAbs2();
  const RowVector<double> error = mean(shares, squares), centre = mean(shares, held.targets);
  const RowVector<double> variance = mean(shares, (held.targets.rowwise() - centre).cwiseAbs2());
  Calibration found;
  found.explained = variance.sum() > 1e-20 ? 1 - error.sum() / variance.sum() : 0;
  if (targets.classify()) {
    found.sharpness = most_likely_sharpness(held.scores, held.targets, held.weights);
    found.platt = fit_platt_scaling(held.scores, held.targets, held.weights, found.sharpness, false,
                                    kLeastPlattGain)
                      .platt;
  } else if (targets.signs()) {
    calibrate_signs(held, targets.scaling(), found);
  } else {
    found.noise = mean(shares.array() / (1 + held.leverages.array()), squares)
                      .cwiseSqrt()
                      .cwiseProduct(reciprocal(targets.scaling().scale));
    // One wild row among the held-out ones must not make it less than for a model without skill.
    const auto precision = ((variance.array() + 1e-300) / error.array()).sqrt().max(1);
    found.reach = (kReachPerPrecision * precision).min(kMostReach);
  }
  return found;
}

template <class T>
Vector<double> sketched_leverages(const Chain<T>& chain, const Table& x) {
  Vector<double> found(x.rows);
  for_row_blocks(ChainSource<T>(chain, x), [&](Index row, View<T> block) {
    found.segment(row, block.rows()) = block.template cast<double>().rowwise().squaredNorm();
  });
  return found;
}

template Calibration calibrate(const HeldOut&, const ScaledTargets<float>&);
template Calibration calibrate(const HeldOut&, const ScaledTargets<double>&);
template Vector<double> sketched_leverages(const Chain<float>&, const Table&);
template Vector<double> sketched_leverages(const Chain<double>&, const Table&);

}  // namespace elmcore
