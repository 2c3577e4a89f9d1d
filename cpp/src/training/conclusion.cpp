#include "training/conclusion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/pager.hpp"

namespace elmcore {
namespace {

constexpr double kReachOfTrend = 2;  // in ranges of the targets
// Even where others choose for a row, their scores have learned from it. On few rows, that hides as
// much of the error as this many more free parameters would.
constexpr double kTunedSettings = 4;
constexpr double kGainOfTuning = 2.5;  // likewise: the log likelihood that it gains on noise

// The least that a target can be, from a sample of it and the least of all rows: a value at which
// it piles up, or else 0. A trend may pass either, unless its noise has stopped short of 0.
double floor_of(const Eigen::ArrayXd& sample, double low, double noise, bool has_trend) {
  constexpr Index kLeastPile = 4, kRowsForEachInPile = 50, kRowsForSign = 30;
  const double least = sample.minCoeff();
  const Index pile = std::abs(least - low) <= 1e-12 * std::abs(low) ? (sample == least).count() : 0;
  if (pile >= std::max(kLeastPile, sample.size() / kRowsForEachInPile) && (!has_trend || low == 0))
    return std::min(least, low);
  const bool keeps_sign = has_trend ? sample.size() >= kRowsForSign && low < 2 * noise
                                    : sample.size() >= kRowsForSign || low == 0;
  return low >= 0 && keeps_sign ? 0 : -Envelope::kMost;
}

// The rows of a subject may share a value, so it counts once.
Matrix<double> limits_of(const Matrix<double>& sample, const RowGroups& subjects,
                         const Extent& extent, const RowVector<double>& noise, bool has_trend) {
  const auto lows = [&](const Eigen::ArrayXd& values) -> Eigen::ArrayXd {
    if (subjects.empty()) return values;
    return Eigen::ArrayXd::NullaryExpr(static_cast<Index>(subjects.size()),
                                       [&](Index i) { return values(subjects[i]).minCoeff(); });
  };
  Matrix<double> limits(2, sample.cols());
  for (Index v = 0; v < sample.cols(); ++v) {
    limits(0, v) = floor_of(lows(sample.col(v)), extent.low[v], noise[v], has_trend);
    limits(1, v) = 0 - floor_of(lows(-sample.col(v)), -extent.high[v], noise[v], has_trend);
  }
  return limits;
}

}  // namespace

template <class T>
void Conclusion<T>::finish(Trained<T>& model, Readout<T> readout, const RowVector<double>& shares,
                           bool stream) const {
  // Other nodes are chosen in order to extrapolate.
  const bool bounded = tuned && model.chain.last_nodes().bounded();
  if (stream) {
    const Index added = path.join_for_stream(model.chain, shares.maxCoeff(), alpha);
    if (added > 0) readout = fit_readout(model.chain, rows, sampler, alpha);
    model.linear_nodes += added;
  } else if (const Index added = path.join(model.chain, readout, shares)) {
    model.linear_nodes += added;
    ReadoutOptions again;
    again.resumable = !std::exchange(readout.warm_start, {}).empty();  // which frees it first
    if (again.resumable)
      readout.warm_start = fit_readout(model.chain, rows, sampler, alpha, again).warm_start;
  }
  HeldOut& held = readout.held_out;
  const RowGroups subjects = judges_by_subject(sampler, held.weights);
  const Matrix<double> errors = held.scores - held.targets;
  const double evidence = static_cast<double>(sampler.population()) *
                          independent_judges(errors, held.weights, subjects) /
                          independent_judges(errors, held.weights, {});
  if (tuned && !targets.classify() && !targets.signs()) held.sober(1 + kTunedSettings / evidence);
  Calibration& calibration = model.calibration = calibrate(held, targets);
  if (tuned && targets.classify() && calibration.platt.empty()) {
    const double gain = evidence * likelihood_gain(held, calibration.sharpness);
    const double by_chance = kGainOfTuning / std::max(gain, kGainOfTuning);
    calibration.sharpness *= std::max(1 - by_chance * by_chance, 0.1);
  }
  model.spread = std::move(readout.spread);
  model.warm_start = std::move(readout.warm_start);
  model.warm_start.weight_divisor = weight_divisor;
  model.warm_start.platt = calibration.platt;
  model.chain.add(calibration.platt.into(std::move(readout.layer)));
  Units units = targets.units();
  if (calibration.noise.size() == 0) return model.chain.add_units(std::move(units));

  const bool tamed = given.measured.rows > 0;
  const Table& values = tamed ? given.measured : given.values;
  const RowGroups copies = sampler.groups(held.scores.rows());
  std::vector<Index> firsts;
  for (const std::vector<Index>& each : copies) firsts.push_back(each.front());
  const Matrix<double> sample = pick_rows(values, firsts);
  if (bounded) {
    const Extent& extent = targets.extent();
    units.envelope = {
        extent.low, extent.high, calibration.reach.array() + (path.has_trend() ? kReachOfTrend : 0),
        limits_of(sample, subjects, tamed ? column_extent(values, rows.weights, "y") : extent,
                  calibration.noise, path.has_trend())};
  }
  // The mean target of merged copies is less noisy than a new one will be.
  const auto merged = [](const std::vector<Index>& each) { return each.size() > 1; };
  if (tamed || std::any_of(copies.begin(), copies.end(), merged)) {
    const Scaling& scaling = targets.scaling();
    held.targets = ((sample.rowwise() - scaling.offset) * scaling.scale.asDiagonal())
                       .cwiseMax(-1e100)
                       .cwiseMin(1e100);
  }
  if (tamed) calibration.noise = calibrate(held, targets).noise;
  const Layer<T>& last = model.chain.layer(-1);
  if (held_nodes.size() == 0) {
    calibration.intervals =
        fit_intervals(model.chain.without_last_layer(), last, copy_rows(rows.x, firsts).rows, held,
                      units.scale, subjects);
  } else {
    Matrix<T> nodes = held_nodes;
    nodes.conservativeResizeLike(Matrix<T>::Zero(held.scores.rows(), last.inputs()));
    calibration.intervals = fit_intervals(Chain<T>(Scaling::none(last.inputs())), last,
                                          Table::of(nodes), held, units.scale, subjects);
  }
  model.chain.add_units(std::move(units));
}

template struct Conclusion<float>;
template struct Conclusion<double>;

}  // namespace elmcore
