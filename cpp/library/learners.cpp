// Models that are trained row by row.
#include <utility>

#include "description.hpp"
#include "options.hpp"
#include "training/stream/stream.hpp"

using namespace elmcore;
using namespace elmcore::library;

namespace {

constexpr Index kStreamNodes = 500, kWarmUpRows = 1000, kStepRows = OnlineNetwork::kMostSteps;
constexpr double kDetectorGain = 1.4;

// The steps before a stream's own, as those of a pipeline are.
class Entrance {
 public:
  Entrance() = default;
  Entrance(Chain<double> steps, Index inputs, bool single) : front_(std::move(steps)) {
    if (front_.steps.empty()) return;
    // A gap may pass through scalers on its way to the stream's plan, which a FrozenModel refuses.
    const auto scales = [](const Step<double>& step) {
      return !is_layer(step) && !std::holds_alternative<ColumnPlan>(step);
    };
    if (!std::all_of(front_.steps.begin(), front_.steps.end(), scales)) {
      frozen_.emplace(Model{front_, {single}});
      frozen_->reserve(workspace_, kStepRows);
    }
    few_.resize(kStepRows, frozen_ ? frozen_->outputs() : inputs);
  }

  const Chain<double>& steps() const { return front_; }

  // For up to kStepRows rows, whose result lasts until the next call.
  std::optional<Fault> pass(Table& x) noexcept {
    if (front_.steps.empty()) return std::nullopt;
    if (frozen_) {
      if (auto fault = frozen_->run(x, 0, x.rows, {Sink::kDouble, few_.data()}, workspace_))
        return fault;
    } else {
      scale(x, few_);
    }
    x = Table::of(few_.topRows(x.rows));
    return std::nullopt;
  }

  // For any number, which `room` then holds.
  Table passed(const Table& x, Matrix<double>& room) const {
    if (front_.steps.empty()) return x;
    room = allocate<double>(x.rows, few_.cols(), "the chunk");
    frozen_ ? frozen_->run_or_throw(x, {Sink::kDouble, room.data()}) : scale(x, room);
    return Table::of(room);
  }

 private:
  void scale(const Table& x, Matrix<double>& out) const noexcept {
    x.read<double>(0, 0, out.topRows(x.rows));
    for (Index i = 0; i < x.rows; ++i) {
      apply_to_row(front_.steps.begin(), front_.steps.end(), &out(i, 0), x.cols,
                   x.element == Element::kFloat32);
    }
  }

  Chain<double> front_;
  std::optional<FrozenModel> frozen_;
  Workspace workspace_;
  Matrix<double> few_;
};

}  // namespace

struct elmcore_learner {
  Stream stream;
  std::shared_ptr<const Description> description;
  Entrance entrance = {};
  bool single = true;   // whether the entrance may run in float
  Entries python = {};  // the estimator that its file held
  bool deferred = false;

  Index inputs() const noexcept { return description->inputs; }
  bool has_intervals() const noexcept {
    return !stream.threshold && stream.network()->intervals.has_value();
  }

  // A long warm-up that stalls anyway gets its room as it needs it.
  void make_room(Stream& own) const {
    own.is_warm() || deferred ? own.reserve() : own.reserve(kStepRows);
  }
  void become(Stream next) {
    make_room(next);
    stream = std::move(next);
  }
  void work() {
    if (stream.rows_until_due() <= 0) {
      Stream next = stream;
      next.apply(next.work());
      become(std::move(next));
    }
    stream.refresh_threshold();
  }
};

struct elmcore_job {
  std::shared_ptr<const Description> description;  // which tells its learner
  std::optional<Stream> stream;                    // until it has run
  std::optional<Stream::Findings> findings = {};
};

