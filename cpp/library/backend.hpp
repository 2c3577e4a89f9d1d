// The seam between the library, which is built for the baseline, and the module that holds the
// core for one instruction set. No Eigen type crosses it. The library has checked every pointer and
// matrix; the module checks the values, and throws.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#if defined(_WIN32)
#define ELMCORE_API __declspec(dllexport)
#else
#define ELMCORE_API __attribute__((visibility("default")))
#endif
#include "elmcore/elmcore.h"

namespace elmcore::library {

enum class Answer { kScores, kClasses, kProbabilities };

struct Description {
  std::int64_t inputs, outputs, classes;
  std::vector<std::string> labels, feature_names;
};

}  // namespace elmcore::library

struct elmcore_predictor {
  virtual ~elmcore_predictor() = default;
  virtual const elmcore::library::Description& description() const noexcept = 0;
  virtual elmcore_predictor* copy() const = 0;
  virtual elmcore_status run(const elmcore_matrix& x, elmcore::library::Answer answer,
                             void* out) noexcept = 0;
};

struct elmcore_learner {
  virtual ~elmcore_learner() = default;
  virtual void update(const elmcore_matrix& x, const elmcore_matrix& y, const double* weights) = 0;
  virtual elmcore_predictor* freeze() const = 0;
};

struct elmcore_online_ridge {
  virtual ~elmcore_online_ridge() = default;
  virtual void update(const elmcore_matrix& a, const elmcore_matrix& b, const double* weights) = 0;
  virtual void remove(const elmcore_matrix& a, const elmcore_matrix& b, const double* weights) = 0;
  virtual void merge(const elmcore_online_ridge& later) = 0;
  virtual void solve(double* x) const = 0;
};

namespace elmcore::library {

struct Backend {
  // The status for an exception of the module's, whose own types only it can tell apart.
  elmcore_status (*status_of)(const std::exception& error);
  void (*set_threads)(int count);
  elmcore_predictor* (*load_predictor)(const char* path);
  elmcore_predictor* (*read_predictor)(const void* file, std::size_t size);
  elmcore_learner* (*load_learner)(const char* path);
  void (*ridge)(const elmcore_matrix& a, const elmcore_matrix& b, double alpha,
                const double* weights, double* x);
  void (*pinv)(const elmcore_matrix& a, double alpha, double* x);
  elmcore_fista_summary (*fista)(const elmcore_matrix& a, const elmcore_matrix& b,
                                 const elmcore_fista_options& options, const elmcore_matrix* start,
                                 double* x);
  elmcore_online_ridge* (*new_online_ridge)(std::int64_t features, std::int64_t targets,
                                            double alpha, double forgetting);
};

struct Module {
  std::string instruction_set;
  const Backend* backend;
};

// Loads the best module that the processor and ELMCORE_ISA allow, once. Throws if it cannot.
const Module& module();

}  // namespace elmcore::library
