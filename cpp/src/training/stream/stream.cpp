#include "training/stream/stream.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

#include "platform/monitor.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

// However fast the readout forgets, the sample reaches back about 500 rows.
constexpr double kFastestSampling = 0.998;
// A successor knows the past by the sample alone, so a readout with a long memory has a larger one.
// So has a classifier's, which then still has all its judges after a class is removed.
constexpr double kLongMemory = 0.999;
constexpr Index kLongSample = 4000, kMostSampledNumbers = Index{1} << 23;
constexpr Index kLeastCheckpointGap = 250;
// Up to here, the features are chosen anew with every row. After that, when the rows have doubled.
constexpr double kEagerRows = 64;
// A longer chunk is taken for training data, and not for rows that were predicted first.
constexpr Index kMostJudgedRows = 1000;
// Rows are extended by their means in blocks of this many.
constexpr Index kMostExtendedRows = 1 << 14;
// A chunk is large if this many of them hold all the rows so far.
constexpr double kLargeChunks = 8;
constexpr double kNever = 0x1p60;

// The gap is a power of two times the least: about an eighth of the rows so far, or of all that are
// remembered.
double checkpoint_after(double count, double forgetting) {
  const double most = std::min(count / 6, 1 / std::max(1 - forgetting, 1e-18));
  Index gap = kLeastCheckpointGap;
  while (2 * static_cast<double>(gap) <= most + 1e-6) gap *= 2;
  return count + static_cast<double>(gap - static_cast<Index>(count) % gap);
}

double tuning_after(double count, Index warm_up) {
  if (count >= static_cast<double>(warm_up)) return kNever;
  double next = count < kEagerRows ? count + 1 : kEagerRows;
  while (next <= count) next *= 2;
  return std::min(next, static_cast<double>(warm_up));
}

Index sample_capacity(Index width, double forgetting, bool large) {
  const Index rows = large && forgetting > kLongMemory ? kLongSample : kStreamJudges;
  return std::clamp<Index>(kMostSampledNumbers / (StreamSample::kFields + width), 1, rows);
}

// Where `count` more rows of positive weight end, or else the table.
Index end_of_next(Index count, Weights weights, Index first, Index rows) {
  Index row = first;
  while (row < rows && count > 0) count -= weights[row++] > 0;
  return row;
}

void require_count(const char* name, const char* what, Index given, Index needed) {
  if (given == needed) return;
  throw std::invalid_argument(std::string(name) + " has " + std::to_string(given) + what +
                              ", but needs " + std::to_string(needed));
}

void refuse_infinity(const Table& x, const char* name) {
  for_row_blocks(TableSource<double>(x), [&](Index first, View<double> block) {
    Index row = 0, column = 0;
    if (!block.array().isInf().any()) return;
    block.array().isInf().cast<int>().maxCoeff(&row, &column);
    throw std::invalid_argument(std::string(name) + " contains infinity at row " +
                                std::to_string(first + row) + ", column " + std::to_string(column));
  });
}

}  // namespace

void check_targets(const Table& y, Index rows, const TargetKind& kind) {
  require_count("y", " columns", y.cols, kind.columns);
  require_count("y", " rows", y.rows, rows);
  largest_finite_magnitude(y, "y");
  if (kind.classes == 0) return;
  for_row_blocks(TableSource<double>(y), [&](Index first, View<double> numbers) {
    for (Index i = 0; i < numbers.rows(); ++i) {
      if (is_index(numbers(i, 0), kind.classes)) continue;
      throw std::invalid_argument("row " + std::to_string(first + i) +
                                  " of y is not a class number from 0 to " +
                                  std::to_string(kind.classes - 1));
    }
  });
}

StreamSample Stream::empty_sample(Index inputs, const TargetKind& kind, double forgetting,
                                  bool reviewed, Index warm_up, double count) {
  const Index capacity =
      sample_capacity(inputs + kind.columns, forgetting, reviewed || kind.classes > 0);
  return {inputs, kind.columns, std::max(forgetting, kFastestSampling), std::max(capacity, warm_up),
          count};
}

Stream::Stream(Index inputs, TargetKind kind, double forgetting, FeatureSearch search,
               Index warm_up)
    : inputs_(inputs),
      kind_(kind),
      forgetting_(forgetting),
      search_(std::move(search)),
      warm_up_(warm_up),
      means_(search_->detects() ? CategoryMeans()
                                : CategoryMeans(search_->types, kind, forgetting)),
      sample_(empty_sample(extended_inputs(), kind, forgetting, true, warm_up, 0)) {
  const Index nodes = search_->network.nodes.value_or(0);
  require_readout_memory<double>(nodes, inputs, nodes, kind.scores());
  const OnlineRidge trial(1, 1, {search_->network.choices.alpha.value_or(1), forgetting});
  if (!search_->types.empty()) set_types(search_->types);
  if (search_->detects()) threshold.emplace();
  schedule(0);
}

