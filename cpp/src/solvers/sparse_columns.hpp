// Sparse matrices in compressed columns.
#pragma once

#include <cstdint>
#include <vector>

#include "data/matrix.hpp"

namespace elmcore {

// Column j has the entries from starts[j] to starts[j + 1], whose rows ascend. It owns nothing.
struct SparseColumns {
  Index rows, cols;
  const std::int64_t* starts;
  const std::int32_t* indices;
  const double* values;

  Index entries() const { return starts[cols]; }
  // Throws std::invalid_argument for NaN, infinity or indices that are not valid.
  double largest_magnitude() const;

  double dot(Index col, const double* x) const {
    double even = 0, odd = 0;
    std::int64_t at = starts[col];
    const std::int64_t end = starts[col + 1];
    for (; at + 1 < end; at += 2) {
      even += values[at] * x[indices[at]];
      odd += values[at + 1] * x[indices[at + 1]];
    }
    return even + odd + (at < end ? values[at] * x[indices[at]] : 0);
  }
  void add_scaled(double factor, Index col, double* x) const {
    for (std::int64_t at = starts[col], end = starts[col + 1]; at < end; ++at)
      x[indices[at]] += factor * values[at];
  }
  // The last rows of the lower triangle of these columns' Gram matrix.
  void lower_gram(const std::vector<Index>& columns, View<double> out) const;
  // That of all columns.
  Matrix<double> lower_gram() const;
  // The multiply-adds that this takes.
  double gram_work() const;
};

struct SparseCopy {
  static SparseCopy transposed(const SparseColumns& a);
  // `rows` ascend.
  static SparseCopy of_rows(const SparseColumns& a, const std::vector<Index>& rows);
  SparseColumns view() const {
    return {height, static_cast<Index>(starts.size()) - 1, starts.data(), indices.data(),
            values.data()};
  }

  Index height;
  std::vector<std::int64_t> starts;
  std::vector<std::int32_t> indices;
  std::vector<double> values;
};

}  // namespace elmcore
