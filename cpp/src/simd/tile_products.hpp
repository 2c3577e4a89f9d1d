// Products of 16-bit integers on Intel's matrix tiles (AMX). Those multiply bytes, so each number
// is split into a signed high byte and an unsigned low one. The four sums add up to the exact one.
#pragma once

#include "simd/pair_products.hpp"

// Older assemblers lack the instructions.
#if defined(ELMCORE_HAS_PAIR_TILE) && defined(EIGEN_VECTORIZE_AVX512) && \
    (__GNUC__ >= 11 || __clang_major__ >= 12)
#define ELMCORE_HAS_MATRIX_TILES

namespace elmcore::simd::ELMCORE_ISA {

// A panel has 16 lines. For every 32 pairs of steps it holds a tile of high bytes and one of low
// bytes. With `Rounds`, one more step holds the lines' units.
template <bool Rounds>
struct MatrixTiles {
  using Input = std::conditional_t<Rounds, float, std::int32_t>;
  static constexpr int kSide = 16, kTile = kSide * kSide, kPairs = 32;
  static constexpr Index kDepth = Rounds ? kMostDepth : kSlabDepth;

  static ProductKernel<Input, std::int32_t, float> kernel() {
    return {kSide, kSide, 384, kDepth, packed_depth, pack_tiles<true>, pack_tiles<false>, sweep};
  }

  static Index pairs_of(Index depth) { return Rounds ? ceil_div(depth, 2) : depth; }
  static Index packed_depth(Index depth) { return round_up(pairs_of(depth), kPairs) + Rounds; }

  // Panels of pairs are packed as for a PairTile, and then spread out from the last one back.
  template <bool Left>
  static void pack_tiles(const Input* from, Index lines, Index line_stride, Index depth,
                         Index step_stride, std::int32_t* to) {
    if constexpr (Rounds) {
      RoundingKernel::pack<kSide>(from, lines, line_stride, depth, step_stride, to);
    } else {
      pack<kSide>(from, lines, line_stride, depth, step_stride, to);
    }
    const Index pairs = pairs_of(depth), padded = round_up(pairs, kPairs);
    for (Index panel = ceil_div(lines, kSide); panel-- > 0;) {
      const std::int32_t* plain = to + panel * kSide * (pairs + Rounds);
      std::int32_t* tiles = to + panel * kSide * (padded + Rounds);
      if (Rounds) std::memmove(tiles + padded * kSide, plain + pairs * kSide, 64);
      for (Index k = padded - kPairs; k >= 0; k -= kPairs)
        split<Left>(plain + k * kSide, pairs - k, tiles + k * kSide);
    }
  }

  template <bool Left>
  static void split(const std::int32_t* pairs, Index count, std::int32_t* out) {
    const auto step = [&](Index k) {
      return k < count ? _mm512_loadu_si512(pairs + k * kSide) : _mm512_setzero_si512();
    };
    // The order of the four steps in a word does not matter, as both factors have the same.
    constexpr __mmask64 kOdd = 0xaaaaaaaaaaaaaaaa;
    alignas(64) float words[2 * kTile];  // only moved, as bits
    for (Index row = 0; row < kSide; ++row) {
      const __m512i a = step(2 * row), b = step(2 * row + 1);
      _mm512_store_si512(words + row * kSide,
                         _mm512_mask_blend_epi8(kOdd, _mm512_srli_epi16(a, 8), b));
      _mm512_store_si512(words + kTile + row * kSide,
                         _mm512_mask_blend_epi8(kOdd, a, _mm512_slli_epi16(b, 8)));
    }
    if constexpr (Left) {
      alignas(64) float turned[2 * kTile];
      for (Index at : {0, kTile}) transpose(words + at, kSide, kSide, kSide, turned + at, kSide);
      std::memcpy(out, turned, sizeof turned);
    } else {
      std::memcpy(out, words, sizeof words);
    }
  }

