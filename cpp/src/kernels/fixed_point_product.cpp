#include "elmcore/kernels/fixed_point_product.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "blocked_product.hpp"
#include "pair_tile.hpp"

namespace elmcore {

#if defined(ELMCORE_HAS_PAIR_TILE)

namespace {

// A line this long fits 16 bits in each number, and 32 bits in its product with another.
constexpr float kLineLength = 32000;
constexpr float kLeastUnit = 1e-18f;  // the product of two is still a normal number
constexpr Index kMostDepth = 832;

// NaN reaches the result through the line's unit.
std::int32_t pair_of(float first, float second) {
  return static_cast<std::int32_t>((rounded_to<std::uint32_t>(first) & 0xffff) |
                                   rounded_to<std::uint32_t>(second) << 16);
}

float unit_of(float squares) { return std::max(std::sqrt(squares) / kLineLength, kLeastUnit); }

// Rounds as it packs. A panel ends with one more step, which holds its lines' units.
struct RoundingKernel : detail::PairTile {
  using Input = float;
  static constexpr Index kSlabDepth = kMostDepth;
  static Index packed_depth(Index depth) { return ceil_div(depth, 2) + 1; }

  template <int Width>
  static void pack(const float* from, Index lines, Index line_stride, Index depth,
                   Index step_stride, Factor* to) {
    const Index size = packed_depth(depth), whole = lines / Width * Width;
    if (whole < lines) std::fill_n(to + whole * size, Width * size, 0);
    float units[detail::kLinesPerPackTask];
    if (step_stride == 1) {
      pack_along<Width>(from, lines, line_stride, depth, units, to);
    } else {
      pack_across<Width>(from, lines, depth, step_stride, units, to);
    }
    for (Index line = 0; line < lines; line += Width) {
      std::memcpy(to + (line + Width) * size - Width, units + line,
                  sizeof(float) * static_cast<std::size_t>(std::min<Index>(Width, lines - line)));
    }
  }

  void tile(detail::Place place, Index size, const Factor* a, const Factor* b, View<float>& result,
            Update how) const {
    const Index depth = size - 1;
    update(place, depth, {a, a + depth * kRows}, {b, b + depth * kCols}, result,
           how == Update::kAdd);
  }

 private:
  template <int Width>
  static void pack_along(const float* from, Index lines, Index stride, Index depth, float* units,
                         Factor* to) {
    const Index size = packed_depth(depth);
    Factor pairs[kMostDepth / 2];
    for (Index line = 0; line < lines; ++line, from += stride) {
      units[line] = unit_of(RowVector<float>::Map(from, depth).squaredNorm());
      const float scale = 1 / units[line];
      for (Index k = 0; k < depth / 2; ++k)
        pairs[k] = pair_of(scale * from[2 * k], scale * from[2 * k + 1]);
      if (depth % 2) pairs[depth / 2] = pair_of(scale * from[depth - 1], 0);
      Factor* target = to + line / Width * Width * size + line % Width;
      ELMCORE_UNROLL
      for (Index k = 0; k < size - 1; ++k) target[k * Width] = pairs[k];
    }
  }

  template <int Width>
  static void pack_across(const float* from, Index lines, Index depth, Index stride, float* units,
                          Factor* to) {
    const Index size = packed_depth(depth);
    const float zeros[detail::kLinesPerPackTask] = {};
    float squares[detail::kLinesPerPackTask] = {}, scales[detail::kLinesPerPackTask];
    for (const float* step = from; step != from + depth * stride; step += stride) {
      for (Index line = 0; line < lines; ++line) squares[line] += step[line] * step[line];
    }
    for (Index line = 0; line < lines; ++line) {
      units[line] = unit_of(squares[line]);
      scales[line] = 1 / units[line];
    }
    Factor pairs[detail::kLinesPerPackTask] = {};
    for (Index k = 0; k < depth; k += 2) {
      const float *first = from + k * stride, *second = k + 1 < depth ? first + stride : zeros;
      for (Index line = 0; line < lines; ++line)
        pairs[line] = pair_of(scales[line] * first[line], scales[line] * second[line]);
      for (Index line = 0; line < lines; line += Width)
        std::memcpy(to + line * size + k / 2 * Width, pairs + line, sizeof(Factor) * Width);
    }
  }
};

}  // namespace

bool fixed_point_product_pays(Index rows, Index depth, Index cols) {
  return detail::PairTile::usable() && std::min({rows, depth, cols}) >= 64 &&
         rows * depth * cols >= Index{1} << 24;
}

void multiply_fixed_point(Operand<float> a, Operand<float> b, View<float> c,
                          const TileHook<float>& hook) {
  if (!detail::PairTile::usable()) return multiply<float>(a, b, c, Update::kAssign, hook);
  detail::BlockedProduct(RoundingKernel(), a, b, c, Update::kAssign, false, hook).run();
}

#else

bool fixed_point_product_pays(Index, Index, Index) { return false; }

void multiply_fixed_point(Operand<float> a, Operand<float> b, View<float> c,
                          const TileHook<float>& hook) {
  multiply<float>(a, b, c, Update::kAssign, hook);
}

#endif

}  // namespace elmcore
