#include "guard.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <iterator>
#include <system_error>

#include "model/model_file.hpp"
#include "platform/threads.hpp"

namespace elmcore::library {
namespace {

thread_local char last_error[512];

}  // namespace

void require_kernels() {
  [[maybe_unused]] static const char* const chosen = (choose_kernels(), kernels().name);
}

elmcore_status report(const std::exception& error) noexcept {
  (void)std::snprintf(last_error, sizeof last_error, "%s", error.what());
  if (dynamic_cast<const BadModelFile*>(&error)) return ELMCORE_BAD_FILE;
  if (dynamic_cast<const std::invalid_argument*>(&error)) return ELMCORE_BAD_ARGUMENT;
  if (dynamic_cast<const std::overflow_error*>(&error)) return ELMCORE_OVERFLOW;
  if (dynamic_cast<const std::system_error*>(&error)) return ELMCORE_CANNOT_OPEN;
  if (dynamic_cast<const std::bad_alloc*>(&error)) return ELMCORE_OUT_OF_MEMORY;
  return ELMCORE_FAILED;
}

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

Table table_of(const elmcore_matrix& matrix) noexcept {
  constexpr std::pair<Element, Index> kTypes[] = {
      {Element::kFloat32, 4}, {Element::kFloat64, 8}, {Element::kUint8, 1}, {Element::kInt64, 8}};
  const auto [element, size] = kTypes[matrix.type - ELMCORE_FLOAT32];
  const auto* data = static_cast<const std::byte*>(matrix.data);
  return {data, element, matrix.rows, matrix.cols, matrix.cols * size, size};
}

void check_weights(const double* weights, Index rows) {
  for (Index i = 0; weights && i < rows; ++i) {
    if (weights[i] >= 0 && std::isfinite(weights[i])) continue;
    throw std::invalid_argument("weight " + std::to_string(i) + " is negative, NaN or infinite");
  }
}

}  // namespace elmcore::library

using namespace elmcore::library;

const char* elmcore_status_text(elmcore_status status) {
  static const char* const texts[] = {
      "no error",
      "an argument is null, out of range or of the wrong shape, or the model has no such answer",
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
  return guarded([&] { *given(name, "name") = elmcore::kernels().name; });
}

elmcore_status elmcore_set_threads(int count) {
  return guarded([&] {
    if (count < 1) throw std::invalid_argument("count must be at least 1");
    elmcore::set_thread_count(count);
  });
}