Stream::Stream(OnlineNetwork network)
    : inputs_(network.features->plan ? network.features->plan->inputs()
                                     : std::visit([](const auto& own) { return own.inputs(); },
                                                  network.features->chain)),
      kind_(network.kind),
      forgetting_(network.ridge.options().forgetting),
      time_(network.ridge.rows()),
      sample_(empty_sample(inputs_, kind_, forgetting_, false, 0, 0)),
      network_(std::move(network)) {
  schedule(0);
}

void Stream::schedule(double count) {
  next_tuning_ = tuning_after(count, warm_up_);
  next_checkpoint_ = checkpoint_after(count, forgetting_);
  epoch_ = std::make_shared<char>();
}

Index Stream::rows_until_due() const noexcept {
  return static_cast<Index>(std::min(next_tuning_, next_checkpoint_) - sample_.count());
}

bool Stream::works_after_chunks() const {
  return !search_ && forgetting_ == 1 && (network_->ladder || kind_.classes > 0);
}

// Empty unless some rows are the first of their class.
std::vector<bool> Stream::fresh_classes(const Table& y, Weights weights) const {
  if (!works_after_chunks() || y.cols != 1) return {};
  std::vector<bool> fresh;
  for (const double share : network_->class_shares()) fresh.push_back(share == 0 || is_empty());
  if (std::find(fresh.begin(), fresh.end(), true) == fresh.end()) return {};
  bool any = false;
  for_row_blocks(TableSource<double>(y), [&](Index first, View<double> numbers) {
    for (Index i = 0; i < numbers.rows() && !any; ++i) {
      any = weights[first + i] > 0 && is_index(numbers(i, 0), kind_.classes) &&
            fresh[static_cast<std::size_t>(numbers(i, 0))];
    }
  });
  return any ? fresh : std::vector<bool>();
}

bool Stream::calls_for_work(const Table& y, const double* weights) const {
  if (y.rows >= rows_until_due()) return true;
  if (!works_after_chunks()) return false;
  const bool large =
      y.rows > OnlineNetwork::kMostSteps && network_->ladder &&
      kLargeChunks * static_cast<double>(y.rows) >=
          std::max(sample_.count(), network_->ladder->effective_rows(network_->ridge));
  return large || !fresh_classes(y, {weights}).empty();
}

Index Stream::warm_up_left() const {
  return std::max<Index>(warm_up_ - static_cast<Index>(sample_.count()), 0);
}

void Stream::set_types(std::vector<CellType> types) {
  require_count("the table", " types", static_cast<Index>(types.size()), inputs_);
  if (search_ && !search_->types.empty()) search_->types = std::move(types);
}

void Stream::renumber_classes(const std::vector<Index>& places, Index classes) {
  const auto outside = [&](Index place) {
    return place < (means_.empty() ? -1 : 0) || place >= classes;
  };
  if (places.empty() || static_cast<Index>(places.size()) != kind_.classes ||
      std::any_of(places.begin(), places.end(), outside))
    throw std::invalid_argument("the classes do not fit the online state");
  if (network_) network_->renumber_classes(places, classes);
  if (!means_.empty()) means_.add_classes(places, classes);
  sample_.renumber_classes(places);
  kind_.classes = classes;
  epoch_ = std::make_shared<char>();
}

Model Stream::model() const {
  Model whole = network_->model();
  if (network_->features->plan) whole.chain.steps[0] = *plan(true);
  return whole;
}

Model Stream::answering_model() {
  if (!threshold) return model();
  network_->ridge.even_out();
  return scoring_model(model(), network_->ridge.factor(), threshold->leverage);
}

void Stream::refresh_threshold() {
  if (!threshold || !network_ || !threshold->is_stale()) return;
  network_->ridge.even_out();
  threshold->estimate(*network_, {sample_, time_, forgetting_});
}

std::optional<ColumnPlan> Stream::plan(bool with_means) const {
  const std::optional<ColumnPlan>& own = network_->features->plan;
  return own ? std::optional(means_.looked_up(*own, with_means)) : own;
}

Matrix<double> Stream::encoded(const Table& cells) const {
  require_count("X", " columns", cells.cols, inputs_);
  const ColumnPlan& own = network_->features->plan.value();
  Matrix<double> row(1, extended_inputs()),
      found = allocate<double>(cells.rows, own.outputs(), "the encoded table");
  for (Index i = 0; i < cells.rows; ++i) {
    cells.read<double>(i, 0, row.leftCols(inputs_));
    means_.extend(row.data());
    own.encode(row.data(), &found(i, 0));
  }
  return found;
}

