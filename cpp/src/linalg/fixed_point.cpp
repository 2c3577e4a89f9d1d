#include "linalg/fixed_point.hpp"

#include <algorithm>
#include <cstdint>

#include "data/allocate.hpp"
#include "linalg/blocked_product.hpp"

namespace elmcore {
namespace {

using IntegerKernel = simd::ProductKernel<std::int32_t, std::int32_t, float>;

// Calls work(first column, band) for bands that are narrow enough for a kernel.
template <class Work>
void for_bands(View<float> block, const Work& work) {
  constexpr Index kBand = simd::kMostPackedLines;
  parallel_for(ceil_div(block.cols(), kBand), [&](Index band) {
    const Index col = band * kBand;
    work(col, block.middleCols(col, std::min(kBand, block.cols() - col)));
  });
}

// Each of the words holds several rows of a column.
void add_integer_gram(const IntegerKernel& kernel, ConstView<std::int32_t> words,
                      const RowVector<float>& units, View<float> gram) {
  const Index known = words.cols() - gram.rows();
  const auto add_columns = [&](Index first, Index count, bool lower) {
    const TileHook<float> no_hook;
    View<float> part = gram.middleCols(first, count);
    detail::BlockedProduct<std::int32_t, std::int32_t, float>(
        kernel, words.rightCols(gram.rows()).transpose(), words.middleCols(first, count), part,
        Update::kAdd, lower, no_hook)
        .run(&units[known], &units[first]);
  };
  if (known > 0) add_columns(0, known, false);
  add_columns(known, gram.rows(), true);
}

// False if bytes would have more noise than that, or the processor has no kernel for them.
bool add_byte_gram(View<float> block, View<float> gram, double noise) {
  const IntegerKernel& kernel = kernels().of_quads;
  if (!kernel.sweep) return false;
  const Index cols = block.cols();
  RowVector<float> units = RowVector<float>::Zero(cols + kernel.cols + kernel.rows);
  RowVector<float> low = RowVector<float>::Zero(cols), errors = low;
  for_bands(block, [&](Index col, View<float> band) {
    kernels<float>().widen(plain(band), nullptr, &low[col], &units[col]);
  });
  units.head(cols) = (units.head(cols).cwiseMax(-low) / 127).cwiseMax(1e-18f);
  if (!(units.squaredNorm() / 12 <= noise * static_cast<double>(cols))) return false;
  auto quads = allocate<std::int32_t>(ceil_div(block.rows(), 4), cols, "a block of rows");
  for_bands(block, [&](Index col, View<float> band) {
    kernels().round_band_to_bytes(writable(band), &units[col], &quads(0, col), cols, &errors[col]);
  });
  add_integer_gram(kernel, quads, units, gram);
  const auto most = static_cast<float>(0.75 * noise * static_cast<double>(block.rows()));
  for (Index j = 0; j < cols; ++j) gram(j, j) -= errors[j] > most ? most : errors[j];  // or NaN
  return true;
}

}  // namespace

bool has_fixed_point_gram() { return kernels().round_band != nullptr; }

void add_fixed_point_gram(View<float> block, View<float> gram, double noise) {
  if (noise > 0 && add_byte_gram(block, gram, noise)) return;
  const IntegerKernel& kernel = kernels().of_pairs;
  const Index cols = block.cols(), slab_rows = 2 * kernel.slab_depth;
  Matrix<std::int32_t> pairs = allocate<std::int32_t>(kernel.slab_depth, cols, "a block of rows");
  RowVector<float> units = RowVector<float>::Zero(cols + kernel.cols + kernel.rows);
  for (Index row = 0; row < block.rows(); row += slab_rows) {
    const Index rows = std::min(slab_rows, block.rows() - row);
    for_bands(block.middleRows(row, rows), [&](Index col, View<float> band) {
      kernels().round_band(writable(band), &pairs(0, col), cols, &units[col]);
    });
    add_integer_gram(kernel, pairs.topRows(ceil_div(rows, 2)), units, gram);
  }
}

bool fixed_point_product_pays(Index rows, Index depth, Index cols) {
  return has_fixed_point_gram() && std::min({rows, depth, cols}) >= 64 &&
         rows * depth * cols >= Index{1} << 24;
}

void multiply_fixed_point(Operand<float> a, Operand<float> b, View<float> c,
                          const TileHook<float>& hook) {
  if (!has_fixed_point_gram()) return multiply<float>(a, b, c, Update::kAssign, hook);
  detail::BlockedProduct(kernels().of_rounded, a, b, c, Update::kAssign, false, hook).run();
}

}  // namespace elmcore
