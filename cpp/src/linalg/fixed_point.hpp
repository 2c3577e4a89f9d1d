// Products through 16-bit integers, which many x86 processors multiply faster than floats.
#pragma once

#include "linalg/product.hpp"

namespace elmcore {

// Whether add_fixed_point_gram runs here, and from how many columns on it beats multiply_lower.
bool has_fixed_point_gram();
inline constexpr Index kLeastFixedPointCols = 768;

// Rounds `block`, then adds the lower triangle of blockᵀ block to `gram`, which may lack the
// first rows.
//
// In every 768 rows, each column is rounded to whole multiples of 1/46000 of its length, which
// is noise of 3e-8 of its variance. By the Cauchy-Schwarz inequality no sum of products can then
// overflow 32 bits, so the sums are exact.
//
// If a number may have an error of the variance `noise`, and bytes stay below that, they may serve
// instead. Their squared errors are taken off the diagonal, up to 3/4 of that noise, so a penalty
// of rows × noise keeps the sum positive definite. `gram` must then be square.
void add_fixed_point_gram(View<float> block, View<float> gram, double noise = 0);
inline constexpr Index kRowsForBytes = 1536;  // fewer would wait for memory

// Whether this processor has the kernel, and a product of these sides is faster with it.
bool fixed_point_product_pays(Index rows, Index depth, Index cols);

// For work such as gradient descent, which needs only three or four digits.
// c = a b, with the hook and the guarantees of `multiply`. Each row of `a` and column of `b` is
// first rounded to multiples of 1/32000 of its length, or finer. No side may be 0, and each factor
// needs one stride of 1. Where the kernel is missing, this is `multiply`.
void multiply_fixed_point(Operand<float> a, Operand<float> b, View<float> c,
                          const TileHook<float>& hook);

}  // namespace elmcore
