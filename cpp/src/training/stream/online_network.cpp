#include "training/stream/online_network.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "linalg/product.hpp"
#include "training/readout/readout.hpp"

namespace elmcore {
namespace {

// A float readout must be able to hold the solution.
constexpr double kLargestForFloat = 1e25;

// Some rows of a source, which it does not own.
class RowSpan final : public Source<double> {
 public:
  RowSpan(const Source<double>& all, Index first, Index end)
      : all_(all), first_(first), end_(end) {}
  Index rows() const override { return end_ - first_; }
  Index cols() const override { return all_.cols(); }
  void read(Index row, Index col, View<double> out) const override {
    all_.read(first_ + row, col, out);
  }

 private:
  const Source<double>& all_;
  Index first_, end_;
};

// Calls visit(row, weight) for each row of positive weight.
template <class Visit>
void for_counted_rows(const Source<double>& rows, const Vector<double>& weights,
                      const Visit& visit) {
  for_row_blocks(rows, [&](Index row, View<double> block) {
    for (Index i = 0; i < block.rows(); ++i) {
      if (weights[row + i] > 0) visit(block.row(i), weights[row + i]);
    }
  });
}

template <class Row>
void widen(Envelope& envelope, const Row& values) noexcept {
  if (envelope.empty()) return;
  envelope.low = envelope.low.cwiseMin(values);
  envelope.high = envelope.high.cwiseMax(values);
}

// A class's odds are found from a margin of at least this.
constexpr double kLeastGap = 0.02;

}  // namespace

// Calls update(targets, weights) for rows of y, and notes that they have come, or with a negative
// `sign` gone.
template <class Update>
void OnlineNetwork::learn_targets(const Table& y, Index first, Index end, Vector<double> weights,
                                  double sign, const Update& update) {
  weights /= weight_divisor;
  const ScaledTargets<double> scaled(kind.of(y), scaling_);
  const RowSpan targets(scaled, first, end);
  Envelope envelope = units.envelope;
  if (!envelope.empty() && sign > 0) {
    for_counted_rows(RowSpan(TableSource<double>(y), first, end), weights,
                     [&](const auto& values, double) { widen(envelope, values); });
  }
  std::optional<AlphaLadder> counted = ladder;
  try {
    for_counted_rows(targets, weights, [&](const auto& values, double weight) {
      if (features->single() && !(values.cwiseAbs().maxCoeff() < kLargestForFloat))
        throw std::overflow_error("a value of y is too large for float32");
      if (counted) counted->count(sign * weight, values.squaredNorm());
    });
    update(targets, Weights{weights.data()});
  } catch (const std::overflow_error& error) {
    throw std::invalid_argument(std::string("X, y or sample_weight lies so far from the first rows "
                                            "that the model overflows: ") +
                                error.what());
  }
  units.envelope = std::move(envelope);
  ladder = counted;
  outdated_ = true;
}

OnlineNetwork::OnlineNetwork(std::shared_ptr<const StreamFeatures> nodes, OnlineRidge solver,
                             double divisor, Units of_targets, TargetKind targets)
    : features(std::move(nodes)),
      ridge(std::move(solver)),
      weight_divisor(divisor),
      units(std::move(of_targets)),
      kind(targets) {
  if (features->outputs() != ridge.features() || kind.scores() != ridge.targets() ||
      units.scale.size() != (kind.classes > 0 ? 0 : kind.columns) || !(divisor > 0))
    throw std::invalid_argument("the online state does not fit the model");
  // A target that has not varied yet has no unit, and its weights are zero in any.
  for (Index j = 0; j < units.scale.size(); ++j) {
    const double size = std::abs(units.offset[j]);
    if (units.scale[j] == 0) units.scale[j] = size > 1e-300 ? size : 1;
  }
  scaling_ = {units.offset, reciprocal(units.scale)};
}

void OnlineNetwork::learn(const Source<double>& hidden, const Table& y, Weights weights,
                          Index first, Index end, bool in_place) {
  const Weights own{weights.values ? weights.values + first : nullptr};
  const RowSpan rows(hidden, first, end);
  const auto update = [&](const Source<double>& targets, Weights divided) {
    in_place ? ridge.update_in_place(rows, targets, divided, {}, rounding())
             : ridge.update(rows, targets, divided, rounding());
  };
  learn_targets(y, first, end, own.copy(end - first), 1, update);
}

void OnlineNetwork::replay(const SampledRows& rows, double elapsed) {
  const HiddenRows hidden(*features, Table::of(rows.x));
  const auto update = [&](const Source<double>& targets, Weights divided) {
    const Vector<double> faded = rows.faded(divided.copy(rows.size()), ridge.options().forgetting);
    ridge.update_in_place(hidden, targets, {faded.data()}, elapsed, rounding());
  };
  learn_targets(Table::of(rows.y), 0, rows.size(), rows.represented, 1, update);
}

void OnlineNetwork::unlearn(const Table& x, const Table& y, Weights weights) {
  ridge.even_out();
  note_odds();
  learn_targets(y, 0, y.rows, weights.copy(y.rows), -1,
                [&](const Source<double>& targets, Weights divided) {
                  ridge.remove(HiddenRows(*features, x), targets, divided);
                });
}

void OnlineNetwork::merge(const OnlineNetwork& later) {
  const double added = later.total_weight(),
               share = added > 0 ? added / (total_weight() + added) : 0;
  note_odds();
  if (const auto theirs = later.known_odds())
    log_odds = (1 - share) * log_odds.value_or(*theirs) + share * *theirs;
  sharpness += share * (later.sharpness - sharpness);
  ridge.absorb(later.ridge);
  if (ladder && later.ladder) {
    ladder->weight_squares += later.ladder->weight_squares;
    ladder->target_squares += later.ladder->target_squares;
  } else {
    ridge.set_alpha(tuned_alpha());
    ladder.reset();
  }
  if (!later.units.envelope.empty()) {
    widen(units.envelope, later.units.envelope.low);
    widen(units.envelope, later.units.envelope.high);
  }
  outdated_ = true;
}

OnlineNetwork OnlineNetwork::empty_copy() const {
  OnlineOptions options = ridge.options();
  options.alpha = tuned_alpha();
  OnlineNetwork empty(features, {ridge.features(), ridge.targets(), options}, weight_divisor, units,
                      kind);
  empty.sharpness = sharpness;
  empty.noise = noise;
  empty.intervals = intervals;
  empty.log_odds = known_odds();
  if (ladder) empty.ladder = {ladder->anchor};
  return empty;
}

void OnlineNetwork::follow_alpha(bool may_descend) {
  if (!ladder) return;
  const double before = ridge.options().alpha;
  ladder->climb(ridge, features->single(), may_descend);
  outdated_ = outdated_ || ridge.options().alpha != before;
}

void OnlineNetwork::set_alpha(double alpha) {
  if (alpha == ridge.options().alpha) return;
  ridge.set_alpha(alpha);
  outdated_ = true;
}

// Twice the share of the targets' variance that the scores explain is that gap, if the classes are
// equally common.
std::optional<OnlineNetwork::Margin> OnlineNetwork::margin() const {
  if (kind.classes < 2 || !(total_weight() > 0)) return std::nullopt;
  double present = 0, variance = 0, explained = 0;
  for (const double share : class_shares()) present += share > 0;
  for (Index k = 0; k < kind.scores(); ++k)
    variance += 4 * positive_share(k) * (1 - positive_share(k));
  const RunningFactor& factor = ridge.factor();
  for (Index i = 1; i < factor.size(); ++i)
    explained += factor.pivots()[i] * factor.row(i).tail(kind.scores()).squaredNorm();
  const double gap = 2 * explained / (variance * factor.pivots()[0]);
  if (present < 2 || !(gap > kLeastGap)) return std::nullopt;
  return Margin{std::min(gap, 2.0), std::log(present - 1)};
}

std::optional<double> OnlineNetwork::known_odds() const {
  const auto now = log_odds ? std::nullopt : margin();
  return now ? sharpness * now->gap - now->log_rivals : log_odds;
}

void OnlineNetwork::keep_odds() {
  if (const auto now = log_odds ? margin() : std::nullopt)
    sharpness = std::clamp((*log_odds + now->log_rivals) / now->gap, 0.1, 100.0);
}

Matrix<double> OnlineNetwork::drift_after(const Matrix<double>& hidden, const Table& y,
                                          Weights weights) const {
  const Matrix<double> scores = product<double>(hidden, readout().weights),
                       truth = read_all(TableSource<double>(y), "y");
  Matrix<double> next = intervals->drift;
  for (Index i = 0; i < y.rows; ++i) {
    for (Index v = 0; weights[i] > 0 && v < y.cols; ++v) {
      const double error = truth(i, v) - in_units(scores(i, v) + readout().bias[v], v);
      intervals->judge(&hidden(i, 0), v, error, y.rows, next);
    }
  }
  return next;
}

void OnlineNetwork::calibrate(const Calibration& found) {
  sharpness = found.sharpness;
  noise = found.noise;
  platt = found.platt;
  log_odds.reset();
  note_odds();
  outdated_ = true;
  if (found.intervals) {
    intervals ? intervals->rebase(*found.intervals) : void(intervals.emplace(*found.intervals));
  }
  if (reserved()) reserve();
  if (units.envelope.empty() || found.reach.size() == 0) return;
  // Linear nodes may follow a trend, for which the fit has left room.
  const bool bounded =
      std::visit([](const auto& own) { return own.depth() > 0 && own.last_nodes().bounded(); },
                 features->chain);
  RowVector<double>& reach = units.envelope.reach;
  reach = bounded ? found.reach : found.reach.cwiseMax(reach).eval();
}

void OnlineNetwork::use_double() {
  Chain<double> wide(std::get<Chain<float>>(features->chain).records());
  take_features({features->plan, std::move(wide), features->settings});
}

void OnlineNetwork::take_features(StreamFeatures equal) {
  features = std::make_shared<const StreamFeatures>(std::move(equal));
  outdated_ = true;
  steps_ = {};
}

void OnlineNetwork::renumber_classes(const std::vector<Index>& places, Index classes) {
  const Index known = kind.classes, columns = label_columns(classes);
  // One column for each class, where a new one has been −1 in every row so far.
  Matrix<double> map = Matrix<double>::Zero(ridge.targets(), classes);
  RowVector<double> offset = RowVector<double>::Constant(classes, -1);
  // Each old class keeps its line. Of two, one score stood for both.
  const bool keeps = !platt.empty() && classes > 2;
  PlattScaling lines = keeps ? PlattScaling::level(columns) : PlattScaling();
  for (Index i = 0; i < known; ++i) {
    if (places[i] < 0) continue;
    const Index score = known == 2 ? 0 : i;
    const double sign = known == 2 && i == 0 ? -1 : 1;
    map(score, places[i]) = sign;
    offset[places[i]] = 0;
    if (!keeps) continue;
    lines.lines.col(places[i]) = platt.lines.col(score);
    lines.lines(PlattScaling::kShift, places[i]) *= sign;
  }
  ridge.even_out();
  if (ladder) ladder->target_squares = ridge.factor().pivots()[0] * static_cast<double>(columns);
  ridge.map_targets(map.rightCols(columns), offset.tail(columns));
  platt = std::move(lines);
  kind.classes = classes;
  outdated_ = true;
  steps_ = {};
}

// The intercept's row of the factor holds the means of the targets.
double OnlineNetwork::positive_share(Index score) const noexcept {
  double mean = ridge.factor().row(0)[ridge.features() + score];
  if (kind.signs) mean = mean * units.scale[score] + units.offset[score];
  return (1 + mean) / 2;
}

std::vector<double> OnlineNetwork::class_shares() const {
  std::vector<double> shares;
  if (kind.classes == 2) shares.push_back(1 - positive_share(0));
  for (Index k = 0; kind.classes > 0 && k < kind.scores(); ++k) shares.push_back(positive_share(k));
  for (double& share : shares) share = std::abs(share) < 1e-10 ? 0 : share;
  return shares;
}

// Unless its class has since become much more common.
bool OnlineNetwork::keeps_line(Index score) const noexcept {
  if (platt.empty()) return false;
  const double share = positive_share(score);
  return !(std::min(share, 1 - share) > 2 * platt.lines(PlattScaling::kShare, score));
}

// What the steps after the readout do.
double OnlineNetwork::in_units(double score, Index target) const noexcept {
  if (kind.classes > 0) return score;
  score = score * units.scale[target] + units.offset[target];
  if (units.envelope.empty()) return score;
  const auto [low, high] = units.envelope.bounds(target);
  return std::min(std::max(score, low), high);
}

const Layer<double>& OnlineNetwork::readout() const {
  if (readout_ && !outdated_) return *readout_;
  const Matrix<double> solution = ridge.solution();
  Layer<double> last{solution.bottomRows(ridge.features()), solution.row(0)};
  for (Index k = 0; k < last.outputs(); ++k) {
    if (!keeps_line(k)) continue;
    last.weights.col(k) *= platt.lines(PlattScaling::kSlope, k);
    last.bias[k] =
        last.bias[k] * platt.lines(PlattScaling::kSlope, k) + platt.lines(PlattScaling::kShift, k);
  }
  if (features->single())  // as a file would hold it
    last = {last.weights.cast<float>().cast<double>(), last.bias.cast<float>().cast<double>()};
  readout_ = std::move(last);
  outdated_ = false;
  return *readout_;
}

EitherChain OnlineNetwork::chain() const {
  if (const auto* single = std::get_if<Chain<float>>(&features->chain)) {
    Chain<float> whole = *single;
    whole.add({readout().weights.cast<float>(), readout().bias.cast<float>()});
    whole.add_units(units);
    if (drowns_in_rounding(whole)) return Chain<double>(whole.records());
    return whole;
  }
  Chain<double> whole = std::get<Chain<double>>(features->chain);
  whole.add(readout());
  whole.add_units(units);
  return whole;
}

Model OnlineNetwork::model() const {
  const EitherChain whole = chain();
  return {features->after_plan(whole),
          {whole.index() == 0, kind.classes, kind.labels() ? sharpness : 0},
          intervals ? std::optional(intervals->now()) : std::nullopt};
}

void OnlineNetwork::reserve() {
  std::shared_ptr<const FrozenModel> frozen = steps_.features;
  if (!frozen) {
    frozen = std::make_shared<const FrozenModel>(
        Model{features->after_plan(features->chain), {features->single()}});
  }
  frozen->reserve(steps_.workspace, kMostSteps);
  ridge.reserve();
  steps_.hidden.resize(kMostSteps, ridge.features());
  steps_.targets.resize(kMostSteps, ridge.targets());
  steps_.scores.resize(ridge.targets());
  if (intervals) {
    steps_.intervals = intervals->base;
    steps_.drift = intervals->drift;
  }
  steps_.features = std::move(frozen);
}

bool OnlineNetwork::load(const Table& x, const Matrix<double>& y, Weights weights) noexcept {
  if (steps_.features->run(x, 0, x.rows, {Sink::kDouble, steps_.hidden.data()}, steps_.workspace))
    return false;
  const auto& kernel = kernels<double>();
  for (Index i = 0; i < x.rows; ++i) {
    auto targets = steps_.targets.row(i);
    if (kind.classes == 0) {
      targets = (y.row(i) - scaling_.offset).cwiseProduct(scaling_.scale);
    } else {
      const Index own = static_cast<Index>(y(i, 0)) - (kind.classes - targets.size());
      for (Index v = 0; v < targets.size(); ++v) targets[v] = v == own ? 1 : -1;
    }
    const double largest = targets.cwiseAbs().maxCoeff();
    const double size =
        1 + largest + kernel.largest_magnitude(&steps_.hidden(i, 0), ridge.features());
    if (!(largest < kLargestForFloat &&
          size * std::sqrt(weights[i] / weight_divisor) <= OnlineRidge::kLargest))
      return false;
  }
  return true;
}

void OnlineNetwork::step(Index rows, const Matrix<double>& y, Weights weights,
                         bool judged) noexcept {
  double* scores = steps_.scores.data();
  const auto judge = [&](Index row) {
    for (Index v = 0; v < kind.columns; ++v) {
      intervals->judge(&steps_.hidden(row, 0), v, y(row, v) - in_units(scores[v], v), rows,
                       steps_.drift);
    }
  };
  judged = judged && intervals;
  // A row alone gets its prediction from the step, for nothing.
  const bool alone = judged && rows == 1 && weights[0] / weight_divisor > 1e-280;
  if (judged) steps_.drift = intervals->drift;
  for (Index i = 0; judged && !alone && i < rows; ++i) {
    if (weights[i] == 0) continue;
    ridge.predict(&steps_.hidden(i, 0), scores);
    judge(i);
  }
  for (Index i = 0; i < rows; ++i) {
    ridge.step(&steps_.hidden(i, 0), &steps_.targets(i, 0), weights[i] / weight_divisor,
               alone ? scores : nullptr);
    if (alone) judge(i);
    if (weights[i] > 0) widen(units.envelope, y.row(i));
    if (ladder) ladder->count(weights[i] / weight_divisor, steps_.targets.row(i).squaredNorm());
  }
  if (judged) intervals->drift.swap(steps_.drift);
  outdated_ = true;
}

std::optional<Fault> OnlineNetwork::load_row(const Table& x) noexcept {
  return steps_.features->run(x, 0, 1, {Sink::kDouble, steps_.hidden.data()}, steps_.workspace);
}

std::optional<Fault> OnlineNetwork::predict(const Table& x, Sink sink, Index row) noexcept {
  double *hidden = steps_.hidden.data(), *scores = steps_.scores.data();
  const Index count = ridge.targets();
  if (const auto fault = load_row(x)) return Fault{row, fault->in_input};
  ridge.predict(hidden, scores);
  if (!all_finite(scores, count)) return Fault{row, false};
  for (Index v = 0; v < count; ++v) {
    if (keeps_line(v))
      scores[v] =
          scores[v] * platt.lines(PlattScaling::kSlope, v) + platt.lines(PlattScaling::kShift, v);
    scores[v] = in_units(scores[v], v);
  }
  const bool ends = sink.kind == Sink::kIntervals && intervals && steps_.intervals;
  if (ends) intervals->write_widths(steps_.intervals->widths);
  const auto scale_of = [&](Index v) { return intervals->scale(hidden, v); };
  if (ends ? sink.take_intervals(scores, count, row, *steps_.intervals, scale_of, units.envelope)
           : sink.take(scores, count, row, {false, kind.classes, sharpness}))
    return std::nullopt;
  return Fault{row, false};
}

}  // namespace elmcore
