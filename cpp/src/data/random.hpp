#pragma once

#include "data/matrix.hpp"
#include "simd/random.hpp"

namespace elmcore {

template <class T>
Matrix<T> bell_matrix(Index rows, Index cols, Random random) {
  Matrix<T> matrix(rows, cols);
  kernels<T>().draw_bells(random, 1, matrix.data(), matrix.size());
  return matrix;
}

}  // namespace elmcore