namespace {

Stream new_stream(std::int64_t inputs, TargetKind kind, const elmcore_model_options& options,
                  NetworkOptions network) {
  network.nodes = network.nodes.value_or(kStreamNodes);
  return {count_of(inputs, "inputs", 1),
          kind,
          options.forgetting == 0 ? 1 : options.forgetting,
          {std::move(network)},
          count_of(options.warm_up, "warm_up") ? options.warm_up : kWarmUpRows};
}

// Work that is due changes no row that was learned, so the interface counts it as const.
elmcore_learner& settled(const elmcore_learner* given_learner) {
  elmcore_learner& learner = *const_cast<elmcore_learner*>(given(given_learner, "learner"));
  learner.work();
  if (!learner.stream.network()) throw std::invalid_argument("the learner has not had a row yet");
  return learner;
}

Model model_of(elmcore_learner& learner) {
  Model model = learner.stream.answering_model();
  const auto& front = learner.entrance.steps().steps;
  model.chain.steps.insert(model.chain.steps.begin(), front.begin(), front.end());
  model.settings.single &= learner.single;
  return model;
}

elmcore_status predict(elmcore_learner* learner, const elmcore_matrix* x, Sink sink) noexcept {
  if (!learner || !learner->stream.network()) return ELMCORE_BAD_ARGUMENT;
  return answer(*learner, *learner->description, x, sink, [&](const Table& rows) {
    std::optional<Fault> fault;
    for (Index i = 0; i < rows.rows && !fault; ++i) {
      Table one = rows;
      one.data += i * rows.row_bytes;
      one.rows = 1;
      fault = learner->entrance.pass(one);
      if (!fault) fault = learner->stream.predict(one, sink, i);
    }
    return status_of(fault);
  });
}

void update(elmcore_learner& learner, const Table& x, const Table& y, const double* weights) {
  Stream& stream = learner.stream;
  if (x.cols != learner.inputs()) {
    throw std::invalid_argument("x has " + std::to_string(x.cols) + " columns, but needs " +
                                std::to_string(learner.inputs()));
  }
  const bool may_wait = learner.deferred || stream.is_warm() || x.rows < stream.rows_until_due();
  if (Table few = x; may_wait && x.rows <= kStepRows && !learner.entrance.pass(few) &&
                     stream.step(few, y, weights))
    return;
  if (stream.time() == 0 && !stream.network()) {
    FeatureSearch search = *stream.search();
    search.single = x.element == Element::kFloat32 || x.element == Element::kUint8;
    Stream first(x.cols, stream.kind(), stream.forgetting(), search, stream.warm_up_left());
    first.threshold = stream.threshold;
    learner.become(std::move(first));
  }
  learner.make_room(stream);
  Matrix<double> room;
  std::optional<Stream> next =
      stream.learn(learner.entrance.passed(x, room), y, weights, nullptr, learner.deferred, "x");
  if (next) learner.become(std::move(*next));
}

// Where the JSON object that starts at `first` ends.
std::size_t end_of_object(const std::string& text, std::size_t first) {
  bool quoted = false;
  for (std::size_t at = first, depth = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      quoted = !quoted;
    } else if (!quoted && text[at] == '{') {
      ++depth;
    } else if (!quoted && text[at] == '}' && --depth == 0) {
      return at + 1;
    }
  }
  refuse_damaged("its state is cut short");
}

// Python's state, without texts that occurred once, and without the parts in which files up to
// format 6 repeat the stream's state.
Entries python_entries(ModelFile& file) {
  Entries found = entries_of(file, {"state", "design"});
  const auto state = found.find("state");
  if (state == found.end()) return found;
  std::string& text = state->second;
  for (const char* part : {"Learner", "Sightings", "WarmUp"}) {
    // A user's dict may have such a key, but then follows the key "dict".
    const std::string key = std::string("{\"") + part + "\": ", dict = "\"dict\": ";
    for (std::size_t at = dict.size(); (at = text.find(key + "{", at)) != text.npos;) {
      const bool is_part = text.compare(at - dict.size(), dict.size(), dict) != 0;
      at += key.size();
      if (is_part) text.replace(at, end_of_object(text, at) - at, "null");
    }
  }
  const std::string once = "\"singletons\": ";
  for (std::size_t at = 0; (at = text.find(once + "{\"tuple\"", at)) != text.npos;) {
    at += once.size();
    text.replace(at, end_of_object(text, at) - at, "null");
  }
  for (auto entry = std::next(state); entry != found.end();) {
    const bool used = text.find('"' + entry->first + '"') != text.npos;
    entry = used ? std::next(entry) : found.erase(entry);
  }
  return found;
}

