// elmcore for C++17: RAII classes over the C interface. The comments in elmcore.h document each
// function, and docs/embedding.md is the guide.
// Prediction returns a status and never throws. Everything else throws elmcore::Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "elmcore/elmcore.h"

namespace elmcore {
inline namespace v1 {

using Status = elmcore_status;
using FistaOptions = elmcore_fista_options;
using ModelOptions = elmcore_model_options;
using PathOptions = elmcore_path_options;
using SparseView = elmcore_sparse;

class Error : public std::runtime_error {
 public:
  explicit Error(Status status) : std::runtime_error(elmcore_last_error()), status_(status) {}
  Status status() const noexcept { return status_; }

 private:
  Status status_;
};

// A view of a row-major matrix. The caller keeps the numbers alive.
struct MatrixView : elmcore_matrix {
  MatrixView(const float* values, std::int64_t height, std::int64_t width) noexcept
      : elmcore_matrix{values, ELMCORE_FLOAT32, height, width} {}
  MatrixView(const double* values, std::int64_t height, std::int64_t width) noexcept
      : elmcore_matrix{values, ELMCORE_FLOAT64, height, width} {}
  MatrixView(const std::uint8_t* values, std::int64_t height, std::int64_t width) noexcept
      : elmcore_matrix{values, ELMCORE_UINT8, height, width} {}
  MatrixView(const std::int64_t* values, std::int64_t height, std::int64_t width) noexcept
      : elmcore_matrix{values, ELMCORE_INT64, height, width} {}
  // One row.
  template <class T>
  MatrixView(const std::vector<T>& row) noexcept
      : MatrixView(row.data(), 1, static_cast<std::int64_t>(row.size())) {}
};

namespace detail {

inline void check(Status status) {
  if (status != ELMCORE_OK) throw Error(status);
}

struct Free {
  void operator()(elmcore_predictor* handle) const noexcept { elmcore_predictor_free(handle); }
  void operator()(elmcore_learner* handle) const noexcept { elmcore_learner_free(handle); }
  void operator()(elmcore_job* handle) const noexcept { elmcore_job_free(handle); }
  void operator()(elmcore_online_ridge* handle) const noexcept {
    elmcore_online_ridge_free(handle);
  }
};

template <class T>
using Handle = std::unique_ptr<T, Free>;

template <class T, class Function, class... Arguments>
Handle<T> make(Function function, Arguments... arguments) {
  T* handle = nullptr;
  check(function(arguments..., &handle));
  return Handle<T>(handle);
}

// Calls a to_memory function twice: first for the length of the file, and then for its bytes.
template <class Function, class... Arguments>
std::vector<char> bytes(Function function, Arguments... arguments) {
  std::size_t size = 0;
  check(function(arguments..., nullptr, &size));
  std::vector<char> file(size);
  check(function(arguments..., file.data(), &size));
  return file;
}

inline std::vector<double> room(std::int64_t rows, std::int64_t cols) {
  const bool valid = rows > 0 && cols > 0 && rows <= PTRDIFF_MAX / cols;
  return std::vector<double>(valid ? static_cast<std::size_t>(rows * cols) : 1);
}

}  // namespace detail

inline const char* instruction_set() {
  const char* name = nullptr;
  detail::check(elmcore_instruction_set(&name));
  return name;
}

inline void set_threads(int count) { detail::check(elmcore_set_threads(count)); }

// A model that only predicts. Give each thread its own copy; copies share the weights.
class Predictor {
 public:
  static Predictor load(const std::string& path) {
    return Predictor(detail::make<elmcore_predictor>(elmcore_predictor_load, path.c_str()));
  }
  static Predictor from_memory(const void* file, std::size_t size) {
    return Predictor(detail::make<elmcore_predictor>(elmcore_predictor_from_memory, file, size));
  }
  static Predictor fit_elm(MatrixView x, MatrixView y, const ModelOptions& options = {},
                           const double* weights = nullptr) {
    return Predictor(detail::make<elmcore_predictor>(elmcore_fit_elm, &x, &y, weights, &options));
  }
  static Predictor fit_helm(MatrixView x, MatrixView y,
                            const std::vector<std::int64_t>& layers = {},
                            const ModelOptions& options = {}, const double* weights = nullptr) {
    return Predictor(
        detail::make<elmcore_predictor>(elmcore_fit_helm, &x, &y, weights, layers.data(),
                                        static_cast<std::int64_t>(layers.size()), &options));
  }
  void save(const std::string& path) const {
    detail::check(elmcore_predictor_save(handle_.get(), path.c_str()));
  }
  std::vector<char> to_memory() const {
    return detail::bytes(elmcore_predictor_to_memory, handle_.get());
  }
  Predictor(const Predictor& other)
      : handle_(detail::make<elmcore_predictor>(elmcore_predictor_copy, other.handle_.get())) {}
  Predictor(Predictor&&) noexcept = default;
  Predictor& operator=(Predictor other) noexcept {
    handle_.swap(other.handle_);
    return *this;
  }

  std::int64_t inputs() const noexcept { return elmcore_predictor_inputs(handle_.get()); }
  std::int64_t outputs() const noexcept { return elmcore_predictor_outputs(handle_.get()); }
  std::int64_t classes() const noexcept { return elmcore_predictor_classes(handle_.get()); }
  const char* label(std::int64_t number) const noexcept {
    return elmcore_predictor_label(handle_.get(), number);
  }
  const char* feature_name(std::int64_t number) const noexcept {
    return elmcore_predictor_feature_name(handle_.get(), number);
  }

  // Parses a row of text into `row`, which must have room for inputs() numbers.
  [[nodiscard]] Status read_row(const std::vector<const char*>& cells, double* row,
                                std::int64_t* bad_column = nullptr) const noexcept {
    return elmcore_read_row(handle_.get(), cells.data(), static_cast<std::int64_t>(cells.size()),
                            row, bad_column);
  }
  [[nodiscard]] Status scores(MatrixView x, double* out) noexcept {
    return elmcore_scores(handle_.get(), &x, out);
  }
  [[nodiscard]] Status classify(MatrixView x, std::int64_t* out) noexcept {
    return elmcore_classify(handle_.get(), &x, out);
  }
  [[nodiscard]] Status probabilities(MatrixView x, double* out) noexcept {
    return elmcore_probabilities(handle_.get(), &x, out);
  }
  [[nodiscard]] Status intervals(MatrixView x, double coverage, double* ends) noexcept {
    return elmcore_intervals(handle_.get(), &x, coverage, ends);
  }

 private:
  friend class Learner;
  explicit Predictor(detail::Handle<elmcore_predictor> handle) : handle_(std::move(handle)) {}

  detail::Handle<elmcore_predictor> handle_;
};

// A learner's slow work, for another thread to run.
class Job {
 public:
  void run() { detail::check(elmcore_job_run(handle_.get())); }

 private:
  friend class Learner;
  explicit Job(detail::Handle<elmcore_job> handle) : handle_(std::move(handle)) {}

  detail::Handle<elmcore_job> handle_;
};

class Learner {
 public:
  Learner(std::int64_t inputs, std::int64_t targets, const ModelOptions& options = {})
      : handle_(detail::make<elmcore_learner>(elmcore_learner_new, inputs, targets, &options)) {}
  static Learner detector(std::int64_t inputs, double contamination = 0,
                          const ModelOptions& options = {}) {
    return Learner(
        detail::make<elmcore_learner>(elmcore_detector_new, inputs, contamination, &options));
  }
  static Learner load(const std::string& path) {
    return Learner(detail::make<elmcore_learner>(elmcore_learner_load, path.c_str()));
  }
  static Learner from_memory(const void* file, std::size_t size) {
    return Learner(detail::make<elmcore_learner>(elmcore_learner_from_memory, file, size));
  }

  std::int64_t inputs() const noexcept { return elmcore_learner_inputs(handle_.get()); }
  std::int64_t outputs() const noexcept { return elmcore_learner_outputs(handle_.get()); }
  std::int64_t classes() const noexcept { return elmcore_learner_classes(handle_.get()); }
  const char* label(std::int64_t number) const noexcept {
    return elmcore_learner_label(handle_.get(), number);
  }
  const char* feature_name(std::int64_t number) const noexcept {
    return elmcore_learner_feature_name(handle_.get(), number);
  }

  [[nodiscard]] Status read_row(const std::vector<const char*>& cells, double* row,
                                std::int64_t* bad_column = nullptr) const noexcept {
    return elmcore_learner_read_row(handle_.get(), cells.data(),
                                    static_cast<std::int64_t>(cells.size()), row, bad_column);
  }
  [[nodiscard]] Status scores(MatrixView x, double* out) noexcept {
    return elmcore_learner_scores(handle_.get(), &x, out);
  }
  [[nodiscard]] Status classify(MatrixView x, std::int64_t* out) noexcept {
    return elmcore_learner_classify(handle_.get(), &x, out);
  }
  [[nodiscard]] Status probabilities(MatrixView x, double* out) noexcept {
    return elmcore_learner_probabilities(handle_.get(), &x, out);
  }
  [[nodiscard]] Status intervals(MatrixView x, double coverage, double* ends) noexcept {
    return elmcore_learner_intervals(handle_.get(), &x, coverage, ends);
  }

  void update(MatrixView x, MatrixView y, const double* weights = nullptr) {
    detail::check(elmcore_learner_update(handle_.get(), &x, &y, weights));
  }
  // For an outlier detector, which has no targets.
  void update(MatrixView x, const double* weights = nullptr) {
    detail::check(elmcore_learner_update(handle_.get(), &x, nullptr, weights));
  }
  void save(const std::string& path, bool keep_rows = false) const {
    const auto write = keep_rows ? elmcore_learner_save_with_rows : elmcore_learner_save;
    detail::check(write(handle_.get(), path.c_str()));
  }
  std::vector<char> to_memory(bool keep_rows = false) const {
    return detail::bytes(elmcore_learner_to_memory, handle_.get(), keep_rows);
  }
  Predictor freeze() const {
    return Predictor(detail::make<elmcore_predictor>(elmcore_learner_freeze, handle_.get()));
  }

  void defer(bool deferred = true) {
    detail::check(elmcore_learner_defer(handle_.get(), deferred));
  }
  std::int64_t rows_until_due() const noexcept {
    return elmcore_learner_rows_until_due(handle_.get());
  }
  void work() { detail::check(elmcore_learner_work(handle_.get())); }
  Job job() const { return Job(detail::make<elmcore_job>(elmcore_job_new, handle_.get())); }
  void finish(Job& done) {
    detail::check(elmcore_learner_finish(handle_.get(), done.handle_.get()));
  }

 private:
  explicit Learner(detail::Handle<elmcore_learner> handle) : handle_(std::move(handle)) {}

  detail::Handle<elmcore_learner> handle_;
};

inline std::vector<double> ridge(MatrixView a, MatrixView b, double alpha,
                                 const double* weights = nullptr) {
  std::vector<double> x = detail::room(a.cols, b.cols);
  detail::check(elmcore_ridge(&a, &b, alpha, weights, x.data()));
  return x;
}

inline std::vector<double> pinv(MatrixView a, double alpha = 0) {
  std::vector<double> x = detail::room(a.cols, a.rows);
  detail::check(elmcore_pinv(&a, alpha, x.data()));
  return x;
}

struct FistaResult : elmcore_fista_summary {
  std::vector<double> x;
};

inline FistaResult fista(MatrixView a, MatrixView b, const FistaOptions& options,
                         const MatrixView* start = nullptr) {
  FistaResult result{{}, detail::room(a.cols, b.cols)};
  detail::check(elmcore_fista(&a, &b, &options, start, result.x.data(), &result));
  return result;
}

inline std::vector<double> sparse_ridge(const SparseView& a, MatrixView b, double alpha,
                                        const double* weights = nullptr, int* converged = nullptr) {
  std::vector<double> x = detail::room(a.cols, b.cols);
  detail::check(elmcore_sparse_ridge(&a, &b, alpha, weights, x.data(), converged));
  return x;
}

struct FistaPath {
  std::vector<double> x, intercepts;  // those of each penalty, one after another
  std::vector<elmcore_path_point> points;
};

namespace detail {

template <class Function, class A>
FistaPath path(Function function, const A& a, MatrixView b, const PathOptions& options) {
  FistaPath found{{}, room(options.count, b.cols), {}};
  found.x = room(a.cols, static_cast<std::int64_t>(found.intercepts.size()));
  found.points.resize(room(options.count, 1).size());
  check(function(&a, &b, &options, found.x.data(), found.intercepts.data(), found.points.data()));
  return found;
}

}  // namespace detail

inline FistaPath fista_path(MatrixView a, MatrixView b, const PathOptions& options) {
  return detail::path(elmcore_fista_path, a, b, options);
}

inline FistaPath sparse_fista_path(const SparseView& a, MatrixView b, const PathOptions& options) {
  return detail::path(elmcore_sparse_fista_path, a, b, options);
}

class OnlineRidge {
 public:
  OnlineRidge(std::int64_t features, std::int64_t targets, double alpha, double forgetting = 1)
      : handle_(detail::make<elmcore_online_ridge>(elmcore_online_ridge_new, features, targets,
                                                   alpha, forgetting)),
        features_(features),
        targets_(targets) {}

  void update(MatrixView a, MatrixView b, const double* weights = nullptr) {
    detail::check(elmcore_online_ridge_update(handle_.get(), &a, &b, weights));
  }
  void remove(MatrixView a, MatrixView b, const double* weights = nullptr) {
    detail::check(elmcore_online_ridge_remove(handle_.get(), &a, &b, weights));
  }
  void merge(const OnlineRidge& later) {
    detail::check(elmcore_online_ridge_merge(handle_.get(), later.handle_.get()));
  }
  std::vector<double> solve() const {
    std::vector<double> x = detail::room(features_, targets_);
    detail::check(elmcore_online_ridge_solve(handle_.get(), x.data()));
    return x;
  }

 private:
  detail::Handle<elmcore_online_ridge> handle_;
  std::int64_t features_, targets_;
};

}  // namespace v1
}  // namespace elmcore
