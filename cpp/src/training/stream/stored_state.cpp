// A stream as named arrays, for files and pickles alike. docs/format.md lists them.
#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "training/stream/stream.hpp"

namespace elmcore {
namespace {

constexpr Index kMostStoredCount = Index{1} << 52;

Matrix<double> row_of(std::initializer_list<double> values) {
  return RowVector<double>::Map(values.begin(), static_cast<Index>(values.size()));
}

template <class Value>
double as_number(Value value) {
  return static_cast<double>(static_cast<Index>(value));
}

// −1 stands for a choice that is left to the tuning.
template <class Choice>
double as_number(const std::optional<Choice>& choice) {
  return choice ? as_number(*choice) : -1;
}

void require_in_range(bool condition) {
  if (!condition) refuse_damaged("its online settings are out of range");
}

template <class Value = Index>
Value whole_number(double number, std::size_t end = kMostStoredCount) {
  require_in_range(is_index(number, static_cast<Index>(end)));
  return static_cast<Value>(static_cast<Index>(number));
}

Matrix<double> take_if_there(Record& state, const std::string& name, Index rows, Index cols) {
  return state.has(name) ? state.take(name, rows, cols) : Matrix<double>();
}

void write_network(Record& state, const OnlineNetwork& network, double time) {
  const OnlineRidge& ridge = network.ridge;
  state.add("settings", row_of({ridge.options().alpha, ridge.options().forgetting,
                                ridge.held_penalty(), time, network.weight_divisor}));
  state.add("pivots", ridge.factor().pivots().transpose());
  state.arrays.emplace("upper", ridge.factor().joined());
  state.add("precision", row_of({network.features->single() ? 32.0 : 64.0}));
  if (!network.platt.empty()) state.add("tilt", network.platt.lines);
  if (const auto& ladder = network.ladder)
    state.add("ladder", row_of({ladder->anchor, ladder->weight_squares, ladder->target_squares}));
  if (network.log_odds) state.add("odds", row_of({*network.log_odds}));
  if (network.noise.size() > 0) state.add("noise", network.noise);
  if (network.intervals)
    state.add("widths", network.intervals->base.widths).add("drift", network.intervals->drift);
  if (const auto& chosen = network.features->settings) {
    state.add("chosen", row_of({as_number(chosen->linear_nodes), as_number(chosen->activation),
                                as_number(chosen->scaling), chosen->gain}));
    if (chosen->profile.size() > 0) state.add("profile", chosen->profile);
  }
}

std::shared_ptr<const StreamFeatures> read_features(Record& state, const Model& model) {
  const auto features = std::make_shared<StreamFeatures>();
  Chain<double> chain = model.chain.without_last_layer();
  if (auto* plan = chain.steps.empty() ? nullptr : std::get_if<ColumnPlan>(chain.steps.data())) {
    features->plan = std::move(*plan);
    chain.steps.erase(chain.steps.begin());
  }
  for (const Step<double>& step : chain.steps) {
    if (std::holds_alternative<ColumnPlan>(step))
      refuse_damaged("its online state does not fit its steps");
  }
  if (chain.inputs() == kAnyWidth) {
    const Chain<double> same(Scaling::none(model.chain.layer(-1).inputs()));
    chain.steps.insert(chain.steps.begin(), same.steps[0]);
  }
  if (state.has("chosen")) {
    const RowVector<double> chosen = state.take("chosen", 1, 4);
    features->settings = {whole_number(chosen[0], chain.outputs()),
                          whole_number<Activation>(chosen[1], kAdditiveActivations),
                          whole_number<ScalingKind>(chosen[2], kScalingNames.size()), chosen[3],
                          take_if_there(state, "profile", 4, chain.inputs())};
  }
  const bool single =
      state.has("precision") ? state.take("precision", 1, 1)(0, 0) == 32 : model.settings.single;
  features->chain = single ? EitherChain(Chain<float>(chain.records())) : std::move(chain);
  return features;
}

// Only a classifier has a sharpness, and without classes it has several labels a row.
TargetKind kind_of_targets(const Model& model) {
  const Index classes = model.settings.classes;
  return {classes > 0 ? 1 : model.chain.outputs(), classes,
          classes == 0 && model.settings.sharpness > 0};
}

// It leaves the model's plan as one for extended rows.
CategoryMeans read_means(Record& state, Model& model) {
  auto* plan = std::get_if<ColumnPlan>(model.chain.steps.data());
  if (!plan || !state.has("search")) return {};
  const double forgetting = checked<double>(state.arrays["settings"], "settings", 1, 5)(0, 1);
  CategoryMeans means = CategoryMeans::read(state, plan->width, kind_of_targets(model), forgetting);
  *plan = means.copied(std::move(*plan));
  return means;
}

OnlineNetwork read_network(Record& state, Model model) {
  const Layer<double>& last = model.chain.layer(-1);
  if (!last.linear()) refuse_damaged("its online state has no readout");
  const Index targets = last.outputs();
  const RowVector<double> settings = state.take("settings", 1, 5);
  require_in_range(settings[3] >= 0);
  const Vector<double> pivots = state.take("pivots", 1, last.inputs() + 1).transpose();
  OnlineRidge ridge(RunningFactor::of_joined(pivots, state.take("upper", 1), targets), settings[2],
                    settings[3], {settings[0], settings[1], true});
  const TargetKind kind = kind_of_targets(model);
  OnlineNetwork network(read_features(state, model), std::move(ridge), settings[4],
                        model.chain.units(), kind);
  network.assume_readout(last);
  if (kind.labels()) network.sharpness = model.settings.sharpness;
  network.noise = take_if_there(state, "noise", 1, targets).reshaped().transpose();
  network.platt.lines = take_if_there(state, "tilt", 3, targets);
  network.platt.check(targets);
  if (state.has("ladder")) {
    const RowVector<double> given = state.take("ladder", 1, 3);
    require_in_range(given[0] >= OnlineRidge::kLeastAlpha && given[0] <= OnlineRidge::kMostAlpha &&
                     settings[1] == 1);
    network.ladder = {given[0], given[1], given[2]};
  }
  if (state.has("odds")) network.log_odds = state.take("odds", 1, 1)(0, 0);
  if (model.intervals) network.intervals.emplace(std::move(*model.intervals));
  if (network.intervals && state.has("drift")) {
    network.intervals->base.widths = state.take("widths", targets, Intervals::kLevels);
    network.intervals->drift = state.take("drift", targets, Intervals::kLevels);
  }
  return network;
}

void write_search(Record& state, const FeatureSearch& search, Index warm_up) {
  const NetworkOptions& options = search.network;
  const Choices& choices = options.choices;
  state.add("search", row_of({as_number(options.nodes), as_number(options.linear),
                              as_number(choices.activation), as_number(choices.scaling),
                              choices.gain.value_or(-1), choices.alpha.value_or(-1),
                              as_number(options.seed >> 32), as_number(options.seed & 0xffffffff),
                              as_number(warm_up), search.single ? 32.0 : 64.0}));
  RowVector<double> types(search.types.size());
  for (Index j = 0; j < types.size(); ++j) types[j] = as_number(search.types[j]);
  if (types.size() > 0) state.add("types", types);
}

FeatureSearch read_search(const RowVector<double>& given, Record& state,
                          const StreamFeatures& features, Index inputs) {
  FeatureSearch search{{}, given[9] == 32};
  NetworkOptions& options = search.network;
  options.nodes = whole_number(given[0], features.outputs() + 1);
  options.linear = given[1] != 0;
  options.sentinels = state.has("threshold");
  if (given[2] >= 0)
    options.choices.activation = whole_number<Activation>(given[2], kAdditiveActivations);
  if (given[3] >= 0) options.choices.scaling = whole_number<ScalingKind>(given[3], 4);
  if (given[4] >= 0) options.choices.gain = given[4];
  if (given[5] >= 0) options.choices.alpha = given[5];
  require_in_range(options.nodes > 0 && given[4] <= 1e6);
  options.seed =
      whole_number<std::uint64_t>(given[6]) << 32 | whole_number<std::uint64_t>(given[7]);
  if (!features.plan) return search;
  search.takes_gaps = features.plan->takes_gaps;
  const RowVector<double> types = state.take("types", 1, inputs);
  for (const double type : types)
    search.types.push_back(whole_number<CellType>(type, kCellTypeNames.size()));
  return search;
}

// Its cells may have gaps.
Matrix<double> take_entries(Record& state, const std::string& name, const Stream& stream) {
  auto* stored = state.has(name) ? std::get_if<Matrix<double>>(&state.arrays[name]) : nullptr;
  const TargetKind& kind = stream.kind();
  const Index known = StreamSample::kFields + kind.columns;
  if (!stored) return Matrix<double>(0, known + stream.extended_inputs());
  const auto& plan = stream.network()->features->plan;
  if (stored->rows() == 0 || stored->cols() != known + stream.extended_inputs() ||
      !stored->leftCols(plan && plan->takes_gaps ? known : stored->cols()).allFinite() ||
      stored->array().isInf().any() || !(stored->col(StreamSample::kWeight).minCoeff() > 0) ||
      !(stored->col(StreamSample::kTime).maxCoeff() < stream.time()) ||
      static_cast<double>(stored->rows()) > stream.sample().count())
    refuse_damaged("its online sample is not valid");
  check_targets(Table::of(stored->middleCols(StreamSample::kFields, kind.columns)), stored->rows(),
                kind);
  return std::move(*stored);
}

// Those of all the rows so far.
UnsampledRows with_sample(const UnsampledRows& earlier, const SampledRows& rows,
                          const OnlineNetwork& network, double time) {
  UnsampledRows all{network.total_weight(), time, earlier.moments};
  const Vector<double> weights = rows.faded(rows.represented, network.ridge.options().forgetting);
  if (rows.size() < kStreamJudges / 10 || !(weights.sum() > 0)) return all;  // few would show
  all.moments = moments_of(rows.x, weights);
  if (earlier.moments.size() == 0) return all;
  const double share = std::min(weights.sum() / all.weight, 1.0);
  for (Index j = 0; j < all.moments.cols(); ++j) {
    const double apart = all.moments(0, j) - earlier.moments(0, j);
    all.moments(0, j) = earlier.moments(0, j) + share * apart;
    all.moments(1, j) = std::hypot(std::sqrt(share) * all.moments(1, j),
                                   std::sqrt(1 - share) * earlier.moments(1, j),
                                   std::sqrt(share * (1 - share)) * apart);
  }
  return all;
}

}  // namespace

Record Stream::state(bool keep_rows, Index first_step) {
  Record state{"online"};
  network_->ridge.even_out();
  write_network(state, *network_, time_);
  state.add("stream", row_of({sample_.count(), as_number(first_step)}));
  if (exact_from) state.add("exact", row_of({*exact_from}));
  if (keep_rows && sample_.size() > 0) state.arrays.emplace("rows", sample_.entries());
  if (keep_rows && std::isfinite(sample_.floor())) state.add("floor", row_of({sample_.floor()}));
  if (threshold) {
    state.add("threshold",
              row_of({threshold->leverage, keep_rows ? threshold->fresh_for : 0,
                      keep_rows ? threshold->unsampled_for : OutlierThreshold::kRowsToFill}));
    state.add("contamination", row_of({threshold->contamination, as_number(threshold->novelty)}));
  }
  if (!search_) return state;
  means_.write(state);
  write_search(state, *search_, keep_rows ? warm_up_ : 0);
  // Without the rows of its warm-up, a review must find better features.
  const bool doubtful = !keep_rows && warm_up_ > 0 && !threshold;
  state.add("monitor", row_of({doubtful ? 0 : monitor_.explained, as_number(monitor_.retries),
                               as_number(monitor_.wait), as_number(monitor_.next_wait)}));
  if (monitor_.moments.size() > 0 && monitor_.moments.allFinite())
    state.add("monitored", monitor_.moments);
  const UnsampledRows unsampled =
      keep_rows ? unsampled_ : with_sample(unsampled_, sample_.rows(time_), *network_, time_);
  if (unsampled.moments.size() > 0 && unsampled.moments.allFinite() &&
      std::isfinite(unsampled.weight)) {
    state.add("unsampled", row_of({unsampled.weight, unsampled.time}))
        .add("moments", unsampled.moments);
  }
  return state;
}

Stream Stream::restored(Model model, Record state) try {
  const bool tells_exactness = state.has("precision");  // from format 7 on
  CategoryMeans means = read_means(state, model);
  Stream stream(read_network(state, std::move(model)));
  stream.inputs_ -= means.width();
  stream.means_ = std::move(means);
  const StreamFeatures& features = *stream.network_->features;
  if (state.has("search")) {
    const RowVector<double> given = state.take("search", 1, 10),
                            timing = state.take("monitor", 1, 4);
    stream.search_ = read_search(given, state, features, stream.inputs_);
    stream.warm_up_ = whole_number(given[8]);
    stream.monitor_ = {take_if_there(state, "monitored", 2, kAnyWidth), timing[0],
                       whole_number(timing[1]), whole_number(timing[2]), whole_number(timing[3])};
  }
  if (!tells_exactness) stream.exact_from = stream.time_;
  if (state.has("exact")) stream.exact_from = state.take("exact", 1, 1)(0, 0);
  if (state.has("unsampled")) {
    const RowVector<double> given = state.take("unsampled", 1, 2);
    stream.unsampled_ = {given[0], given[1], state.take("moments", 2, stream.extended_inputs())};
  }
  if (state.has("threshold")) {
    const RowVector<double> given = state.take("threshold", 1, 3);
    stream.threshold = {0.05, true, given[0], given[1], given[2]};
    require_in_range(stream.means_.empty() && stream.kind_.columns == 1 && !stream.kind_.labels());
  }
  if (stream.threshold && state.has("contamination")) {
    const RowVector<double> given = state.take("contamination", 1, 2);
    require_in_range(given[0] > 0 && given[0] <= 0.5);
    stream.threshold->contamination = given[0];
    stream.threshold->novelty = given[1] != 0;
  }

  const double count = state.has("stream") ? state.take("stream", 1, 2)(0, 0) : 0;
  whole_number(count);
  require_in_range(stream.warm_up_ == 0 || count < static_cast<double>(stream.warm_up_));
  StreamSample& sample = stream.sample_ =
      empty_sample(stream.extended_inputs(), stream.kind_, stream.forgetting_,
                   stream.search_.has_value(), stream.warm_up_, count);
  double floor = state.has("floor") ? state.take("floor", 1, 1)(0, 0) : StreamSample::kNoFloor;
  const bool old = state.has("sample");
  Matrix<double> entries = take_entries(state, old ? "sample" : "rows", stream);
  if (old) {  // Up to format 6, weights were divided, and a full sample held its floor as a row.
    const double divisor = stream.network_->weight_divisor;
    entries.col(StreamSample::kWeight) *= divisor;
    entries.col(StreamSample::kPriority).array() += std::log(divisor);
    if (entries.rows() > std::min(kStreamJudges, (Index{1} << 23) / entries.cols()))
      floor = entries.col(StreamSample::kPriority).minCoeff();
  }
  for (Index i = 0; stream.warm_up_ > 0 && i < entries.rows(); ++i) {  // and a warm-up had none
    entries(i, StreamSample::kPriority) =
        sample.priority_of(entries(i, StreamSample::kWeight), entries(i, StreamSample::kTime), i);
  }
  sample.restore(entries, floor);
  stream.schedule(count);
  return stream;
} catch (const BadModelFile&) {
  throw;
} catch (const std::invalid_argument& error) {
  refuse_damaged(error.what());
}

void write_stream(ModelWriter& file, Stream& stream, Index first_step, bool keep_rows) {
  Record state = stream.state(keep_rows, first_step);
  for (auto& [name, values] : state.arrays) file.add("online." + name, std::move(values));
}

StoredStream read_stream(ModelFile& file) {
  StoredStream found{{}, Model::read(file), {"online", file.numbers_under("online.")}};
  if (!found.state.has("settings")) {
    throw std::invalid_argument(
        "the model file has no online state; save an OS-ELM, a OneClassELM, or an H-ELM or "
        "SDAE-DPELM after a "
        "partial_fit");
  }
  if (found.state.has("threshold")) found.model = network_model(std::move(found.model));
  std::vector<Step<double>>& steps = found.model.chain.steps;
  const std::size_t readout = found.model.chain.layer_places().back();
  const auto first =
      steps.begin() + (file.has("online.stream")
                           ? whole_number(file.numbers("online.stream", 1, 2)(0, 1), readout + 1)
                           : static_cast<Index>(readout));
  found.front.steps.assign(std::make_move_iterator(steps.begin()), std::make_move_iterator(first));
  steps.erase(steps.begin(), first);
  return found;
}

}  // namespace elmcore
