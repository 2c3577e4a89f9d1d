#include <atomic>
#include <limits>
#include <utility>

#include "description.hpp"

using namespace elmcore;
using namespace elmcore::library;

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

elmcore_predictor* library::new_predictor(Model model,
                                          std::shared_ptr<const Description> description) {
  return new elmcore_predictor(std::make_shared<const FrozenModel>(std::move(model)),
                               std::move(description));
}

namespace {

elmcore_predictor* predictor_of(ModelFile file) {
  Model model = Model::read(file);
  auto description = std::make_shared<const Description>(
      file, model.chain.inputs(), model.chain.outputs(), model.settings.classes);
  return new_predictor(std::move(model), std::move(description));
}

elmcore_status predict(elmcore_predictor* predictor, const elmcore_matrix* x, Sink sink) noexcept {
  if (!predictor) return ELMCORE_BAD_ARGUMENT;
  return answer(*predictor->model, *predictor->description, x, sink, [&](const Table& rows) {
    // Two threads in one workspace would get wrong answers, and no sign of it.
    if (predictor->busy.test_and_set(std::memory_order_acquire)) return ELMCORE_BUSY;
    const auto fault = predictor->model->run(rows, 0, rows.rows, sink, predictor->workspace);
    predictor->busy.clear(std::memory_order_release);
    return status_of(fault);
  });
}

ModelWriter file_of(const elmcore_predictor* predictor) {
  const FrozenModel& model = *given(predictor, "predictor")->model;
  ModelWriter file;
  write_model(file, model.records(), model.settings());
  add_entries(file, predictor->description->entries);
  return file;
}

}  // namespace

elmcore_status elmcore_predictor_load(const char* path, elmcore_predictor** predictor) {
  return create(predictor, [&] { return predictor_of(file_at(given(path, "path"))); });
}

elmcore_status elmcore_predictor_from_memory(const void* file, size_t size,
                                             elmcore_predictor** predictor) {
  return create(predictor, [&] { return predictor_of(file_in(file, size)); });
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
  return predictor ? predictor->description->label(number) : nullptr;
}

const char* elmcore_predictor_feature_name(const elmcore_predictor* predictor, int64_t number) {
  return predictor ? predictor->description->feature_name(number) : nullptr;
}

elmcore_status elmcore_predictor_save(const elmcore_predictor* predictor, const char* path) {
  return guarded([&] { write_at(file_of(predictor), given(path, "path")); });
}

elmcore_status elmcore_predictor_to_memory(const elmcore_predictor* predictor, void* file,
                                           size_t* size) {
  return guarded([&] { write_in(file_of(predictor), file, size); });
}

void elmcore_predictor_free(elmcore_predictor* predictor) { delete predictor; }

elmcore_status elmcore_read_row(const elmcore_predictor* predictor, const char* const* cells,
                                int64_t count, double* row, int64_t* bad_column) {
  if (bad_column) *bad_column = -1;
  return predictor ? predictor->description->read_row(cells, count, row, bad_column)
                   : ELMCORE_BAD_ARGUMENT;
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
