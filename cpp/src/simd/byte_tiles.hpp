// The innermost loops of ByteMatrix: one tile of bytes times an even number of 16-bit vectors.
#pragma once

#include "simd/pair_products.hpp"

namespace elmcore::simd::ELMCORE_ISA {

#if defined(ELMCORE_HAS_PAIR_TILE)

// A register of 16-bit factors or 32-bit sums. It is filled from half as many bytes.
#if defined(EIGEN_VECTORIZE_AVX512)
struct ByteLanes {
  using Integers = __m512i;
  static constexpr int kFactors = 32, kRegisters = 32;
  static __m256i bytes(const std::int8_t* at) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
  }
  static Integers widened(__m256i bytes) { return _mm512_cvtepi8_epi16(bytes); }
  static Integers low_pairs(__m256i a, __m256i b) { return widened(_mm256_unpacklo_epi8(a, b)); }
  static Integers high_pairs(__m256i a, __m256i b) { return widened(_mm256_unpackhi_epi8(a, b)); }
  static Integers broadcast(std::int32_t pair) { return _mm512_set1_epi32(pair); }
  static __m256i folded(Integers sums) {
    return _mm256_add_epi32(_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1));
  }
  // The sums of low_pairs and high_pairs, in the order of their bytes.
  static void store(Integers low, Integers high, std::int32_t* out) {
    _mm512_storeu_si512(out, _mm512_shuffle_i64x2(low, high, 0x44));
    _mm512_storeu_si512(out + 16, _mm512_shuffle_i64x2(low, high, 0xee));
  }
};
#else
struct ByteLanes {
  using Integers = __m256i;
  static constexpr int kFactors = 16, kRegisters = 16;
  static __m128i bytes(const std::int8_t* at) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
  }
  static Integers widened(__m128i bytes) { return _mm256_cvtepi8_epi16(bytes); }
  static Integers low_pairs(__m128i a, __m128i b) { return widened(_mm_unpacklo_epi8(a, b)); }
  static Integers high_pairs(__m128i a, __m128i b) { return widened(_mm_unpackhi_epi8(a, b)); }
  static Integers broadcast(std::int32_t pair) { return _mm256_set1_epi32(pair); }
  static __m256i folded(Integers sums) { return sums; }
  static void store(Integers low, Integers high, std::int32_t* out) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), low);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + 8), high);
  }
};
#endif

// With `Fused`, the processor must suit a PairTile.
template <int Vectors, bool Fused>
struct ByteTile : ByteLanes {
  static constexpr Index kRows = kByteRows, kCols = kByteCols;
  static constexpr int kSumsPerVector = kRegisters / 16;