ModelWriter file_of(const elmcore_learner* given_learner, bool keep_rows) {
  elmcore_learner& learner = settled(given_learner);
  ModelWriter file;
  const Model model = model_of(learner);
  write_model(file, model.records(), model.settings);
  write_stream(file, learner.stream, static_cast<Index>(learner.entrance.steps().steps.size()),
               keep_rows);
  add_entries(file, learner.description->entries);
  add_entries(file, learner.python);
  return file;
}

elmcore_learner* learner_of(ModelFile file) {
  StoredStream stored = read_stream(file);
  const bool single = stored.model.settings.single;
  Stream stream = Stream::restored(std::move(stored.model), std::move(stored.state));
  const Index inputs = stored.front.inputs() == kAnyWidth ? stream.inputs() : stored.front.inputs();
  auto description = std::make_shared<const Description>(
      file, inputs, stream.kind().scores(), stream.threshold ? 2 : stream.kind().classes);
  const bool layered = stored.front.depth() > 0;
  std::unique_ptr<elmcore_learner> loaded(
      new elmcore_learner{std::move(stream),
                          std::move(description),
                          {std::move(stored.front), inputs, single},
                          single || !layered});
  // An older file does not say where Python's rows enter.
  if (file.has("online.stream")) loaded->python = python_entries(file);
  loaded->make_room(loaded->stream);
  return loaded.release();
}

}  // namespace

elmcore_status elmcore_learner_new(int64_t inputs, int64_t targets,
                                   const elmcore_model_options* given_options,
                                   elmcore_learner** learner) {
  return create(learner, [&] {
    const elmcore_model_options options = given_options ? *given_options : elmcore_model_options{};
    NetworkOptions network = network_options(options);
    if (options.classes && targets != 1)
      throw std::invalid_argument("targets must be 1 for a classifier");
    const TargetKind kind{count_of(targets, "targets", 1), options.classes};
    return new elmcore_learner{new_stream(inputs, kind, options, std::move(network)),
                               Description::of_numbers(inputs, kind.scores(), options.classes)};
  });
}

elmcore_status elmcore_detector_new(int64_t inputs, double contamination,
                                    const elmcore_model_options* given_options,
                                    elmcore_learner** learner) {
  return create(learner, [&] {
    const elmcore_model_options options = given_options ? *given_options : elmcore_model_options{};
    if (options.classes || options.activation)
      throw std::invalid_argument("a detector takes no classes and no activation");
    if (!(contamination >= 0 && contamination <= 0.5))
      throw std::invalid_argument("contamination must be from 0, for the default, to 0.5");
    NetworkOptions network = network_options(options);
    Choices& choices = network.choices;  // without targets, nothing can be tuned
    choices.scaling = ScalingKind::kRange;
    choices.activation = Activation::kSine;
    choices.gain = choices.gain.value_or(kDetectorGain);
    choices.alpha = choices.alpha.value_or(1);
    network.linear = false;
    network.sentinels = true;
    Stream stream = new_stream(inputs, {}, options, std::move(network));
    if (contamination > 0) stream.threshold->contamination = contamination;
    return new elmcore_learner{std::move(stream), Description::of_numbers(inputs, 1, 2, true)};
  });
}

elmcore_status elmcore_learner_load(const char* path, elmcore_learner** learner) {
  return create(learner, [&] { return learner_of(file_at(given(path, "path"))); });
}

elmcore_status elmcore_learner_from_memory(const void* file, size_t size,
                                           elmcore_learner** learner) {
  return create(learner, [&] { return learner_of(file_in(file, size)); });
}

int64_t elmcore_learner_inputs(const elmcore_learner* learner) {
  return learner ? learner->description->inputs : 0;
}

int64_t elmcore_learner_outputs(const elmcore_learner* learner) {
  return learner ? learner->description->outputs : 0;
}

int64_t elmcore_learner_classes(const elmcore_learner* learner) {
  return learner ? learner->description->classes : 0;
}

const char* elmcore_learner_label(const elmcore_learner* learner, int64_t number) {
  return learner ? learner->description->label(number) : nullptr;
}

const char* elmcore_learner_feature_name(const elmcore_learner* learner, int64_t number) {
  return learner ? learner->description->feature_name(number) : nullptr;
}

