// A float product through 16-bit integers, for work such as gradient descent that needs only
// three or four digits.
#pragma once

#include "elmcore/kernels/product.hpp"

namespace elmcore {

// Whether this processor has the kernel, and a product of these sides is faster with it.
bool fixed_point_product_pays(Index rows, Index depth, Index cols);

// c = a b, with the hook and the guarantees of `multiply`. Each row of `a` and column of `b` is
// first rounded to multiples of 1/32000 of its length, or finer. No side may be 0, and each factor
// needs one stride of 1. Where the kernel is missing, this is `multiply`.
void multiply_fixed_point(Operand<float> a, Operand<float> b, View<float> c,
                          const TileHook<float>& hook);

}  // namespace elmcore