  // Assembly, or the compiler reorders the additions and runs out of registers.
  static void add_products(Integers& place, Integers a, Integers b) {
    if constexpr (Fused) return PairTile::add_products(place, a, b);
    Integers sum = place;  // an array whose element is an operand would stay in memory
    Integers products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+v"(sum), "=&v"(products)
            : "v"(a), "vm"(b));
    place = sum;
  }

  static void store_totals(__m256i a, __m256i b, std::int32_t* out) {
    const __m256i both = _mm256_add_epi32(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
    const __m128i half =
        _mm_add_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(out),
                     _mm_add_epi32(half, _mm_unpackhi_epi64(half, half)));
  }

  // sums[i][v] = Σⱼ tile[i][j] vectors[v][j]
  static void along_rows(const std::int8_t* tile, const std::int16_t* vectors, std::int32_t* sums) {
    constexpr int kHeight = kSumsPerVector;
    for (Index i = 0; i < kRows; i += kHeight, tile += kHeight * kCols) {
      Integers sum[kHeight][Vectors] = {};
      for (Index j = 0; j < kCols; j += kFactors) {
        __builtin_prefetch(tile + 4 * kCols + kHeight * j);
        Integers values[kHeight];
        ELMCORE_UNROLL
        for (int r = 0; r < kHeight; ++r) values[r] = widened(bytes(tile + r * kCols + j));
        ELMCORE_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Integers factors = *reinterpret_cast<const Integers*>(vectors + v * kCols + j);
          ELMCORE_UNROLL
          for (int r = 0; r < kHeight; ++r) add_products(sum[r][v], values[r], factors);
        }
      }
      ELMCORE_UNROLL
      for (int r = 0; r < kHeight; ++r, sums += Vectors) {
        ELMCORE_UNROLL
        for (int v = 0; v < Vectors; v += 2)
          store_totals(folded(sum[r][v]), folded(sum[r][v + 1]), sums + v);
      }
    }
  }

  // sums[v][j] = Σᵢ tile[i][j] pairs[i / 2][v][i % 2]. It fetches the tile `next` on the way.
  static void down_columns(const std::int8_t* tile, const std::int16_t* pairs, std::int32_t* sums,
                           const std::int8_t* next) {
    constexpr int kPasses = 2 / kSumsPerVector, kGroup = Vectors / kPasses;
    constexpr int kStepsPerLine = 32 * kPasses / kFactors;  // of the cache
    for (Index task = 0; task < kCols / kFactors * kPasses; ++task) {
      const Index j = task / kPasses * kFactors, first = task % kPasses * kGroup;
      Integers left[kGroup] = {}, right[kGroup] = {};
      const std::int8_t* at = tile + j;
      const std::int16_t* factors = pairs + 2 * first;
      for (Index i = 0; i < kRows; i += 2 * kStepsPerLine, next += 64) {
        __builtin_prefetch(next, 0, 2);
        ELMCORE_UNROLL
        for (int step = 0; step < kStepsPerLine; ++step, at += 2 * kCols, factors += 2 * Vectors) {
          const auto upper = bytes(at), lower = bytes(at + kCols);
          const Integers low = low_pairs(upper, lower), high = high_pairs(upper, lower);
          ELMCORE_UNROLL
          for (int v = 0; v < kGroup; ++v) {
            std::int32_t pair;
            std::memcpy(&pair, factors + 2 * v, sizeof pair);
            const Integers factor = broadcast(pair);
            add_products(left[v], low, factor);
            add_products(right[v], high, factor);
          }
        }
      }
      ELMCORE_UNROLL
      for (int v = 0; v < kGroup; ++v) store(left[v], right[v], sums + (first + v) * kCols + j);
    }
  }
};

#else

// The same sums, which are exact, as dot products of 16-bit numbers. Compilers vectorise those.
template <int Vectors, bool>
struct ByteTile {
  static constexpr Index kRows = kByteRows, kCols = kByteCols;

  template <Index Length>
  static void dots(const std::int16_t* line, const std::int16_t* vectors, std::int32_t* out,
                   Index apart) {
    for (int v = 0; v < Vectors; v += 2, vectors += 2 * Length) {
      std::int32_t first = 0, second = 0;
      for (Index k = 0; k < Length; ++k) {
        first += line[k] * vectors[k];
        second += line[k] * vectors[Length + k];
      }
      out[v * apart] = first;
      out[(v + 1) * apart] = second;
    }
  }

  static void along_rows(const std::int8_t* tile, const std::int16_t* vectors, std::int32_t* sums) {
    std::int16_t line[kCols];
    for (Index i = 0; i < kRows; ++i) {
      std::copy_n(tile + i * kCols, kCols, line);
      dots<kCols>(line, vectors, sums + i * Vectors, 1);
    }
  }

  static void down_columns(const std::int8_t* tile, const std::int16_t* pairs, std::int32_t* sums,
                           const std::int8_t*) {
    std::int16_t vectors[Vectors * kRows], line[kRows];
    for (Index i = 0; i < kRows; ++i) {
      for (int v = 0; v < Vectors; ++v)
        vectors[v * kRows + i] = pairs[(i / 2 * Vectors + v) * 2 + i % 2];
    }
    for (Index j = 0; j < kCols; ++j) {
      for (Index i = 0; i < kRows; ++i) line[i] = std::int16_t{tile[i * kCols + j]};
      dots<kRows>(line, vectors, sums + j, kCols);
    }
  }
};

#endif

}  // namespace elmcore::simd::ELMCORE_ISA
