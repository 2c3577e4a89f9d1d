#include "linalg/fixed_point.hpp"

#include <algorithm>
#include <cstdint>

#include "data/allocate.hpp"
#include "linalg/blocked_product.hpp"

namespace elmcore {
namespace {

const simd::IntegerProducts& integer_products() {
  const simd::Kernels& all = kernels();
  return all.in_tiles.of_pairs.sweep && may_use_matrix_tiles() ? all.in_tiles : all.in_vectors;
}

}  // namespace

bool has_fixed_point_gram() { return kernels().round_band != nullptr; }

void add_fixed_point_gram(View<float> block, View<float> gram) {
  const auto& kernel = integer_products().of_pairs;
  constexpr Index kBand = simd::kMostPackedLines;
  const Index cols = block.cols(), known = cols - gram.rows(), slab_rows = 2 * kernel.slab_depth;
  Matrix<std::int32_t> pairs = allocate<std::int32_t>(kernel.slab_depth, cols, "a block of rows");
  RowVector<float> units = RowVector<float>::Zero(cols + kernel.cols + kernel.rows);
  for (Index row = 0; row < block.rows(); row += slab_rows) {
    const Index rows = std::min(slab_rows, block.rows() - row);
    parallel_for(ceil_div(cols, kBand), [&](Index band) {
      const Index col = band * kBand, width = std::min(kBand, cols - col);
      kernels().round_band(writable(block.block(row, col, rows, width)), &pairs(0, col), cols,
                           &units[col]);
    });
    const auto used = pairs.topRows(ceil_div(rows, 2));
    const auto add_columns = [&](Index first, Index count, bool lower) {
      const TileHook<float> no_hook;
      View<float> part = gram.middleCols(first, count);
      detail::BlockedProduct<std::int32_t, std::int32_t, float>(
          kernel, used.rightCols(gram.rows()).transpose(), used.middleCols(first, count), part,
          Update::kAdd, lower, no_hook)
          .run(&units[known], &units[first]);
    };
    if (known > 0) add_columns(0, known, false);
    add_columns(known, gram.rows(), true);
  }
}

bool fixed_point_product_pays(Index rows, Index depth, Index cols) {
  return has_fixed_point_gram() && std::min({rows, depth, cols}) >= 64 &&
         rows * depth * cols >= Index{1} << 24;
}

void multiply_fixed_point(Operand<float> a, Operand<float> b, View<float> c,
                          const TileHook<float>& hook) {
  if (!has_fixed_point_gram()) return multiply<float>(a, b, c, Update::kAssign, hook);
  detail::BlockedProduct(integer_products().rounding, a, b, c, Update::kAssign, false, hook).run();
}

}  // namespace elmcore
