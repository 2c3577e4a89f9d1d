#include <atomic>
#include <cerrno>
#include <fstream>
#include <limits>
#include <random>
#include <system_error>
#include <utility>

#include "guard.hpp"
#include "model/cells.hpp"
#include "training/readout/online_model.hpp"

using namespace elmcore;
using namespace elmcore::library;

namespace {

struct Description {
  std::int64_t inputs, outputs, classes;
  std::vector<std::string> labels, feature_names;
  CellReader cells;
};

std::shared_ptr<const Description> describe(ModelFile& file, const Model& model) {
  Description found{model.chain.inputs(),          model.chain.outputs(),
                    model.settings.classes,        file.strings("labels"),
                    file.strings("feature_names"), CellReader(file, model.chain.inputs())};
  const auto names = static_cast<Index>(found.feature_names.size());
  if (static_cast<Index>(found.labels.size()) != found.classes || (names && names != found.inputs))
    refuse_damaged("its labels or feature names do not fit its steps");
  return std::make_shared<const Description>(std::move(found));
}

}  // namespace

struct elmcore_predictor {
  elmcore_predictor(std::shared_ptr<const FrozenModel> frozen,
                    std::shared_ptr<const Description> facts)
      : model(std::move(frozen)), description(std::move(facts)) {
    model->reserve(workspace, std::numeric_limits<Index>::max());
  }

  std::shared_ptr<const FrozenModel> model;
  std::shared_ptr<const Description> description;
  Workspace workspace;
  std::atomic_flag busy = ATOMIC_FLAG_INIT;
};

struct elmcore_learner {
  explicit elmcore_learner(ModelFile file)
      : model(OnlineModel::read(file)), description(describe(file, model.model())) {
    for (const std::string& name : file.names()) {
      const std::string family = name.substr(0, name.find('.'));
      for (const char* wanted :
           {"labels", "feature_names", "column_types", "categories", "interface"}) {
        if (family == wanted)
          file.read(name, (lasting[name] = std::string(file.size(name), '\0')).data());
      }
    }
  }

  OnlineModel model;
  std::shared_ptr<const Description> description;
  std::map<std::string, std::string> lasting;  // the entries of its file that learning leaves alone
};

namespace {

void write_in_place_of(const ModelWriter& file, const char* path) {
  const std::filesystem::path target =
      std::filesystem::weakly_canonical(std::filesystem::u8path(path));
  if (std::filesystem::exists(target) && !std::filesystem::is_regular_file(target))
    throw std::invalid_argument(std::string("path must name a regular file; got ") + path);
  const std::filesystem::path draft =
      target.parent_path() / (".elmcore-" + std::to_string(std::random_device()()) + ".tmp");
  std::ofstream out(draft, std::ios::binary);
  file.write([&](std::string_view piece) { out << piece; });
  out.close();
  std::error_code error(out ? 0 : errno ? errno : EIO, std::generic_category()), ignored;
  if (!error) std::filesystem::rename(draft, target, error);
  if (!error) return;
  std::filesystem::remove(draft, ignored);
  throw std::system_error(error, std::string("cannot write ") + path);
}

ModelFile file_at(const char* path) {
  try {
    return ModelFile(std::filesystem::u8path(path));
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), std::string("cannot open ") + path);
  }
}

elmcore_predictor* predictor_of(ModelFile file) {
  Model model = Model::read(file);
  auto description = describe(file, model);
  return new elmcore_predictor(std::make_shared<const FrozenModel>(std::move(model)),
                               std::move(description));
}

elmcore_status predict(elmcore_predictor* predictor, const elmcore_matrix* x, Sink sink) noexcept {
  if (!predictor || !x) return ELMCORE_BAD_ARGUMENT;
  const FrozenModel& model = *predictor->model;
  const bool offered = sink.kind == Sink::kIntervals
                           ? model.has_intervals() && sink.coverage > 0 && sink.coverage < 1
                           : sink.kind == Sink::kDouble || model.classes() > 0;
  if (x->cols != model.inputs() || !offered) return ELMCORE_BAD_ARGUMENT;
  if (x->rows == 0) return ELMCORE_OK;
  if (flaw_of(x) || !sink.data) return ELMCORE_BAD_ARGUMENT;
  // Two threads in one workspace would get wrong answers, and no sign of it.
  if (predictor->busy.test_and_set(std::memory_order_acquire)) return ELMCORE_BUSY;
  const auto fault = model.run(table_of(*x), 0, x->rows, sink, predictor->workspace);
  predictor->busy.clear(std::memory_order_release);
  return !fault ? ELMCORE_OK : fault->in_input ? ELMCORE_NOT_FINITE : ELMCORE_OVERFLOW;
}

