// A large matrix held in one byte a number, for many products with a few vectors.
#pragma once

#include <cstdint>

#include "data/source.hpp"

namespace elmcore {

// In every 384 rows, each column is rounded to 255 levels between its extremes. The vectors
// of a product are rounded to about 15 bits. Results do not depend on the number of threads.
class ByteMatrix {
 public:
  // Reads `source` once. Throws OutOfMemory before that, if it cannot be held.
  explicit ByteMatrix(const Source<float>& source);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  // The squared length of a column's rounding errors, on average. It is not finite if the source
  // was not.
  double noise() const { return noise_; }

  void read_row(Index row, float* out) const;

  // With A this matrix: out = vectors Aᵀ, and out = vectors A.
  void times(ConstView<float> vectors, View<float> out) const;
  void transposed_times(ConstView<float> vectors, View<float> out) const;

 private:
  simd::ByteTiles tiles(Index block, Index band = 0) const {
    const Index left = band * simd::kByteCols;
    return {&tiles_(block * bands_ + band, 0), &middles_(block, left), &steps_(block, left)};
  }

  Index rows_, cols_, blocks_, bands_;
  Matrix<std::int8_t> tiles_;
  Matrix<float> middles_, steps_;  // a row for each block of rows
  double noise_ = 0;
};

}  // namespace elmcore
