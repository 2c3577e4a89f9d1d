// Products of 16-bit integers, which x86 multiplies two at a time.
#pragma once

#include <cstdint>

#include "simd/products.hpp"

namespace elmcore::simd::ELMCORE_ISA {

#if defined(ELMCORE_GNU_DIALECT) && defined(EIGEN_VECTORIZE_AVX2)
#define ELMCORE_HAS_PAIR_TILE

// Each 32-bit number of a panel holds two steps of the sum. Each line has a unit, the value of 1.
struct PairTile {
  using Factor = std::int32_t;

  struct Panel {
    const Factor* pairs;
    const void* units;  // floats
  };

  static bool usable() {
#if defined(EIGEN_VECTORIZE_AVX512)
    return has_vnni();
#else
    return true;
#endif
  }

#if defined(EIGEN_VECTORIZE_AVX512)
  using Integers = __m512i;
  static Integers broadcast(Factor pair) { return _mm512_set1_epi32(pair); }
  static __m512 to_floats(Integers sum) { return _mm512_cvtepi32_ps(sum); }
  // Assembly, so that no other code of this build may come to need VNNI.
  static void add_products(Integers& place, Integers a, Integers b) {
    Integers sum = place;  // an array whose element is an operand would stay in memory
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    place = sum;
  }
#else
  using Integers = __m256i;
  static Integers broadcast(Factor pair) { return _mm256_set1_epi32(pair); }
  static __m256 to_floats(Integers sum) { return _mm256_cvtepi32_ps(sum); }
  // Assembly, or the compiler reorders the additions and runs out of registers.
  static void add_products(Integers& place, Integers a, Integers b) {
    Integers sum = place;  // an array whose element is an operand would stay in memory
    Integers products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(a), "x"(b));
    place = sum;
  }
#endif

  // Adds the product of two panels to the result, or assigns it. Each row's sums begin at `starts`.
  template <class Step = PairTile>
  static void update(Index depth, Panel a, Panel b, Block<float> c, Update how,
                     const Integers* starts = nullptr) {
    if (c.rows == kTileRows && c.cols == kTileCols<float>)
      return full_tile<Step>(depth, a, b, c.data, c.stride, how == Update::kAdd, starts);
    alignas(64) float sum[kTileRows * kTileCols<float>];
    full_tile<Step>(depth, a, b, sum, kTileCols<float>, false, starts);
    for (Index i = 0; i < c.rows; ++i)
      update_row(sum + i * kTileCols<float>, c.cols, row_of(c, i), how);
  }

  template <class Step>
  static void full_tile(Index depth, Panel left_panel, Panel right_panel, float* c, Index stride,
                        bool add, const Integers* starts) {
    using namespace Eigen::internal;
    Integers sum[kTileRows][kTilePackets];
    ELMCORE_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < kTilePackets; ++j) {
        sum[i][j] = std::is_same_v<Step, PairTile> ? broadcast(0) : starts[j];
        prefetch(c + i * stride + j * kLanes<float>);
      }
    }
    const Factor *a = left_panel.pairs, *b = right_panel.pairs;
    for (Index k = 0; k < depth; ++k, a += kTileRows, b += kTileCols<float>) {
      Integers right[kTilePackets];
      ELMCORE_UNROLL
      for (int j = 0; j < kTilePackets; ++j) right[j] = reinterpret_cast<const Integers*>(b)[j];
      prefetch_panels<kTilePackets>(a, b);
      ELMCORE_UNROLL
      for (int i = 0; i < kTileRows; ++i) {
        const Integers left = broadcast(a[i]);
        ELMCORE_UNROLL
        for (int j = 0; j < kTilePackets; ++j) Step::add_products(sum[i][j], left, right[j]);
      }
    }
    float row_units[kTileRows], col_units[kTileCols<float>];
    std::memcpy(row_units, left_panel.units, sizeof row_units);
    std::memcpy(col_units, right_panel.units, sizeof col_units);
    ELMCORE_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      const Packet<float> row_unit = pset1<Packet<float>>(row_units[i]);
      ELMCORE_UNROLL
      for (int j = 0; j < kTilePackets; ++j) {
        float* out = c + i * stride + j * kLanes<float>;
        const Packet<float> unit =
            pmul(row_unit, ploadu<Packet<float>>(col_units + j * kLanes<float>));
        const Packet<float> old = add ? ploadu<Packet<float>>(out) : pset1<Packet<float>>(0.f);
        Integers total = sum[i][j];
        __asm__("" : "+v"(total));  // or GCC carries a second copy of each sum through the loop
        pstoreu(out, pmadd(to_floats(total), unit, old));
      }
    }
  }
};