std::optional<Fault> Stream::predict(const Table& x, Sink sink, Index row) noexcept {
  if (threshold) {
    if (const auto fault = network_->load_row(x)) return Fault{row, fault->in_input};
    const double score = threshold->leverage - network_->leverage(0);
    if (sink.take(&score, 1, row, {false, 2})) return std::nullopt;
    return Fault{row, false};
  }
  if (means_.empty()) return network_->predict(x, sink, row);
  x.read<double>(0, 0, few_rows_.topLeftCorner(1, inputs_));
  means_.extend(few_rows_.data());
  return network_->predict(Table::of(few_rows_.topRows(1)), sink, row);
}

Vector<double> Stream::leverages(const Table& encoded) const {
  const EitherChain& chain = network_->features->chain;
  require_count("X", " columns", encoded.cols,
                std::visit([](const auto& own) { return own.inputs(); }, chain));
  return network_->ridge.leverages(HiddenRows(chain, encoded));
}

void Stream::check(const Table& x, const Table& y, const char* name) const {
  require_count(name, " columns", x.cols, inputs_);
  const bool gaps = network_ ? network_->features->plan && network_->features->plan->takes_gaps
                             : search_->takes_gaps;
  gaps ? refuse_infinity(x, name) : void(largest_finite_magnitude(x, name));
  check_targets(y, x.rows, kind_);
}

std::optional<Stream> Stream::learn(const Table& x, const Table& y, const double* weights,
                                    const std::int64_t* subjects, bool deferred, const char* name) {
  check(x, y, name);
  if (subjects && time_ > 0) throw std::invalid_argument("only the first chunk can have groups");
  const auto rows = static_cast<double>(x.rows);
  const bool at_once = means_.empty() || x.rows <= kMostExtendedRows;
  if (at_once &&
      (deferred || (!calls_for_work(y, weights) && !(threshold && rows >= threshold->fresh_for)))) {
    learn_extended(x, y, {weights}, nullptr, false);
    return std::nullopt;
  }
  if (network_) {
    const auto nodes = static_cast<double>(network_->ridge.features());
    require_memory(4 * nodes * nodes, "the online state");
  }
  Stream next = *this;
  next.learn_extended(x, y, {weights}, subjects, !deferred);
  return next;
}

void Stream::learn_on_copy(const Table& x, const Table& y, const double* weights) {
  check(x, y, "X");
  learn_extended(x, y, {weights}, nullptr, calls_for_work(y, weights));
}

void Stream::learn_extended(const Table& x, const Table& y, Weights weights,
                            const std::int64_t* subjects, bool works) {
  if (means_.empty()) return advance(x, y, weights, subjects, works);
  const Index blocks = ceil_div(x.rows, kMostExtendedRows), height = ceil_div(x.rows, blocks);
  std::optional<Stage> stage;
  if (blocks > 1) stage.emplace("learning", static_cast<double>(x.rows));
  for (Index first = 0; first < x.rows; first += height) {
    const Index count = std::min(height, x.rows - first);
    Matrix<double> rows = allocate<double>(count, extended_inputs(), "a block of rows"),
                   targets(count, y.cols);
    x.read<double>(first, 0, rows.leftCols(inputs_));
    y.read<double>(first, 0, targets);
    const Weights own{weights.values ? weights.values + first : nullptr};
    try {
      means_.learn(rows, targets, own, search_->types);
      advance(Table::of(rows), Table::of(targets), own, subjects, works);
    } catch (...) {
      means_.undo();
      throw;
    }
    means_.commit();
    if (stage) stage->advance(static_cast<double>(count));
  }
  if (stage) stage->finish();
}

// Choosing features undoes all before it, and calibrating leaves no trace on the next time.
void Stream::skip_needless_work(double last_count, bool with_subjects) {
  if (next_tuning_ <= last_count) {
    while (tuning_after(next_tuning_, warm_up_) <= last_count)
      next_tuning_ = tuning_after(next_tuning_, warm_up_);
    next_checkpoint_ = kNever;
    network_.reset();
  } else if (with_subjects) {  // of which the sample knows nothing
    next_checkpoint_ = checkpoint_after(last_count, forgetting_);
  } else if (!works_after_chunks() && (!search_ || warm_up_ > 0)) {
    while (checkpoint_after(next_checkpoint_, forgetting_) <= last_count)
      next_checkpoint_ = checkpoint_after(next_checkpoint_, forgetting_);
  }
}

