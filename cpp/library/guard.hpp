// What the files of the library share: checks of pointers and shapes, and exceptions turned into
// statuses.
#pragma once

#include <stdexcept>
#include <string>

#if defined(_WIN32)
#define ELMCORE_API __declspec(dllexport)
#else
#define ELMCORE_API __attribute__((visibility("default")))
#endif
#include "data/table.hpp"
#include "elmcore/elmcore.h"

namespace elmcore::library {

// Throws if ELMCORE_ISA or the processor rules out all that were built.
void require_kernels();
// Keeps the message for elmcore_last_error.
elmcore_status report(const std::exception& error) noexcept;

template <class Work>
elmcore_status guarded(const Work& work) noexcept {
  bool chosen = false;
  try {
    require_kernels();
    chosen = true;
    work();
    return ELMCORE_OK;
  } catch (const std::exception& error) {
    const elmcore_status status = report(error);
    return chosen ? status : ELMCORE_FAILED;
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (!pointer) throw std::invalid_argument(std::string(name) + " is null");
  return pointer;
}

// The result is null after a failure.
template <class T, class Make>
elmcore_status create(T** result, const Make& make) noexcept {
  if (result) *result = nullptr;
  return guarded([&] {
    given(result, "the place for the result");
    *result = make();
  });
}

// Null if the matrix can be read.
const char* flaw_of(const elmcore_matrix* matrix) noexcept;
const elmcore_matrix& valid(const elmcore_matrix* matrix, const char* name);
Table table_of(const elmcore_matrix& matrix) noexcept;
// Throws std::invalid_argument unless each is finite and not negative.
void check_weights(const double* weights, Index rows);

}  // namespace elmcore::library
