// The functions of elmcore.h: checks of pointers and shapes, and exceptions turned into statuses.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <iterator>

#include "backend.hpp"

namespace {

using elmcore::library::Answer;
using elmcore::library::Backend;
using elmcore::library::module;

thread_local char last_error[512];

template <class Work>
elmcore_status guarded(const Work& work) noexcept {
  const Backend* backend = nullptr;
  try {
    backend = module().backend;
    work(*backend);
    return ELMCORE_OK;
  } catch (const std::exception& error) {
    (void)std::snprintf(last_error, sizeof last_error, "%s", error.what());
    return backend ? backend->status_of(error) : ELMCORE_FAILED;
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (!pointer) throw std::invalid_argument(std::string(name) + " is null");
  return pointer;
}

// Null if the matrix can be read.
const char* flaw_of(const elmcore_matrix* matrix) noexcept {
  if (!matrix || !matrix->data) return " is null";
  if (matrix->type < ELMCORE_FLOAT32 || matrix->type > ELMCORE_INT64) return " has an unknown type";
  if (matrix->rows < 1 || matrix->cols < 1) return " needs at least one row and one column";
  if (static_cast<double>(matrix->rows) * static_cast<double>(matrix->cols) > 0x1p48)
    return " is larger than any memory";
  return nullptr;
}

const elmcore_matrix& valid(const elmcore_matrix* matrix, const char* name) {
  if (const char* flaw = flaw_of(matrix)) throw std::invalid_argument(std::string(name) + flaw);
  return *matrix;
}

// The result is null after a failure.
template <class T, class Make>
elmcore_status create(T** result, const Make& make) noexcept {
  if (result) *result = nullptr;
  return guarded([&](const Backend& backend) {
    given(result, "the place for the result");
    *result = make(backend);
  });
}

elmcore_status predict(elmcore_predictor* predictor, const elmcore_matrix* x, Answer answer,
                       void* out) noexcept {
  if (!predictor || !x) return ELMCORE_BAD_ARGUMENT;
  const elmcore::library::Description& model = predictor->description();
  if (x->cols != model.inputs || (answer != Answer::kScores && model.classes == 0))
    return ELMCORE_BAD_ARGUMENT;
  if (x->rows == 0) return ELMCORE_OK;
  return flaw_of(x) || !out ? ELMCORE_BAD_ARGUMENT : predictor->run(*x, answer, out);
}

const char* text_at(const std::vector<std::string>& texts, std::int64_t number) noexcept {
  const auto place = static_cast<std::size_t>(number);
  return place < texts.size() ? texts[place].c_str() : nullptr;
}

}  // namespace

const char* elmcore_status_text(elmcore_status status) {
  static const char* const texts[] = {
      "no error",
      "an argument is null, out of range or of the wrong shape, or the model has no classes",
      "the input holds NaN or infinity",
      "the numbers are so large that the result overflows",
      "another thread is using this predictor; give each thread a copy",
      "the file cannot be opened",
      "the file is not a model file, is damaged, or is of a newer version",
      "there is not enough memory",
      "elmcore failed"};
  return texts[std::min<std::size_t>(status, std::size(texts) - 1)];
}

const char* elmcore_last_error() { return last_error; }

const char* elmcore_version() { return ELMCORE_VERSION; }

elmcore_status elmcore_instruction_set(const char** name) {
  return guarded([&](const Backend&) { *given(name, "name") = module().instruction_set.c_str(); });
}

elmcore_status elmcore_set_threads(int count) {
  return guarded([&](const Backend& backend) {
    if (count < 1) throw std::invalid_argument("count must be at least 1");
    backend.set_threads(count);
  });
}

elmcore_status elmcore_predictor_load(const char* path, elmcore_predictor** predictor) {
  return create(predictor, [&](const Backend& backend) {
    return backend.load_predictor(given(path, "path"));
  });
}

elmcore_status elmcore_predictor_from_memory(const void* file, size_t size,
                                             elmcore_predictor** predictor) {
  return create(predictor, [&](const Backend& backend) {
    return backend.read_predictor(size ? given(file, "file") : "", size);
  });
}

elmcore_status elmcore_predictor_copy(const elmcore_predictor* predictor,
                                      elmcore_predictor** copy) {
  return create(copy, [&](const Backend&) { return given(predictor, "predictor")->copy(); });
}

int64_t elmcore_predictor_inputs(const elmcore_predictor* predictor) {
  return predictor ? predictor->description().inputs : 0;
}

int64_t elmcore_predictor_outputs(const elmcore_predictor* predictor) {
  return predictor ? predictor->description().outputs : 0;
}

int64_t elmcore_predictor_classes(const elmcore_predictor* predictor) {
  return predictor ? predictor->description().classes : 0;
}

const char* elmcore_predictor_label(const elmcore_predictor* predictor, int64_t number) {
  return predictor ? text_at(predictor->description().labels, number) : nullptr;
}

const char* elmcore_predictor_feature_name(const elmcore_predictor* predictor, int64_t number) {
  return predictor ? text_at(predictor->description().feature_names, number) : nullptr;
}

void elmcore_predictor_free(elmcore_predictor* predictor) { delete predictor; }

elmcore_status elmcore_scores(elmcore_predictor* predictor, const elmcore_matrix* x,
                              double* scores) {
  return predict(predictor, x, Answer::kScores, scores);
}

elmcore_status elmcore_classify(elmcore_predictor* predictor, const elmcore_matrix* x,
                                int64_t* classes) {
  return predict(predictor, x, Answer::kClasses, classes);
}

elmcore_status elmcore_probabilities(elmcore_predictor* predictor, const elmcore_matrix* x,
                                     double* probabilities) {
  return predict(predictor, x, Answer::kProbabilities, probabilities);
}

elmcore_status elmcore_learner_load(const char* path, elmcore_learner** learner) {
  return create(learner,
                [&](const Backend& backend) { return backend.load_learner(given(path, "path")); });
}

elmcore_status elmcore_learner_update(elmcore_learner* learner, const elmcore_matrix* x,
                                      const elmcore_matrix* y, const double* weights) {
  return guarded([&](const Backend&) {
    given(learner, "learner")->update(valid(x, "x"), valid(y, "y"), weights);
  });
}

elmcore_status elmcore_learner_freeze(const elmcore_learner* learner,
                                      elmcore_predictor** predictor) {
  return create(predictor, [&](const Backend&) { return given(learner, "learner")->freeze(); });
}

void elmcore_learner_free(elmcore_learner* learner) { delete learner; }

elmcore_status elmcore_ridge(const elmcore_matrix* a, const elmcore_matrix* b, double alpha,
                             const double* weights, double* x) {
  return guarded([&](const Backend& backend) {
    backend.ridge(valid(a, "A"), valid(b, "B"), alpha, weights, given(x, "x"));
  });
}

elmcore_status elmcore_pinv(const elmcore_matrix* a, double alpha, double* x) {
  return guarded(
      [&](const Backend& backend) { backend.pinv(valid(a, "A"), alpha, given(x, "x")); });
}

elmcore_status elmcore_fista(const elmcore_matrix* a, const elmcore_matrix* b,
                             const elmcore_fista_options* options, const elmcore_matrix* start,
                             double* x, elmcore_fista_summary* summary) {
  return guarded([&](const Backend& backend) {
    const elmcore_fista_summary found =
        backend.fista(valid(a, "A"), valid(b, "B"), *given(options, "options"),
                      start ? &valid(start, "start") : nullptr, given(x, "x"));
    if (summary) *summary = found;
  });
}

elmcore_status elmcore_online_ridge_new(int64_t features, int64_t targets, double alpha,
                                        double forgetting, elmcore_online_ridge** solver) {
  return create(solver, [&](const Backend& backend) {
    return backend.new_online_ridge(features, targets, alpha, forgetting);
  });
}

elmcore_status elmcore_online_ridge_update(elmcore_online_ridge* solver, const elmcore_matrix* a,
                                           const elmcore_matrix* b, const double* weights) {
  return guarded([&](const Backend&) {
    given(solver, "solver")->update(valid(a, "A"), valid(b, "B"), weights);
  });
}

elmcore_status elmcore_online_ridge_remove(elmcore_online_ridge* solver, const elmcore_matrix* a,
                                           const elmcore_matrix* b, const double* weights) {
  return guarded([&](const Backend&) {
    given(solver, "solver")->remove(valid(a, "A"), valid(b, "B"), weights);
  });
}

elmcore_status elmcore_online_ridge_merge(elmcore_online_ridge* solver,
                                          const elmcore_online_ridge* later) {
  return guarded([&](const Backend&) { given(solver, "solver")->merge(*given(later, "later")); });
}

elmcore_status elmcore_online_ridge_solve(const elmcore_online_ridge* solver, double* x) {
  return guarded([&](const Backend&) { given(solver, "solver")->solve(given(x, "x")); });
}

void elmcore_online_ridge_free(elmcore_online_ridge* solver) { delete solver; }
