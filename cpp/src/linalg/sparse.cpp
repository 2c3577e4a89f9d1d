#include "linalg/sparse.hpp"

#include <algorithm>

#include "linalg/blocked_product.hpp"

namespace elmcore {

// The spare entry takes assign's last write, and keeps rows from sharing cache sets.
template <class T>
SparseRows<T>::SparseRows(Index most_rows, Index most_cols)
    : stride_(most_cols + 1), entries_(most_rows * stride_), counts_(most_rows) {}

template <class T>
void SparseRows<T>::assign(ConstView<T> dense) {
  rows_ = dense.rows();
  cols_ = dense.cols();
  parallel_ranges(rows_, 4 * cols_, [&](Index first, Index count) {
    const auto cols = static_cast<std::int32_t>(cols_);
    for (Index row = first; row < first + count; ++row) {
      const T* values = dense.data() + row * dense.outerStride();
      Entry* next = entries_.data() + row * stride_;
      for (std::int32_t col = 0; col < cols; ++col) {
        const T value = values[col];
        *next = {col, value};
        next += value != 0;
      }
      counts_[row] = next - begin(row);
    }
  });
}

template <class T>
void SparseRows<T>::assign_transpose(const SparseRows& other) {
  rows_ = other.cols_;
  cols_ = other.rows_;
  std::fill_n(counts_.begin(), rows_, 0);
  for (std::int32_t col = 0; col < cols_; ++col) {
    for (const Entry *entry = other.begin(col), *last = other.end(col); entry != last; ++entry) {
      entries_[entry->col * stride_ + counts_[entry->col]++] = {col, entry->value};
    }
  }
}

template <class T>
void multiply(const SparseRows<T>& a, ConstView<T> b, View<T> c, const TileHook<T>& hook) {
  const Index strip = 8 * kernels<T>().lanes;  // as much of b stays in cache
  const Index across = ceil_div(c.cols(), strip);
  const bool small = c.size() * b.rows() < 4 * detail::kParallelWork;
  const Index height = ceil_div(c.rows(), small ? 1 : ceil_div(8 * thread_count(), across));
  const Index down = ceil_div(c.rows(), height);
  const auto tile = [&](Index task) {
    const Index row = task % down * height, rows = std::min(height, c.rows() - row);
    const Index col = task / down * strip, end = std::min(col + strip, c.cols());
    for (Index i = row; i < row + rows; ++i)
      kernels<T>().combine_rows(a.begin(i), a.end(i), plain(b.middleCols(col, end - col)),
                                &c(i, col));
    hook(c.block(row, col, rows, end - col), row, col);
  };
  if (!small) return parallel_for(across * down, tile);
  for (Index task = 0; task < across; ++task) tile(task);
}

#define ELMCORE_INSTANTIATE(T)  \
  template class SparseRows<T>; \
  template void multiply(const SparseRows<T>&, ConstView<T>, View<T>, const TileHook<T>&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
