// Matrix products: threaded, and bit for bit the same on any number of threads.
#pragma once

#include <functional>

#include "data/matrix.hpp"

namespace elmcore {

// Is given each finished tile of a product, and its corner, while the tile is still in cache.
// Several threads call it at once.
template <class T>
using TileHook = std::function<void(View<T> tile, Index row, Index col)>;

// c = a b, c += a b or c -= a b. `c` must not overlap a factor.
template <class T>
void multiply(Operand<T> a, Operand<T> b, View<T> c, Update update = Update::kAssign,
              const TileHook<T>& hook = nullptr);

// The same for the lower triangle of a square `c`, at half the cost. Numbers close above the
// diagonal may be overwritten.
template <class T>
void multiply_lower(Operand<T> a, Operand<T> b, View<T> c, Update update = Update::kAssign);

template <class T>
Matrix<T> product(Operand<T> a, Operand<T> b) {
  Matrix<T> c(a.rows, b.cols);
  multiply<T>(a, b, c);
  return c;
}

// Copies the lower triangle of a square matrix onto the upper one.
template <class T>
void mirror_lower(View<T> c);

}  // namespace elmcore
