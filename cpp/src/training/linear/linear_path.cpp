#include "training/linear/linear_path.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "linalg/product.hpp"
#include "platform/monitor.hpp"

namespace elmcore {
namespace {

constexpr Index kLeastLinearRows = 4;

// Unless rows are many, a penalty does best on columns in their own units, if those are alike.
std::vector<Scaling> scalings_to_try(const ColumnStatistics& statistics, Index rows) {
  const auto deviations = statistics.deviation().array();
  const double most = deviations.maxCoeff();
  std::vector<Scaling> found{statistics.scaling(ScalingKind::kStandard)};
  if (rows < 20 * deviations.size() && (deviations > 0 && 1.5 * deviations < most).any())
    found.push_back(statistics.scaling(ScalingKind::kCommon));
  return found;
}

// The inputs that get nodes in a stream. Beyond some, an update would take far too long, so those
// that matter most to the fit are taken.
std::vector<Index> inputs_for_stream(const Vector<double>& importance) {
  const Index most = std::min<Index>(2048, (Index{1} << 26) / importance.size() + 1);
  std::vector<Index> inputs(importance.size());
  std::iota(inputs.begin(), inputs.end(), 0);
  std::stable_sort(inputs.begin(), inputs.end(),
                   [&](Index a, Index b) { return importance[a] > importance[b]; });
  inputs.resize(std::min(importance.size(), most));
  std::sort(inputs.begin(), inputs.end());
  return inputs;
}

// Nodes with these weights on input that has the scaling `from`, for input that has `to`.
Layer<double> nodes_along(Matrix<double> weights, const Scaling& from, const Scaling& to) {
  const RowVector<double> bias =
      product<double>((to.offset - from.offset).cwiseProduct(from.scale).eval(), weights);
  const RowVector<double> ratios =
      (to.scale.array() > 0).select(from.scale.cwiseQuotient(to.scale), 0.0);
  weights.array().colwise() *= ratios.transpose().array();
  return {std::move(weights), bias};
}

template <class T>
void insert_rows(Matrix<T>& matrix, Index place, const Matrix<double>& rows) {
  Matrix<T> longer(matrix.rows() + rows.rows(), matrix.cols());
  longer.topRows(place) = matrix.topRows(place);
  longer.middleRows(place, rows.rows()) = rows.cast<T>();
  longer.bottomRows(matrix.rows() - place) = matrix.bottomRows(matrix.rows() - place);
  matrix = std::move(longer);
}

}  // namespace

template <class T>
LinearPath<T>::LinearPath(const Rows<T>& rows, const ScaledTargets<T>& targets,
                          const RowSampler& sampler, const TypicalRows& typical, bool per_sample,
                          Solver solver)
    : rows_(rows), criterion_{targets.classify(), targets.signs() ? &targets.scaling() : nullptr} {
  if (sampler.population() < kLeastLinearRows) return;
  Stage stage("linear path", 1);
  // More than a few spikes will come again, and must show what a line does to them.
  const auto spikes = static_cast<Index>(typical.spikes.size());
  const bool lone = spikes <= 1 + sampler.population() / 1000;
  const Rows<T> calm{rows.x, targets, lone ? typical.calm() : rows.weights};
  const ColumnStatistics& statistics = typical.statistics;
  fit_ = fit_linear(calm, sampler,
                    per_sample ? std::vector{statistics.scaling(ScalingKind::kSample)}
                               : scalings_to_try(statistics, sampler.population()),
                    criterion_, solver);
  stage.finish();
  if (!fit_) return;
  deviations_ = statistics.deviation().cwiseProduct(fit_->scaling.scale);
  Vector<double>& weights = fit_->held_out.weights;
  weights = (weights.array() > 1e-20 * weights.maxCoeff()).select(weights, 0.0);
  if (targets.classify() || targets.signs() || !lone) return;
  trend_ = find_trend(*fit_, sampler.draw(rows, weights.size()).x, statistics);
  if (!trend_) return;
  Chain<double> line(fit_->scaling);
  line.add(trend_->layer);
  rest_.emplace(Rows<T>{rows.x, detrended_.emplace(targets, rows.x, std::move(line), trend_->rest),
                        calm.weights});
}

template <class T>
void LinearPath<T>::keep_trend_if_harmless(const HeldOut& of_rest, const HeldOut& without) {
  const Matrix<double> errors = (of_rest.scores - of_rest.targets) * trend_->rest.asDiagonal();
  Loss with = regression_loss(errors, 0 * errors, of_rest.weights);
  with.of_rows /= 1 + kCostOfTrend;
  if (!is_surely_less(criterion_(without), with, without.weights)) return;
  rest_.reset();
  detrended_.reset();
  trend_.reset();
}

template <class T>
void LinearPath<T>::restore(Readout<T>& readout) const {
  if (!trend_) return;
  readout.layer.weights *= trend_->rest.cast<T>().asDiagonal();
  readout.layer.bias.array() *= trend_->rest.cast<T>().array();
  HeldOut &held = readout.held_out, linear = fit_->held_out;
  keep_common_judges(held, linear);
  held.scores =
      held.scores * trend_->rest.asDiagonal() + trend_->held_out.topRows(held.scores.rows());
  held.targets = std::move(linear.targets);
}

template <class T>
void LinearPath<T>::restore(GrownRules& rules) const {
  if (!trend_) return;
  rules.readout.weights *= trend_->rest.asDiagonal();
  rules.readout.bias.array() *= trend_->rest.array();
  const Index count = std::min(rules.held_out.rows(), trend_->held_out.rows());
  rules.held_out =
      (rules.held_out.topRows(count) * trend_->rest.asDiagonal() + trend_->held_out.topRows(count))
          .eval();
}

template <class T>
double LinearPath<T>::share_beside(const HeldOut& held) const {
  if (!fit_) return 0;
  HeldOut own = held, linear = fit_->held_out;
  keep_common_judges(own, linear);
  const Matrix<double> from = own.scores, change = linear.scores - from;
  const Loss alone = criterion_(own);
  constexpr int kSteps = 10;
  Loss least = alone, loss;
  double best = 0;
  for (int step = 1; step <= kSteps; ++step) {
    const double share = static_cast<double>(step) / kSteps;
    own.scores = from + share * change;
    loss = criterion_(own);
    if (!loss.beats(least)) continue;
    least = loss;
    best = share;
  }
  // The last loss is the linear fit's own. Where that loses, a gain must be more than chance.
  return loss.beats(alone) || is_surely_less(least, alone, own.weights) ? best : 0;
}

template <class T>
void LinearPath<T>::make_room(double share, Readout<T>& readout) const {
  if (share == 0) return;
  readout.layer.weights *= static_cast<T>(1 - share);
  readout.layer.bias *= static_cast<T>(1 - share);
  HeldOut &held = readout.held_out, linear = fit_->held_out;
  keep_common_judges(held, linear);
  held.scores += share * (linear.scores - held.scores);
}

template <class T>
Index LinearPath<T>::join(Chain<T>& features, Readout<T>& readout,
                          const RowVector<double>& shares) const {
  if (!trend_ && shares.isZero(0)) return 0;
  Layer<double> sum{fit_->layer.weights * shares.asDiagonal(),
                    fit_->layer.bias.cwiseProduct(shares)};
  if (trend_) {
    const RowVector<double> left = 1 - shares.array();
    sum.weights += trend_->layer.weights * left.asDiagonal();
    sum.bias += trend_->layer.bias.cwiseProduct(left);
  }
  // Long weights belong in the readout, by which the precision of a model is chosen.
  const RowVector<double> lengths = sum.weights.colwise().norm();
  const Index place = features.last_nodes().outputs(), count = lengths.size();
  add_linear_nodes(features, nodes_along(sum.weights * reciprocal(lengths).asDiagonal(),
                                         fit_->scaling, features.scaling()));
  insert_rows(readout.layer.weights, place, lengths.asDiagonal());
  readout.layer.bias += sum.bias.cast<T>();
  if (readout.spread.bias.size() > 0)
    insert_rows(readout.spread.weights, place,
                Matrix<double>::Zero(count, readout.spread.outputs()));
  return count;
}

template <class T>
Index LinearPath<T>::join_for_stream(Chain<T>& features, double share, double alpha) const {
  if (!trend_ && share == 0) return 0;
  // At this size, the readout's penalty acts on them as the fit's own did, within its share.
  const double size = std::clamp((trend_ ? 1 : share) * std::sqrt(alpha / fit_->alpha), 1e-4, 1e7);
  const std::vector<Index> inputs =
      inputs_for_stream(fit_->layer.weights.rowwise().norm().cwiseProduct(deviations_.transpose()));
  const auto count = static_cast<Index>(inputs.size());
  Matrix<double> directions = allocate<double>(deviations_.size(), count, "the linear path");
  directions.setZero();
  for (Index i = 0; i < count; ++i) directions(inputs[i], i) = size;
  add_linear_nodes(features, nodes_along(std::move(directions), fit_->scaling, features.scaling()));
  return count;
}

template <class T>
void add_linear_nodes(Chain<T>& features, const Layer<double>& linear) {
  const Index count = linear.outputs();
  bool is_first = true;
  for (const std::size_t place : features.layer_places()) {
    auto* both = std::get_if<RuleLayer<T>>(&features.steps[place]);
    Layer<T>& layer = both ? both->dense : std::get<Layer<T>>(features.steps[place]);
    const Index inputs = layer.inputs(), nodes = layer.outputs();
    layer.weights.conservativeResizeLike(
        Matrix<T>::Zero(inputs + (is_first ? 0 : count), nodes + count));
    layer.bias.conservativeResizeLike(RowVector<T>::Zero(nodes + count));
    if (std::exchange(is_first, false)) {
      layer.weights.rightCols(count) = linear.weights.cast<T>();
      layer.bias.tail(count) = linear.bias.cast<T>();
    } else {
      layer.weights.bottomRightCorner(count, count).setIdentity();
    }
    if (layer.radial.size() > 0)
      layer.radial.conservativeResizeLike(RowVector<T>::Zero(nodes + count));
    if (layer.activation != Activation::kIdentity)
      layer.mixed.assign(nodes, std::exchange(layer.activation, Activation::kIdentity));
    if (!layer.mixed.empty()) layer.mixed.resize(nodes + count, Activation::kIdentity);
  }
}

template class LinearPath<float>;
template class LinearPath<double>;
template void add_linear_nodes(Chain<float>&, const Layer<double>&);
template void add_linear_nodes(Chain<double>&, const Layer<double>&);

}  // namespace elmcore