const char* text_at(const std::vector<std::string>& texts, std::int64_t number) noexcept {
  const auto place = static_cast<std::size_t>(number);
  return place < texts.size() ? texts[place].c_str() : nullptr;
}

}  // namespace

elmcore_status elmcore_predictor_load(const char* path, elmcore_predictor** predictor) {
  return create(predictor, [&] { return predictor_of(file_at(given(path, "path"))); });
}

elmcore_status elmcore_predictor_from_memory(const void* file, size_t size,
                                             elmcore_predictor** predictor) {
  return create(predictor, [&] {
    return predictor_of(ModelFile(
        std::string_view(static_cast<const char*>(size ? given(file, "file") : ""), size)));
  });
}

elmcore_status elmcore_predictor_copy(const elmcore_predictor* predictor,
                                      elmcore_predictor** copy) {
  return create(copy, [&] {
    return new elmcore_predictor(given(predictor, "predictor")->model, predictor->description);
  });
}

int64_t elmcore_predictor_inputs(const elmcore_predictor* predictor) {
  return predictor ? predictor->description->inputs : 0;
}

int64_t elmcore_predictor_outputs(const elmcore_predictor* predictor) {
  return predictor ? predictor->description->outputs : 0;
}

int64_t elmcore_predictor_classes(const elmcore_predictor* predictor) {
  return predictor ? predictor->description->classes : 0;
}

const char* elmcore_predictor_label(const elmcore_predictor* predictor, int64_t number) {
  return predictor ? text_at(predictor->description->labels, number) : nullptr;
}

const char* elmcore_predictor_feature_name(const elmcore_predictor* predictor, int64_t number) {
  return predictor ? text_at(predictor->description->feature_names, number) : nullptr;
}

void elmcore_predictor_free(elmcore_predictor* predictor) { delete predictor; }

elmcore_status elmcore_read_row(const elmcore_predictor* predictor, const char* const* cells,
                                int64_t count, double* row, int64_t* bad_column) {
  if (bad_column) *bad_column = -1;
  if (!predictor || !cells || !row || count != predictor->description->inputs)
    return ELMCORE_BAD_ARGUMENT;
  for (int64_t j = 0; j < count; ++j) {
    const auto cell = predictor->description->cells.read(j, cells[j] ? cells[j] : "");
    if (!cell) {
      if (bad_column) *bad_column = j;
      return ELMCORE_BAD_ARGUMENT;
    }
    row[j] = *cell;
  }
  return ELMCORE_OK;
}

elmcore_status elmcore_scores(elmcore_predictor* predictor, const elmcore_matrix* x,
                              double* scores) {
  return predict(predictor, x, {Sink::kDouble, scores});
}

elmcore_status elmcore_classify(elmcore_predictor* predictor, const elmcore_matrix* x,
                                int64_t* classes) {
  return predict(predictor, x, {Sink::kClass, classes});
}

elmcore_status elmcore_probabilities(elmcore_predictor* predictor, const elmcore_matrix* x,
                                     double* probabilities) {
  return predict(predictor, x, {Sink::kProbabilities, probabilities});
}

elmcore_status elmcore_intervals(elmcore_predictor* predictor, const elmcore_matrix* x,
                                 double coverage, double* ends) {
  return predict(predictor, x, {Sink::kIntervals, ends, coverage});
}

elmcore_status elmcore_learner_load(const char* path, elmcore_learner** learner) {
  return create(learner, [&] { return new elmcore_learner(file_at(given(path, "path"))); });
}

elmcore_status elmcore_learner_update(elmcore_learner* learner, const elmcore_matrix* x,
                                      const elmcore_matrix* y, const double* weights) {
  return guarded([&] {
    OnlineModel& model = given(learner, "learner")->model;
    check_weights(weights, valid(x, "x").rows);
    model.learn(table_of(*x), table_of(valid(y, "y")), weights);
  });
}

elmcore_status elmcore_learner_freeze(const elmcore_learner* learner,
                                      elmcore_predictor** predictor) {
  return create(predictor, [&] {
    auto frozen = std::make_shared<const FrozenModel>(given(learner, "learner")->model.model());
    return new elmcore_predictor(std::move(frozen), learner->description);
  });
}

elmcore_status elmcore_learner_save(const elmcore_learner* learner, const char* path) {
  return guarded([&] {
    ModelWriter file;
    given(learner, "learner")->model.write(file);
    for (const auto& [name, bytes] : learner->lasting)
      file.add(name, 1, 1, static_cast<Index>(bytes.size()), bytes.data(), nullptr);
    write_in_place_of(file, given(path, "path"));
  });
}

void elmcore_learner_free(elmcore_learner* learner) { delete learner; }
