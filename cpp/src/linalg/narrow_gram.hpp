// The Gram matrix of few columns, which has too few tiles to share out among threads.
#pragma once

#include "linalg/product.hpp"

namespace elmcore {

inline constexpr Index kMostNarrowCols = 320;

// The lower triangle of [a b]ᵀ[a b]. Threads take runs of rows, whose lengths do not depend on
// their number. `a` has a stride of 1, and `b` may have no columns.
template <class T>
Matrix<T> narrow_gram(Operand<T> a, Operand<T> b);

}  // namespace elmcore
