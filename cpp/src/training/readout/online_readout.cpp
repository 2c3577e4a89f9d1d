#include "training/readout/online_readout.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "platform/threads.hpp"
#include "training/readout/stream_calibration.hpp"

namespace elmcore {
namespace {

// However fast the readout forgets, the sample reaches back about 500 rows.
constexpr double kFastestSampling = 0.998;
constexpr Index kLeastMilestoneGap = 250;
// A longer chunk is taken for training data, and not for rows that were predicted first.
constexpr Index kMostJudgedRows = 1000;

// The gap is a power of two times the least: about an eighth of the rows so far, or of all that are
// remembered.
Index rows_to_milestone(double count, double forgetting) {
  const double most = std::min(count / 6, 1 / std::max(1 - forgetting, 1e-18));
  Index gap = kLeastMilestoneGap;
  while (2 * static_cast<double>(gap) <= most + 1e-6) gap *= 2;
  return gap - static_cast<Index>(count) % gap;
}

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

// Where `count` more rows of positive weight end, if there are as many.
std::optional<Index> end_of_next(Index count, Weights weights, Index first, Index rows) {
  for (Index row = first; row < rows; ++row) {
    if (weights[row] > 0 && --count == 0) return row + 1;
  }
  return std::nullopt;
}

void widen(Envelope& envelope, const Source<double>& values, Weights weights) {
  for_row_blocks(values, [&](Index row, View<double> block) {
    for (Index i = 0; i < block.rows(); ++i) {
      if (weights[row + i] == 0) continue;
      envelope.low = envelope.low.cwiseMin(block.row(i));
      envelope.high = envelope.high.cwiseMax(block.row(i));
    }
  });
}

// The intercept's row of the factor holds the total weight and the means; the rest is the factor
// of the centred equations.
RunningFactor factor_of(const ReadoutSeed& seed, Index targets) {
  const Index nodes = seed.mean.size();
  RunningFactor factor(nodes + 1, targets);
  factor.pivots()[0] = seed.total_weight;
  factor.row(0).head(nodes) = seed.mean;
  Matrix<double> row(nodes, 1);
  for (Index i = 0; i < nodes; ++i) {
    seed.lower.read<double>(i * (i + 1) / 2, 0, row.topRows(i + 1));
    factor.pivots()[i + 1] = row(i, 0);
    for (Index j = 0; j < i; ++j) factor.row(j + 1)[i - j - 1] = row(j, 0) / factor.pivots()[j + 1];
  }
  factor.pivots().tail(nodes) = factor.pivots().tail(nodes).cwiseAbs2();
  return factor;
}

template <class T>
std::optional<Calibration> recalibrate(OnlineReadout& readout, const Chain<T>& features,
                                       Units& units, const Targets& kind) {
  readout.ridge.even_out();
  auto found = detail::calibrate_stream(readout, features, units, kind);
  if (!found) return found;
  if (found->intervals) readout.adopt(*found->intervals);
  readout.tilt = found->tilt;
  if (units.envelope.empty()) return found;
  // Linear nodes may follow a trend, for which the fit has left room.
  RowVector<double>& reach = units.envelope.reach;
  reach = features.last_nodes().bounded() ? found->reach : found->reach.cwiseMax(reach).eval();
  return found;
}

// A float readout must be able to hold the solution.
void require_float_range(const Source<double>& targets, Weights weights) {
  for_row_blocks(targets, [&](Index row, View<double> block) {
    for (Index i = 0; i < block.rows(); ++i) {
      if (weights[row + i] == 0 || block.row(i).cwiseAbs().maxCoeff() < 1e25) continue;
      throw std::overflow_error("row " + std::to_string(row + i) + " of y is too large");
    }
  });
}

}  // namespace

Units usable_units(Units units) {
  for (Index j = 0; j < units.scale.size(); ++j) {
    const double size = std::abs(units.offset[j]);
    if (units.scale[j] == 0) units.scale[j] = size > 1e-300 ? size : 1;
  }
  return units;
}

OnlineReadout::OnlineReadout(OnlineRidge solver, double divisor, const Matrix<double>& entries,
                             double count, Tilt lines)
    : ridge(std::move(solver)),
      weight_divisor(divisor),
      sample(std::max(ridge.options().forgetting, kFastestSampling), entries, count),
      tilt(std::move(lines)) {
  tilt.check(ridge.targets());
}

void OnlineReadout::adopt(Intervals base, Matrix<double> drift) {
  if (drift.size() == 0)
    drift =
        intervals ? intervals->drift : Matrix<double>::Zero(ridge.targets(), Intervals::kLevels);
  if (base.scale.inputs() != ridge.features() || base.scale.outputs() != ridge.targets() ||
      drift.rows() != ridge.targets() || drift.cols() != Intervals::kLevels || !drift.allFinite())
    throw std::invalid_argument("the intervals do not fit the online state");
  intervals = {std::move(base), std::move(drift)};
}

Index OnlineReadout::room() const {
  return rows_to_milestone(sample.count(), ridge.options().forgetting);
}

template <class T>
OnlineReadout OnlineReadout::resume(const Chain<T>& model, const ReadoutSeed& seed) {
  const Chain<T> features = model.without_last_layer();
  const Layer<T>& last = model.layer(-1);
  const Index nodes = last.weights.rows(), targets = last.weights.cols();
  const OnlineOptions options{seed.alpha, 1, true};
  const bool factored = seed.x.rows == 0;
  if (factored ? seed.mean.size() != nodes || seed.lower.rows != nodes * (nodes + 1) / 2
               : seed.x.cols != model.inputs() || seed.weights.size() != seed.x.rows) {
    throw std::invalid_argument("the online state does not fit the model");
  }
  OnlineRidge ridge = factored ? OnlineRidge(factor_of(seed, targets), seed.alpha, 0, options)
                               : OnlineRidge(nodes, targets, options);
  if (!factored) {
    const Matrix<double> unknown = Matrix<double>::Zero(seed.x.rows, targets);
    ridge.update(in_double(ChainSource<T>(features, seed.x)),
                 TableSource<double>(Table::of(unknown)), {seed.weights.data()});
  }
  seed.tilt.check(targets);
  ridge.assume_solution(
      seed.tilt.undone({last.weights.template cast<double>(), last.bias.template cast<double>()}));
  return {std::move(ridge), seed.weight_divisor, {}, 0, seed.tilt};
}

// The way back from factor_of.
template <class T>
ReadoutSeed summed_seed(const Chain<T>& model, const ReadoutSeed& of_rows) {
  const OnlineReadout readout = OnlineReadout::resume(model, of_rows);
  const RunningFactor& factor = readout.ridge.factor();
  const Index nodes = readout.ridge.features();
  const auto lower =
      std::make_shared<Matrix<double>>(allocate<double>(nodes * (nodes + 1) / 2, 1, "the sums"));
  for (Index j = 0; j < nodes; ++j) {
    const double root = std::sqrt(factor.pivots()[j + 1]);
    for (Index i = j; i < nodes; ++i)
      (*lower)(i*(i + 1) / 2 + j) = root * (i == j ? 1 : factor.row(j + 1)[i - j - 1]);
  }
  ReadoutSeed seed = of_rows;
  seed.x = {};
  seed.lower = Table::of(*lower);
  seed.owner = lower;
  seed.mean = factor.row(0).head(nodes);
  seed.total_weight = factor.pivots()[0];
  return seed;
}

template <class T>
Lesson<T> OnlineReadout::learn(const Chain<T>& model, const Table& x, const Targets& y,
                               const double* weights, Index first, bool pause) {
  Units own = usable_units(model.units());
  if (x.cols != model.inputs() || own.scale.size() != (y.classes ? 0 : y.values.cols))
    throw std::invalid_argument("the rows do not fit the model");
  if (first == 0) largest_finite_magnitude(x, "X");
  if (first == 0 && y.classes == 0) largest_finite_magnitude(y.values, "y");
  Vector<double> divided;
  if (weights || weight_divisor != 1) divided = Weights{weights}.copy(x.rows) / weight_divisor;
  const Weights units{divided.data()};

  Lesson<T> lesson{model.without_last_layer(), std::nullopt, first};
  Chain<T>& next = lesson.model;
  const ScaledTargets<double> targets(y, target_scaling(own));
  const ChainSource<T> hidden(next, x);
  const auto& computed = in_double(hidden);
  const bool judged = intervals && first == 0 && ridge.rows() > 0 && x.rows <= kMostJudgedRows;
  const Matrix<double> held =
      judged ? read_all(computed, "the chunk's hidden layer") : Matrix<double>();
  Matrix<double> drift =
      judged ? intervals->drift_after(model, held, y.values, units) : Matrix<double>();
  const TableSource<double> kept(Table::of(held));
  const Source<double>& features = judged ? kept : static_cast<const Source<double>&>(computed);
  const auto learn_up_to = [&](Index end, OnlineReadout& readout) {
    const Index from = std::exchange(lesson.end, end);
    if (from == end) return;
    const Weights part{units.values ? units.values + from : nullptr};
    const RowSpan a(features, from, end), b(targets, from, end);
    if (!own.envelope.empty())
      widen(own.envelope, RowSpan(TableSource<double>(y.values), from, end), part);
    auto intake = readout.sample.intake(x, y.values, units, from, end - from, readout.ridge.rows());
    &readout == this ? ridge.update(a, b, part) : readout.ridge.update_in_place(a, b, part);
    readout.sample.take(std::move(intake));
  };
  const auto milestone_after = [&](Index row, double count) {
    return end_of_next(rows_to_milestone(count, ridge.options().forgetting), units, row, x.rows);
  };
  // Calibrating leaves no trace on the next time, so only the chunk's last milestone needs it.
  std::optional<Index> milestone = milestone_after(first, sample.count());
  bool is_last = true;
  for (double count = sample.count(); milestone;) {
    count += static_cast<double>(rows_to_milestone(count, ridge.options().forgetting));
    const std::optional<Index> later = milestone_after(*milestone, count);
    is_last = !later;
    if (is_last || pause) break;
    milestone = later;
  }
  std::optional<OnlineReadout> twin;  // which takes the risk, if there is more than one step
  try {
    if (std::is_same_v<T, float> && y.classes == 0 && first == 0)
      require_float_range(targets, units);
    if (milestone) {
      require_memory(4.0 * static_cast<double>(ridge.features() * ridge.features()),
                     "the online state");
      learn_up_to(*milestone, twin.emplace(*this));
      if (is_last) lesson.calibration = recalibrate(*twin, next, own, y);
      if (!pause) learn_up_to(x.rows, *twin);
    } else {
      learn_up_to(x.rows, *this);
    }
  } catch (const std::overflow_error& error) {
    throw std::invalid_argument(std::string("X, y or sample_weight lies so far from the first rows "
                                            "that the model overflows: ") +
                                error.what());
  }
  if (twin) {
    const auto changing = hold_off_fork();
    *this = std::move(*twin);
  }
  if (judged) intervals->drift.swap(drift);
  next = conclude(std::move(next), std::move(own), y, false).model;
  lesson.at_milestone = milestone && pause;
  return lesson;
}

template <class T>
Lesson<T> OnlineReadout::conclude(Chain<T> features, Units units, const Targets& kind,
                                  bool calibrate) {
  Lesson<T> lesson{std::move(features), std::nullopt, 0};
  if (calibrate) lesson.calibration = recalibrate(*this, lesson.model, units, kind);
  const Matrix<double> solution = ridge.solution();
  Layer<T> last{solution.bottomRows(ridge.features()).cast<T>(), solution.row(0).cast<T>()};
  if (!tilt.empty())
    last = detail::present_tilt(*this, kind, target_scaling(units)).into(std::move(last));
  lesson.model.add(std::move(last));
  lesson.model.add_units(std::move(units));
  return lesson;
}

template <class T>
Vector<double> OnlineReadout::leverages(const Chain<T>& model, const Table& x) const {
  const Chain<T> features = model.without_last_layer();
  if (x.cols != model.inputs() || features.outputs() != ridge.features())
    throw std::invalid_argument("the online state does not fit the model");
  return ridge.leverages(in_double(ChainSource<T>(features, x)));
}

OnlineReadout OnlineReadout::with_classes(const std::vector<Index>& places, Index classes) const {
  const auto known = static_cast<Index>(places.size());
  if (label_columns(known) != ridge.targets())
    throw std::invalid_argument("the classes do not fit the online state");
  // One column for each class, where a new one has been −1 in every row so far.
  Matrix<double> map = Matrix<double>::Zero(ridge.targets(), classes);
  RowVector<double> offset = RowVector<double>::Constant(classes, -1);
  for (Index i = 0; i < known; ++i) {
    if (places[i] < 0 || places[i] >= classes) throw std::invalid_argument("no such class");
    map(known == 2 ? 0 : i, places[i]) = known == 2 && i == 0 ? -1 : 1;
    offset[places[i]] = 0;
  }
  const Index columns = label_columns(classes);
  Matrix<double> entries = sample.entries();
  for (Index i = 0; i < entries.rows(); ++i) {
    double& label = entries(i, StreamSample::kFields);
    if (!(label >= 0 && label < static_cast<double>(known)))
      throw std::invalid_argument("no such class");
    label = static_cast<double>(places[static_cast<std::size_t>(label)]);
  }
  // Each old class keeps its line. Of two, one score stood for both.
  const bool keeps = !tilt.empty() && classes > 2;
  Tilt lines = !keeps ? Tilt() : Tilt::level(columns);
  for (Index i = 0; keeps && i < known; ++i) {
    lines.lines.col(places[i]) = tilt.lines.col(known == 2 ? 0 : i);
    if (known == 2 && i == 0) lines.lines(Tilt::kShift, places[i]) *= -1;
  }
  return {ridge.with_mapped_targets(map.rightCols(columns), offset.tail(columns)), weight_divisor,
          entries, sample.count(), std::move(lines)};
}

#define ELMCORE_INSTANTIATE(T)                                                           \
  template OnlineReadout OnlineReadout::resume(const Chain<T>&, const ReadoutSeed&);     \
  template ReadoutSeed summed_seed(const Chain<T>&, const ReadoutSeed&);                 \
  template Vector<double> OnlineReadout::leverages(const Chain<T>&, const Table&) const; \
  template Lesson<T> OnlineReadout::learn(const Chain<T>&, const Table&, const Targets&, \
                                          const double*, Index, bool);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
template Lesson<double> OnlineReadout::conclude(Chain<double>, Units, const Targets&, bool);
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
