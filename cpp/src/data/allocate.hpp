#pragma once

#include <string>

#include "data/matrix.hpp"
#include "platform/resources.hpp"

namespace elmcore {

// An uninitialised matrix that may be large. Throws OutOfMemory, naming `what`, if it cannot fit.
template <class T>
Matrix<T> allocate(Index rows, Index cols, const std::string& what) {
  require_memory(static_cast<double>(rows) * static_cast<double>(cols) * sizeof(T), what);
  Matrix<T> matrix(rows, cols);
  advise_huge_pages(matrix.data(), static_cast<std::size_t>(matrix.size()) * sizeof(T));
  return matrix;
}

}  // namespace elmcore
