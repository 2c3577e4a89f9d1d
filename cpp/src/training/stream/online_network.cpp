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

// Calls visit(row) for each row of positive weight.
template <class Visit>
void for_counted_rows(const Source<double>& rows, const Vector<double>& weights,
                      const Visit& visit) {
  for_row_blocks(rows, [&](Index row, View<double> block) {
    for (Index i = 0; i < block.rows(); ++i) {
      if (weights[row + i] > 0) visit(block.row(i));
    }
  });
}

template <class Row>
void widen(Envelope& envelope, const Row& values) noexcept {
  if (envelope.empty()) return;
  envelope.low = envelope.low.cwiseMin(values);
  envelope.high = envelope.high.cwiseMax(values);
}

// Calls update(targets, weights) for rows of y, and returns the envelope with them.
template <class Update>
Envelope learn_targets(const OnlineNetwork& network, const Table& y, Index first, Index end,
                       Vector<double> weights, const Update& update) {
  weights /= network.weight_divisor;
  const ScaledTargets<double> scaled(network.kind.of(y), network.scaling());
  const RowSpan targets(scaled, first, end);
  Envelope envelope = network.units.envelope;
  if (!envelope.empty()) {
    for_counted_rows(RowSpan(TableSource<double>(y), first, end), weights,
                     [&](const auto& values) { widen(envelope, values); });
  }
  try {
    if (network.features->single() && !network.kind.labels()) {
      for_counted_rows(targets, weights, [](const auto& values) {
        if (!(values.cwiseAbs().maxCoeff() < kLargestForFloat))
          throw std::overflow_error("a value of y is too large for float32");
      });
    }
    update(targets, Weights{weights.data()});
  } catch (const std::overflow_error& error) {
    throw std::invalid_argument(std::string("X, y or sample_weight lies so far from the first rows "
                                            "that the model overflows: ") +
                                error.what());
  }
  return envelope;
}

}  // namespace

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
    in_place ? ridge.update_in_place(rows, targets, divided) : ridge.update(rows, targets, divided);
  };
  units.envelope = learn_targets(*this, y, first, end, own.copy(end - first), update);
  outdated_ = true;
}

void OnlineNetwork::replay(const SampledRows& rows, double elapsed) {
  const HiddenRows hidden(*features, Table::of(rows.x));
  const auto update = [&](const Source<double>& targets, Weights divided) {
    const Vector<double> faded = rows.faded(divided.copy(rows.size()), ridge.options().forgetting);
    ridge.update_in_place(hidden, targets, {faded.data()}, elapsed);
  };
  units.envelope =
      learn_targets(*this, Table::of(rows.y), 0, rows.size(), rows.represented, update);
  outdated_ = true;
}

void OnlineNetwork::unlearn(const Table& x, const Table& y, Weights weights) {
  ridge.even_out();
  learn_targets(*this, y, 0, y.rows, weights.copy(y.rows),
                [&](const Source<double>& targets, Weights divided) {
                  ridge.remove(HiddenRows(*features, x), targets, divided);
                });
  outdated_ = true;
}

void OnlineNetwork::merge(const OnlineNetwork& later) {
  ridge.merge(later.ridge);
  if (!later.units.envelope.empty()) {
    widen(units.envelope, later.units.envelope.low);
    widen(units.envelope, later.units.envelope.high);
  }
  outdated_ = true;
}

void OnlineNetwork::forget_rows() {
  ridge = OnlineRidge(ridge.features(), ridge.targets(), ridge.options());
  platt = {};
  outdated_ = true;
  steps_ = {};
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
  ridge = ridge.with_mapped_targets(map.rightCols(columns), offset.tail(columns));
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
