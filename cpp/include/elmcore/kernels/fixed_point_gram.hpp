// Gram matrices through 16-bit integers, which many x86 processors multiply faster than floats.
#pragma once

#include "elmcore/kernels/matrix.hpp"

namespace elmcore {

// Whether add_fixed_point_gram runs here, and beats multiply_lower at this many columns.
bool fixed_point_gram_pays(Index cols);

// Rounds `block`, then adds the lower triangle of blockᵀ block to `gram`.
//
// In every 768 rows, each column is rounded to whole multiples of 1/46000 of its length, which
// is noise of 3e-8 of its variance. By the Cauchy-Schwarz inequality no sum of products can then
// overflow 32 bits, so the sums are exact.
void add_fixed_point_gram(View<float> block, View<float> gram);

}  // namespace elmcore