elmcore_status elmcore_learner_read_row(const elmcore_learner* learner, const char* const* cells,
                                        int64_t count, double* row, int64_t* bad_column) {
  if (bad_column) *bad_column = -1;
  return learner ? learner->description->read_row(cells, count, row, bad_column)
                 : ELMCORE_BAD_ARGUMENT;
}

elmcore_status elmcore_learner_update(elmcore_learner* learner, const elmcore_matrix* x,
                                      const elmcore_matrix* y, const double* weights) {
  return guarded([&] {
    given(learner, "learner");
    check_weights(weights, valid(x, "x").rows);
    if (!learner->stream.threshold)
      return update(*learner, table_of(*x), table_of(valid(y, "y")), weights);
    if (y) throw std::invalid_argument("y must be NULL for a detector");
    update(*learner, table_of(*x), no_targets(x->rows), weights);
  });
}

elmcore_status elmcore_learner_scores(elmcore_learner* learner, const elmcore_matrix* x,
                                      double* scores) {
  return predict(learner, x, {Sink::kDouble, scores});
}

elmcore_status elmcore_learner_classify(elmcore_learner* learner, const elmcore_matrix* x,
                                        int64_t* classes) {
  return predict(learner, x, {Sink::kClass, classes});
}

elmcore_status elmcore_learner_probabilities(elmcore_learner* learner, const elmcore_matrix* x,
                                             double* probabilities) {
  return predict(learner, x, {Sink::kProbabilities, probabilities});
}

elmcore_status elmcore_learner_intervals(elmcore_learner* learner, const elmcore_matrix* x,
                                         double coverage, double* ends) {
  return predict(learner, x, {Sink::kIntervals, ends, coverage});
}

elmcore_status elmcore_learner_freeze(const elmcore_learner* learner,
                                      elmcore_predictor** predictor) {
  return create(predictor, [&] {
    Model model = model_of(settled(learner));
    return new_predictor(std::move(model), learner->description);
  });
}

elmcore_status elmcore_learner_save(const elmcore_learner* learner, const char* path) {
  return guarded([&] { write_at(file_of(learner, false), given(path, "path")); });
}

elmcore_status elmcore_learner_save_with_rows(const elmcore_learner* learner, const char* path) {
  return guarded([&] { write_at(file_of(learner, true), given(path, "path")); });
}

elmcore_status elmcore_learner_to_memory(const elmcore_learner* learner, int keep_rows, void* file,
                                         size_t* size) {
  return guarded([&] { write_in(file_of(learner, keep_rows != 0), file, size); });
}

void elmcore_learner_free(elmcore_learner* learner) { delete learner; }

elmcore_status elmcore_learner_defer(elmcore_learner* learner, int deferred) {
  return guarded([&] {
    if (deferred) given(learner, "learner")->stream.reserve();
    given(learner, "learner")->deferred = deferred != 0;
  });
}

int64_t elmcore_learner_rows_until_due(const elmcore_learner* learner) {
  return learner ? std::max<Index>(learner->stream.rows_until_due(), 0) : 0;
}

elmcore_status elmcore_learner_work(elmcore_learner* learner) {
  return guarded([&] { given(learner, "learner")->work(); });
}

elmcore_status elmcore_job_new(const elmcore_learner* learner, elmcore_job** job) {
  return create(job, [&] {
    return new elmcore_job{given(learner, "learner")->description, learner->stream};
  });
}

elmcore_status elmcore_job_run(elmcore_job* job) {
  return guarded([&] {
    if (!given(job, "job")->stream) throw std::invalid_argument("the job has run already");
    Stream::Findings findings = job->stream->work();
    if (findings.successor) findings.successor->reserve();
    job->findings = std::move(findings);
    job->stream.reset();
  });
}

elmcore_status elmcore_learner_finish(elmcore_learner* learner, elmcore_job* job) {
  return guarded([&] {
    if (given(job, "job")->description != given(learner, "learner")->description)
      throw std::invalid_argument("the job is that of another learner");
    if (!job->findings) throw std::invalid_argument("the job has not run, or is finished already");
    learner->stream.apply(*std::exchange(job->findings, std::nullopt));
    learner->make_room(learner->stream);
    learner->stream.refresh_threshold();
  });
}

void elmcore_job_free(elmcore_job* job) { delete job; }
