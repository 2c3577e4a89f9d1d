// Products whose left factor is mostly zeros.
#pragma once

#include <cstdint>
#include <vector>

#include "linalg/product.hpp"

namespace elmcore {

// The nonzero numbers of each row. It has room for a full matrix, so refilling allocates nothing.
template <class T>
class SparseRows {
 public:
  using Entry = simd::SparseEntry<T>;

  SparseRows(Index most_rows, Index most_cols);

  void assign(ConstView<T> dense);
  void assign_transpose(const SparseRows& other);

  const Entry* begin(Index row) const { return entries_.data() + row * stride_; }
  const Entry* end(Index row) const { return begin(row) + counts_[row]; }

 private:
  Index rows_ = 0, cols_ = 0, stride_;
  std::vector<Entry> entries_;
  std::vector<Index> counts_;
};

// The share of nonzero numbers below which this beats the dense product.
inline constexpr double kSparseShare = 0.3;

// c = a b, with the hook and the guarantees of the dense product.
template <class T>
void multiply(const SparseRows<T>& a, ConstView<T> b, View<T> c, const TileHook<T>& hook);

}  // namespace elmcore
