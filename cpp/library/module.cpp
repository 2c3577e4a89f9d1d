// Built once for each instruction set.
#include "module.hpp"

#include <cmath>
#include <system_error>

#include "elmcore/kernels/threads.hpp"
#include "elmcore/runtime/model_file.hpp"

namespace elmcore::library {
namespace {

elmcore_status status_of(const std::exception& error) {
  if (dynamic_cast<const BadModelFile*>(&error)) return ELMCORE_BAD_FILE;
  if (dynamic_cast<const std::invalid_argument*>(&error)) return ELMCORE_BAD_ARGUMENT;
  if (dynamic_cast<const std::overflow_error*>(&error)) return ELMCORE_OVERFLOW;
  if (dynamic_cast<const std::system_error*>(&error)) return ELMCORE_CANNOT_OPEN;
  if (dynamic_cast<const std::bad_alloc*>(&error)) return ELMCORE_OUT_OF_MEMORY;
  return ELMCORE_FAILED;
}

}  // namespace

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

extern "C" ELMCORE_API const elmcore::library::Backend* elmcore_backend() {
  using namespace elmcore::library;
  static const Backend backend = [] {
    Backend filled{};
    filled.status_of = status_of;
    filled.set_threads = elmcore::set_thread_count;
    offer_models(filled);
    offer_solvers(filled);
    return filled;
  }();
  return &backend;
}
