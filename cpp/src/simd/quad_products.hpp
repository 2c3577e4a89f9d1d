// Products of bytes, which AVX-512 VNNI multiplies four at a time.
#pragma once

#include "simd/pair_products.hpp"

#if defined(ELMCORE_HAS_PAIR_TILE) && defined(EIGEN_VECTORIZE_AVX512)
#define ELMCORE_HAS_QUAD_TILE

namespace elmcore::simd::ELMCORE_ISA {

// Each 32-bit number of a panel holds four steps of the sum. The instruction wants one factor
// unsigned, so the left one is raised by 128, and each sum starts at minus what that adds.
struct Quads {
  using Integers = PairTile::Integers;
  static constexpr std::int32_t kRaise = -0x7f7f7f80;  // 128 in each byte

  static ProductKernel<std::int32_t, std::int32_t, float> kernel() {
    auto found = plainly_packed(sweep);
    found.pack_left = [](const std::int32_t* from, Index lines, Index line_stride, Index depth,
                         Index step_stride, std::int32_t* to) {
      pack<kTileRows>(from, lines, line_stride, depth, step_stride, to);
      for (Index k = 0, size = round_up(lines, kTileRows) * depth; k < size; ++k) to[k] ^= kRaise;
    };
    return found;
  }

  static void add_products(Integers& place, Integers raised, Integers b) {
    Integers sum = place;  // as in PairTile
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(raised), "v"(b));
    place = sum;
  }

  static void sweep(const Sweep<std::int32_t, float>& panels) {
    const Index depth = panels.depth;
    Integers starts[kBlockCols<float> / kLanes<float>];
    for (Index col = 0; col < panels.out.cols; col += kTileCols<float>) {
      const auto* right = reinterpret_cast<const Integers*>(panels.right + col * depth);
      Integers added[kTilePackets] = {};
      for (Index k = 0; k < depth; ++k) {
        ELMCORE_UNROLL
        for (Integers& sum : added) add_products(sum, PairTile::broadcast(kRaise), *right++);
      }
      for (int j = 0; j < kTilePackets; ++j)
        starts[col / kLanes<float> + j] = _mm512_sub_epi32(_mm512_setzero_si512(), added[j]);
    }
    for_tiles<kTileRows, kTileCols<float>>(panels, [&](Index row, Index col, Block<float> c) {
      PairTile::update<Quads>(depth, {panels.left + row * depth, panels.row_units + row},
                              {panels.right + col * depth, panels.col_units + col}, c,
                              panels.update, starts + col / kLanes<float>);
    });
  }

  static void round_band(Block<float> band, const float* units, std::int32_t* quads, Index stride,
                         float* __restrict errors) {
    float scales[kMostPackedLines];
    span(scales, band.cols) = span(units, band.cols).inverse();
    for (Index i = 0; i < band.rows; ++i) {
      float* __restrict row = row_of(band, i);
      auto* __restrict quad = reinterpret_cast<std::uint32_t*>(quads + i / 4 * stride);
      if (i % 4 == 0) std::fill_n(quad, band.cols, 0);
      const auto shift = static_cast<int>(i % 4 * 8);
      for (Index j = 0; j < band.cols; ++j) {
        const auto whole = rounded_to<std::int8_t>(row[j] * scales[j]);
        const float value = units[j] * static_cast<float>(whole);
        errors[j] += (row[j] - value) * (row[j] - value);
        row[j] = value;
        quad[j] |= std::uint32_t{static_cast<std::uint8_t>(whole)} << shift;
      }
    }
  }
};

}  // namespace elmcore::simd::ELMCORE_ISA

#endif
