// Models that are trained here: at once, or row by row.
#include <cmath>
#include <utility>

#include "description.hpp"
#include "training/standalone.hpp"

using namespace elmcore;
using namespace elmcore::library;

struct elmcore_learner {
  Stream stream;
  std::shared_ptr<const Description> description;
  Entries python = {};  // the estimator that its file held
};

namespace {

constexpr Index kStreamNodes = 500, kWarmUpRows = 1000, kMostCount = Index{1} << 31;

Index count_of(std::int64_t value, const char* name, Index least = 0) {
  if (value >= least && value < kMostCount) return value;
  throw std::invalid_argument(std::string(name) + " must be from " + std::to_string(least) +
                              " to 2147483647; got " + std::to_string(value));
}

std::optional<double> setting_of(double value, const char* name, double most) {
  if (!(value >= 0 && value <= most))
    throw std::invalid_argument(std::string(name) + " is negative, NaN or too large");
  return value > 0 ? std::optional(value) : std::nullopt;
}

NetworkOptions network_options(const elmcore_model_options& options) {
  if (count_of(options.classes, "classes") == 1)
    throw std::invalid_argument("classes must be 0, or at least 2");
  NetworkOptions found;
  if (count_of(options.hidden, "hidden") > 0) found.nodes = options.hidden;
  found.linear = !found.nodes;
  found.choices.alpha = setting_of(options.alpha, "alpha", OnlineRidge::kMostAlpha);
  found.choices.gain = setting_of(options.gain, "gain", 1e6);
  if (options.activation) {
    const auto end = kActivationNames.begin() + kAdditiveActivations;
    if (std::find(kActivationNames.begin(), end, options.activation) == end)
      throw std::invalid_argument(std::string("there is no activation '") + options.activation +
                                  "'");
    found.choices.activation = activation_named(options.activation);
  }
  found.seed = options.seed;
  return found;
}

template <class Adjust>
elmcore_status fit(const elmcore_matrix* x, const elmcore_matrix* y, const double* weights,
                   const elmcore_model_options* given_options, elmcore_predictor** predictor,
                   const Adjust& adjust) {
  return create(predictor, [&] {
    const elmcore_model_options options = given_options ? *given_options : elmcore_model_options{};
    NetworkOptions network = network_options(options);
    adjust(network);
    check_weights(weights, valid(x, "x").rows);
    Model model =
        fit_model(table_of(*x), table_of(valid(y, "y")), options.classes, weights, network);
    auto description = Description::of_numbers(x->cols, model.chain.outputs(), options.classes);
    return new_predictor(std::move(model), std::move(description));
  });
}

// Settling and saving change no answer but by calibration, so the interface counts them as const.
OnlineModel& model_in(const elmcore_learner* learner) {
  OnlineModel* model = const_cast<elmcore_learner*>(given(learner, "learner"))->stream.model();
  if (!model) throw std::invalid_argument("the learner has not had a row yet");
  return *model;
}

elmcore_status predict(elmcore_learner* learner, const elmcore_matrix* x, Sink sink) noexcept {
  OnlineModel* model = learner ? learner->stream.model() : nullptr;
  if (!model) return ELMCORE_BAD_ARGUMENT;
  return answer(*model, x, sink,
                [&](const Table& rows) { return status_of(model->predict(rows, sink)); });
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

// Python's state, without the parts that learning here outdates. Those also hold its training rows.
Entries python_entries(ModelFile& file) {
  Entries found = entries_of(file, {"state", "design"});
  const auto state = found.find("state");
  if (state == found.end()) return found;
  std::string& text = state->second;
  for (const std::string part : {"Learner", "Sightings", "WarmUp"}) {
    // A user's dict may have such a key, but then follows the key "dict".
    const std::string key = "{\"" + part + "\": ", dict = "\"dict\": ";
    for (std::size_t at = dict.size(); (at = text.find(key + "{", at)) != text.npos;) {
      const bool is_part = text.compare(at - dict.size(), dict.size(), dict) != 0;
      at += key.size();
      if (is_part) text.replace(at, end_of_object(text, at) - at, "null");
    }
  }
  for (auto entry = std::next(state); entry != found.end();) {
    const bool used = text.find('"' + entry->first + '"') != text.npos;
    entry = used ? std::next(entry) : found.erase(entry);
  }
  return found;
}

elmcore_status save(const elmcore_learner* learner, const char* path, bool keep_rows) {
  return guarded([&] {
    ModelWriter file;
    model_in(learner).write(file, keep_rows);
    add_entries(file, learner->description->entries);
    add_entries(file, learner->python);
    if (const auto& settings = learner->stream.settings()) {
      file.add("design",
               Matrix<double>{{settings->gain,
                               static_cast<double>(static_cast<int>(settings->front.scaling))}});
    }
    if (learner->stream.settings() || !learner->python.empty())
      file.add("online.newer", Matrix<double>{{1.0}});
    write_in_place_of(file, given(path, "path"));
  });
}

}  // namespace

elmcore_status elmcore_fit_elm(const elmcore_matrix* x, const elmcore_matrix* y,
                               const double* weights, const elmcore_model_options* options,
                               elmcore_predictor** predictor) {
  return fit(x, y, weights, options, predictor,
             [](NetworkOptions& network) { network.rules = network.linear; });
}

elmcore_status elmcore_fit_helm(const elmcore_matrix* x, const elmcore_matrix* y,
                                const double* weights, const int64_t* layers, int64_t depth,
                                const elmcore_model_options* options,
                                elmcore_predictor** predictor) {
  return fit(x, y, weights, options, predictor, [&](NetworkOptions& network) {
    std::vector<Index> widths;
    if (count_of(depth, "depth") > 100) throw std::invalid_argument("depth must be at most 100");
    for (Index i = 0; i < depth; ++i)
      widths.push_back(count_of(given(layers, "layers")[i], "a layer", 1));
    network.encoder_widths = depth > 0 ? std::optional(widths) : std::nullopt;
    network.linear = network.linear && depth == 0;
    network.choices.activation = network.choices.activation.value_or(Activation::kSine);
  });
}

elmcore_status elmcore_learner_new(int64_t inputs, int64_t targets,
                                   const elmcore_model_options* given_options,
                                   elmcore_learner** learner) {
  return create(learner, [&] {
    const elmcore_model_options options = given_options ? *given_options : elmcore_model_options{};
    NetworkOptions network = network_options(options);
    network.nodes = network.nodes.value_or(kStreamNodes);
    if (options.classes && targets != 1)
      throw std::invalid_argument("targets must be 1 for a classifier");
    Stream stream({count_of(inputs, "inputs", 1), count_of(targets, "targets", 1), options.classes,
                   std::move(network), options.forgetting == 0 ? 1 : options.forgetting,
                   count_of(options.warm_up, "warm_up") ? options.warm_up : kWarmUpRows});
    const Index outputs = options.classes ? label_columns(options.classes) : targets;
    return new elmcore_learner{std::move(stream),
                               Description::of_numbers(inputs, outputs, options.classes)};
  });
}

elmcore_status elmcore_learner_load(const char* path, elmcore_learner** learner) {
  return create(learner, [&] {
    ModelFile file = file_at(given(path, "path"));
    OnlineModel model = OnlineModel::read(file);
    auto description =
        std::make_shared<const Description>(file, model.inputs(), model.outputs(), model.classes());
    // An older file does not say where Python's rows enter.
    Entries python = file.has("online.stream") ? python_entries(file) : Entries();
    return new elmcore_learner{Stream(std::move(model)), std::move(description), std::move(python)};
  });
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

elmcore_status elmcore_learner_update(elmcore_learner* learner, const elmcore_matrix* x,
                                      const elmcore_matrix* y, const double* weights) {
  return guarded([&] {
    Stream& stream = given(learner, "learner")->stream;
    check_weights(weights, valid(x, "x").rows);
    stream.learn(table_of(*x), table_of(valid(y, "y")), weights);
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
    Model model = model_in(learner).settle();
    return new_predictor(std::move(model), learner->description);
  });
}

elmcore_status elmcore_learner_save(const elmcore_learner* learner, const char* path) {
  return save(learner, path, false);
}

elmcore_status elmcore_learner_save_with_rows(const elmcore_learner* learner, const char* path) {
  return save(learner, path, true);
}

void elmcore_learner_free(elmcore_learner* learner) { delete learner; }