// Unless it `works`, an exception changes nothing.
void Stream::advance(const Table& x, const Table& y, Weights weights, const std::int64_t* subjects,
                     bool works) {
  double counted = 0;
  for (Index i = 0; i < x.rows; ++i) counted += weights[i] > 0;
  const double last_count = sample_.count() + counted;
  if (works) skip_needless_work(last_count, subjects);
  std::vector<bool> fresh;
  const bool works_last = works && works_after_chunks();
  if (works_last) {
    fresh = fresh_classes(y, weights);
    network_->note_odds();
    next_checkpoint_ = kNever;
  }

  // These rows were predicted first, so they show whether the intervals or the threshold hold.
  const bool tracked = threshold && static_cast<double>(x.rows) < threshold->unsampled_for;
  const bool judged = network_ && network_->intervals && time_ > 0 && x.rows <= kMostJudgedRows;
  std::shared_ptr<const StreamFeatures> known;  // those that gave `hidden`
  Matrix<double> hidden, drift;
  if (network_ && (tracked || judged)) {
    known = network_->features;
    hidden = read_all(HiddenRows(*known, x), "the chunk's hidden layer");
    if (tracked) {
      const Vector<double> found =
          network_->ridge.leverages(TableSource<double>(Table::of(hidden)));
      threshold->track(found.data(), x.rows, weights);
    }
    if (judged) drift = network_->drift_after(hidden, y, weights);
  }

  std::optional<Stage> stage;
  for (Index done = 0; done < x.rows || (works && rows_until_due() <= 0);) {
    if (works && rows_until_due() <= 0) {
      if (drift.size() > 0) network_->intervals->drift = std::exchange(drift, {});
      const bool is_last = checkpoint_after(sample_.count(), forgetting_) > last_count;
      apply(work(is_last && !subjects, subjects));
      skip_needless_work(last_count, subjects);
      continue;
    }
    const Index end = works ? end_of_next(rows_until_due(), weights, done, x.rows) : x.rows;
    if (works && network_ && !stage) stage.emplace("learning", static_cast<double>(x.rows - done));
    const StreamSample::Intake intake = sample_.intake(x, y, weights, done, end, time_, fresh);
    if (network_ && network_->features == known) {
      network_->learn(TableSource<double>(Table::of(hidden)), y, weights, done, end, works);
    } else if (network_) {
      network_->learn(HiddenRows(*network_->features, x), y, weights, done, end, works);
    }
    {
      const auto changing = hold_off_fork();
      sample_.take(intake);
      time_ += static_cast<double>(end - done);
      if (drift.size() > 0) network_->intervals->drift = std::exchange(drift, {});
    }
    if (stage) stage->advance(static_cast<double>(end - done));
    done = end;
    if (works_last) next_checkpoint_ = last_count;
  }
  if (threshold && network_) threshold->note(x.rows, counted);
  if (works) refresh_threshold();
  if (stage) stage->finish();
}

void Stream::reserve(Index rows) {
  sample_.reserve(rows);
  few_targets_.resize(OnlineNetwork::kMostSteps, kind_.columns);
  few_rows_.resize(OnlineNetwork::kMostSteps, means_.empty() ? 0 : extended_inputs());
  means_.reserve(OnlineNetwork::kMostSteps);
  if (network_ && !network_->reserved()) network_->reserve();
}

bool Stream::step(const Table& x, const Table& y, const double* given) noexcept {
  const Weights weights{given};
  if (x.rows > few_targets_.rows() || x.cols != inputs_ || y.rows != x.rows ||
      y.cols != kind_.columns || !sample_.has_room(x.rows) || (network_ && !network_->reserved()))
    return false;
  y.read<double>(0, 0, few_targets_.topRows(y.rows));
  if (!all_finite(few_targets_.data(), y.rows * y.cols)) return false;
  for (Index i = 0; kind_.classes > 0 && i < y.rows; ++i) {
    if (!is_index(few_targets_(i, 0), kind_.classes)) return false;
  }
  if (!network_) return false;
  if (means_.empty()) return step_extended(x, weights);
  auto rows = few_rows_.topRows(x.rows);
  x.read<double>(0, 0, rows.leftCols(inputs_));
  if (!means_.has_room(rows, search_->types)) return false;
  means_.learn(rows, few_targets_, weights, search_->types);
  const bool learned = step_extended(Table::of(rows), weights);
  learned ? means_.commit() : means_.undo();
  return learned;
}