inline void sweep_pairs(const Sweep<std::int32_t, float>& sweep) {
  for_tiles<kTileRows, kTileCols<float>>(sweep, [&](Index row, Index col, Block<float> c) {
    PairTile::update(sweep.depth, {sweep.left + row * sweep.depth, sweep.row_units + row},
                     {sweep.right + col * sweep.depth, sweep.col_units + col}, c, sweep.update);
  });
}

inline void round_band(Block<float> band, std::int32_t* pairs, Index pair_stride, float* units) {
  constexpr float kLength = 46000;  // with rounding, still below the root of 2³¹
  constexpr float kLargest = 32000;
  using Row = Eigen::Array<float, Eigen::Dynamic, 1, Eigen::ColMajor, kMostPackedLines>;
  Row squares = Row::Zero(band.cols), largest = squares;
  for (Index i = 0; i < band.rows; ++i) {
    squares += span(row_of(band, i), band.cols).square();
    largest = largest.max(span(row_of(band, i), band.cols).abs());
  }
  const Row unit = (squares.sqrt() / kLength).max(largest / kLargest).max(1e-18f);
  const Row per_unit = unit.inverse();
  span(units, band.cols) = unit;
  std::int32_t whole[kMostPackedLines];
  for (Index i = 0; i < band.rows; ++i) {
    auto row = span(row_of(band, i), band.cols);
    span(whole, band.cols) = (row * per_unit).rint().cast<std::int32_t>();
    row = span(whole, band.cols).cast<float>() * unit;
    auto* pair = reinterpret_cast<std::uint32_t*>(pairs + i / 2 * pair_stride);
    for (Index j = 0; j < band.cols; ++j) {
      const auto bits = static_cast<std::uint32_t>(whole[j]);
      pair[j] = i % 2 == 0 ? bits & 0xffff : pair[j] | bits << 16;
    }
  }
}

// A line this long fits 16 bits in each number, and 32 bits in its product with another.
inline constexpr float kLineLength = 32000;
inline constexpr float kLeastUnit = 1e-18f;  // the product of two is still a normal number
inline constexpr Index kMostDepth = 832;

// NaN reaches the result through the line's unit.
inline std::int32_t pair_of(float first, float second) {
  return static_cast<std::int32_t>((rounded_to<std::uint32_t>(first) & 0xffff) |
                                   rounded_to<std::uint32_t>(second) << 16);
}

inline float unit_of(float squares) {
  return std::max(std::sqrt(squares) / kLineLength, kLeastUnit);
}

// Rounds as it packs. A panel ends with one more step, which holds its lines' units.
struct RoundingKernel : PairTile {
  static void sweep(const Sweep<Factor, float>& panels) {
    const Index depth = panels.depth - 1;
    for_tiles<kTileRows, kTileCols<float>>(panels, [&](Index row, Index col, Block<float> c) {
      const Factor *a = panels.left + row * panels.depth, *b = panels.right + col * panels.depth;
      update(depth, {a, a + depth * kTileRows}, {b, b + depth * kTileCols<float>}, c,
             panels.update);
    });
  }

  static Index packed_depth(Index depth) { return ceil_div(depth, 2) + 1; }

  template <int Width>
  static void pack(const float* from, Index lines, Index line_stride, Index depth,
                   Index step_stride, Factor* to) {
    const Index size = packed_depth(depth), whole = lines / Width * Width;
    if (whole < lines) std::fill_n(to + whole * size, Width * size, 0);
    float units[kMostPackedLines];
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

  template <int Width>
  static void pack_along(const float* from, Index lines, Index stride, Index depth, float* units,
                         Factor* to) {
    const Index size = packed_depth(depth);
    Factor pairs[kMostDepth / 2];
    for (Index line = 0; line < lines; ++line, from += stride) {
      units[line] = unit_of(span(from, depth).square().sum());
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
    const float zeros[kMostPackedLines] = {};
    float squares[kMostPackedLines] = {}, scales[kMostPackedLines];
    for (const float* step = from; step != from + depth * stride; step += stride) {
      for (Index line = 0; line < lines; ++line) squares[line] += step[line] * step[line];
    }
    for (Index line = 0; line < lines; ++line) {
      units[line] = unit_of(squares[line]);
      scales[line] = 1 / units[line];
    }
    Factor pairs[kMostPackedLines] = {};
    for (Index k = 0; k < depth; k += 2) {
      const float *first = from + k * stride, *second = k + 1 < depth ? first + stride : zeros;
      for (Index line = 0; line < lines; ++line)
        pairs[line] = pair_of(scales[line] * first[line], scales[line] * second[line]);
      for (Index line = 0; line < lines; line += Width)
        std::memcpy(to + line * size + k / 2 * Width, pairs + line, sizeof(Factor) * Width);
    }
  }
};

#endif

}  // namespace elmcore::simd::ELMCORE_ISA