  // The sums of high by high, high by low, low by high and low by low bytes.
  static void multiply(Index pairs, const std::int32_t* a, const std::int32_t* b, Block<float> c,
                       std::int32_t* sums) {
    __asm__ volatile("tilezero %%tmm0; tilezero %%tmm1; tilezero %%tmm2; tilezero %%tmm3" : :);
    for (Index i = 0; i < c.rows; ++i) {
      __builtin_prefetch(row_of(c, i), 1, 2);
      __builtin_prefetch(row_of(c, i) + kSide - 1, 1, 2);
    }
    for (Index k = 0; k < pairs; k += kPairs, a += 2 * kTile, b += 2 * kTile) {
      __asm__ volatile(
          "tileloadd (%0,%2), %%tmm4; tileloaddt1 (%1,%2), %%tmm6;"
          "tdpbssd %%tmm6, %%tmm4, %%tmm0; tileloaddt1 1024(%1,%2), %%tmm7;"
          "tdpbsud %%tmm7, %%tmm4, %%tmm1; tileloadd 1024(%0,%2), %%tmm5;"
          "tdpbusd %%tmm6, %%tmm5, %%tmm2; tdpbuud %%tmm7, %%tmm5, %%tmm3"
          :
          : "r"(a), "r"(b), "r"(Index{64})
          : "memory");
    }
    __asm__ volatile(
        "tilestored %%tmm0, (%0,%1); tilestored %%tmm1, 1024(%0,%1);"
        "tilestored %%tmm2, 2048(%0,%1); tilestored %%tmm3, 3072(%0,%1)"
        :
        : "r"(sums), "r"(Index{64})
        : "memory");
  }

  static void finish(const std::int32_t* sums, const void* left_units, const void* right_units,
                     Block<float> c, bool add) {
    const auto used = static_cast<__mmask16>((1 << c.cols) - 1), kept = add ? used : __mmask16{0};
    float row_units[kSide];
    std::memcpy(row_units, left_units, sizeof row_units);
    const __m512 col_units = _mm512_loadu_ps(right_units);
    for (Index i = 0; i < c.rows; ++i, sums += kSide) {
      const auto part = [&](Index which) { return _mm512_load_si512(sums + which * kTile); };
      const __m512i upper =
          _mm512_add_epi32(_mm512_slli_epi32(part(0), 8), _mm512_add_epi32(part(1), part(2)));
      const __m512 sum = _mm512_cvtepi32_ps(_mm512_add_epi32(_mm512_slli_epi32(upper, 8), part(3)));
      const __m512 unit = _mm512_mul_ps(_mm512_set1_ps(row_units[i]), col_units);
      float* out = row_of(c, i);
      _mm512_mask_storeu_ps(out, used,
                            _mm512_fmadd_ps(sum, unit, _mm512_maskz_loadu_ps(kept, out)));
    }
  }

  static void sweep(const Sweep<std::int32_t, float>& panels) {
    alignas(64) static constexpr std::uint8_t kEightWholeTiles[64] = {
        1, 0,  0, 0,  0, 0,  0, 0,  0, 0,  0,  0,  0,  0,  0,  0,  64, 0, 64,
        0, 64, 0, 64, 0, 64, 0, 64, 0, 64, 0,  64, 0,  0,  0,  0,  0,  0, 0,
        0, 0,  0, 0,  0, 0,  0, 0,  0, 0,  16, 16, 16, 16, 16, 16, 16, 16};
    __asm__ volatile("ldtilecfg %0" : : "m"(kEightWholeTiles));
    const Index pairs = panels.depth - Rounds;
    alignas(64) std::int32_t sums[4 * kTile];
    for_tiles<kSide, kSide>(panels, [&](Index row, Index col, Block<float> c) {
      const std::int32_t *a = panels.left + row * panels.depth,
                         *b = panels.right + col * panels.depth;
      multiply(pairs, a, b, c, sums);
      if constexpr (Rounds) {
        finish(sums, a + pairs * kSide, b + pairs * kSide, c, panels.update == Update::kAdd);
      } else {
        finish(sums, panels.row_units + row, panels.col_units + col, c,
               panels.update == Update::kAdd);
      }
    });
    __asm__ volatile("tilerelease");
  }
};

}  // namespace elmcore::simd::ELMCORE_ISA

#endif