bool Stream::step_extended(const Table& x, Weights weights) noexcept {
  if (!network_->load(x, few_targets_, weights)) return false;
  if (threshold) {
    double leverages[OnlineNetwork::kMostSteps], counted = 0;
    const bool tracked = threshold->fresh_for <= 0 || threshold->unsampled_for > 0;
    for (Index i = 0; i < x.rows; ++i) {
      if (tracked) leverages[i] = network_->leverage(i);
      counted += weights[i] > 0;
    }
    if (tracked) threshold->track(leverages, x.rows, weights);
    threshold->note(x.rows, counted);
  }
  network_->step(x.rows, few_targets_, weights, time_ > 0);
  for (Index i = 0; i < x.rows; ++i, ++time_) {
    double* entry = weights[i] > 0 ? sample_.offer(weights[i], time_) : nullptr;
    if (!entry) continue;
    auto cells =
        Matrix<double>::Map(std::copy_n(&few_targets_(i, 0), kind_.columns, entry), 1, x.cols);
    x.read<double>(i, 0, cells);
  }
  return true;
}

void Stream::follow_alpha(bool may_descend) {
  if (!network_->ladder) return;
  const StreamJudges judges(sample_, time_, forgetting_);
  // Another alpha stretches the scores, and only new lines would make up for that.
  if (!network_->platt.empty() && !judges.can_fit_platt(*network_)) return;
  network_->follow_alpha(may_descend && !repeats_rows(*network_, judges));
}

Stream::Findings Stream::work(bool calibrates, const std::int64_t* subjects) {
  Findings found{epoch_, time_, sample_.count(), sample_.floor(), monitor_};
  if (next_tuning_ <= found.count) {
    Challenger first = review().first_choice(subjects);
    const StreamJudges judges(sample_, time_, forgetting_);
    found.monitor = {review().profile(*first.network.features, judges).moments, first.explained};
    found.successor = std::move(first.network);
    calibrates = calibrates && found.count >= kLeastCheckpointGap;
  } else if (next_checkpoint_ > found.count) {
    found.epoch = nullptr;
    return found;
  } else if (warm_up_ == 0) {
    // A program that let checkpoints pass has waited long enough.
    if (checkpoint_after(next_checkpoint_, forgetting_) <= found.count) found.monitor.wait = 0;
    if (search_ && review().is_called_for(*network_, found.monitor)) {
      // A tiny alpha can hide that features are outgrown. It may, if new ones would lose rows.
      follow_alpha(unsampled_.weight > 0);
      found.successor = review().successor_of(*network_, found.monitor, unsampled_);
    }
    if (calibrates && !found.successor) follow_alpha();
  }
  if (!found.successor) found.alpha = network_->ridge.options().alpha;
  found.needs_double = !found.successor && network_->needs_double();
  if (!calibrates || threshold) return found;
  if (!found.successor) {
    network_->ridge.restore_alpha();
    found.calibration =
        calibrate_stream(*network_, {sample_, time_, forgetting_, calibrating_judges(*network_)});
    found.keeps_odds = !found.calibration && forgetting_ == 1 && warm_up_ == 0;
    return found;
  }
  StreamSample replayed = sample_;
  replayed.note_replay(found.floor, time_);
  found.calibration = calibrate_stream(
      *found.successor, {replayed, time_, forgetting_, calibrating_judges(*found.successor)});
  return found;
}

void Stream::take_over(OnlineNetwork successor, const Findings& findings) {
  if (const double elapsed = time_ - findings.time; elapsed > 0) {
    const SampledRows all = sample_.rows(time_);
    std::vector<Index> later;
    for (Index i = 0; i < all.size(); ++i) {
      if (all.ages[i] < elapsed) later.push_back(i);
    }
    successor.replay(all.pick(later), elapsed);
  }
  if (!sample_is_complete()) exact_from = time_;
  sample_.note_replay(findings.floor, findings.time);
  network_ = std::move(successor);
  if (threshold) threshold->fresh_for = threshold->unsampled_for = 0;
  if (warm_up_ == 0 || findings.count < static_cast<double>(warm_up_)) return;
  warm_up_ = 0;
  sample_.shrink(sample_capacity(extended_inputs() + kind_.columns, forgetting_, true));
}

void Stream::apply(Findings findings) {
  if (findings.epoch != epoch_) return;
  if (findings.successor) take_over(std::move(*findings.successor), findings);
  if (findings.alpha) network_->set_alpha(*findings.alpha);
  if (findings.keeps_odds) network_->keep_odds();
  if (findings.needs_double) network_->use_double();
  if (findings.calibration) network_->calibrate(*findings.calibration);
  monitor_ = std::move(findings.monitor);
  schedule(findings.count);
}

}  // namespace elmcore
