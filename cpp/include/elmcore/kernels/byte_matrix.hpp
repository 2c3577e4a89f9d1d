// A large matrix held in one byte a number, for many products with a few vectors.
#pragma once

#include <cstdint>

#include "elmcore/kernels/source.hpp"

namespace elmcore {

// In every kTileRows rows, each column is rounded to 255 levels between its extremes. The vectors
// of a product are rounded to about 15 bits. Results do not depend on the number of threads.
class ByteMatrix {
 public:
  static constexpr Index kTileRows = 384;
  static constexpr Index kTileCols = 576;  // an odd number of cache lines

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
  double store_tile(Index block, Index band, ConstView<float> values);
  const std::int8_t* tile(Index block, Index band) const {
    return &tiles_(block * bands_ + band, 0);
  }

  Index rows_, cols_, blocks_, bands_;
  Matrix<std::int8_t> tiles_;
  Matrix<float> middles_, steps_;  // a row for each block of rows
  double noise_ = 0;
};

}  // namespace elmcore
