// The work of a ByteMatrix on its tiles.
#pragma once

#include <limits>

#include "simd/byte_tiles.hpp"

namespace elmcore::simd::ELMCORE_ISA {

using ByteLine = Eigen::Array<float, kByteCols, 1>;

// Writes whole multiples of a unit, and returns that unit.
inline float round_vector(const float* values, Index size, std::int16_t* out) {
  constexpr float kLargestFactor = 29000;  // times 127 and kByteCols, it is below 2³¹
  const float unit = std::max(span(values, size).abs().maxCoeff() / kLargestFactor,
                              std::numeric_limits<float>::min());
  const float scale = 1 / unit;
  for (Index j = 0; j < size; ++j) out[j] = rounded_to<std::int16_t>(values[j] * scale);
  return unit;
}

struct ByteKernels {
  Index vectors;
  void (*along_rows)(const std::int8_t*, const std::int16_t*, std::int32_t*);
  void (*down_columns)(const std::int8_t*, const std::int16_t*, std::int32_t*, const std::int8_t*);
};

// The narrowest that take this many vectors.
template <int Vectors = kMostByteVectors>
ByteKernels kernels_for(Index vectors) {
  if constexpr (Vectors > 2) {
    if (vectors <= Vectors - 2) return kernels_for<Vectors - 2>(vectors);
  }
#if defined(ELMCORE_HAS_PAIR_TILE) && defined(EIGEN_VECTORIZE_AVX512)
  if (PairTile::usable())
    return {Vectors, ByteTile<Vectors, true>::along_rows, ByteTile<Vectors, true>::down_columns};
#endif
  return {Vectors, ByteTile<Vectors, false>::along_rows, ByteTile<Vectors, false>::down_columns};
}

inline double store_bytes(Block<const float> values, std::int8_t* __restrict out, float* middles,
                          float* steps) {
  const Index width = values.cols;
  ByteLine low = ByteLine::Zero(), high = low, poison = low;
  low.head(width) = high.head(width) = span(values.data, width);
  for (Index i = 0; i < values.rows; ++i) {
    const float* row = row_of(values, i);
    for (Index j = 0; j < width; ++j) {
      low[j] = std::min(low[j], row[j]);
      high[j] = std::max(high[j], row[j]);
      poison[j] += row[j] * 0;
    }
  }
  const ByteLine middle = (high + low) / 2, step = ((high - low) / 254).max(1e-18f);
  const ByteLine scale = step.inverse();
  ByteLine::Map(middles) = middle;
  ByteLine::Map(steps) = step;
  if (values.rows * width < kByteRows * kByteCols) std::memset(out, 0, kByteRows * kByteCols);
  for (Index i = 0; i < values.rows; ++i, out += kByteCols) {
    const float* row = row_of(values, i);
    for (Index j = 0; j < width; ++j) {
      // The middle of a narrow range is rounded, so its ends may lie beyond 127 steps.
      const float level = (row[j] - middle[j]) * scale[j];
      out[j] = rounded_to<std::int8_t>(std::min(std::max(level, -127.f), 127.f));
    }
  }
  return (step.square() + poison).sum() / 12 * static_cast<double>(values.rows);
}

inline void read_bytes(ByteTiles tiles, Index row, float* __restrict out, Index size) {
  for (Index left = 0; left < size; left += kByteCols) {
    const std::int8_t* bytes = tiles.bytes + left * kByteRows + row * kByteCols;
    for (Index j = 0, width = std::min(kByteCols, size - left); j < width; ++j)
      out[left + j] =
          tiles.middles[left + j] + tiles.steps[left + j] * static_cast<float>(bytes[j]);
  }
}

inline void bytes_times(ByteTiles tiles, Block<const float> vectors, Block<float> out) {
  const Index count = vectors.rows;
  const ByteKernels kernels = kernels_for(count);
  alignas(64) std::int16_t whole[kMostByteVectors * kByteCols] = {};
  std::int32_t sums[kByteRows * kMostByteVectors];
  float units[kMostByteVectors] = {}, offsets[kMostByteVectors] = {};
  float totals[kByteRows * kMostByteVectors] = {};
  for (Index left = 0; left < vectors.cols; left += kByteCols) {
    const Index width = std::min(kByteCols, vectors.cols - left);
    for (Index v = 0; v < count; ++v) {
      const auto part = span(row_of(vectors, v) + left, width);
      ByteLine scaled = ByteLine::Zero();
      scaled.head(width) = part * span(tiles.steps + left, width);
      units[v] = round_vector(scaled.data(), kByteCols, whole + v * kByteCols);
      offsets[v] += (part * span(tiles.middles + left, width)).sum();
    }
    kernels.along_rows(tiles.bytes + left * kByteRows, whole, sums);
    for (Index k = 0; k < kByteRows * kernels.vectors; k += kernels.vectors) {
      for (Index v = 0; v < count; ++v) totals[k + v] += units[v] * static_cast<float>(sums[k + v]);
    }
  }
  for (Index v = 0; v < count; ++v) {
    for (Index i = 0; i < out.cols; ++i)
      row_of(out, v)[i] = totals[i * kernels.vectors + v] + offsets[v];
  }
}

inline void round_vectors(Block<const float> vectors, RoundedVectors& rounded) {
  const Index width = kernels_for(vectors.rows).vectors;
  std::memset(rounded.pairs, 0, sizeof rounded.pairs);
  for (Index v = 0; v < vectors.rows; ++v) {
    std::int16_t whole[kByteRows];
    rounded.units[v] = round_vector(row_of(vectors, v), vectors.cols, whole);
    std::int32_t total = 0;
    for (Index i = 0; i < vectors.cols; ++i)
      total += rounded.pairs[(i / 2 * width + v) * 2 + i % 2] = whole[i];
    rounded.totals[v] = rounded.units[v] * static_cast<float>(total);
  }
}

inline void add_times_bytes(const RoundedVectors& rounded, ByteTiles tile, const std::int8_t* next,
                            Block<float> out) {
  std::int32_t sums[kMostByteVectors * kByteCols];
  kernels_for(out.rows).down_columns(tile.bytes, rounded.pairs, sums, next);
  for (Index v = 0; v < out.rows; ++v) {
    const float unit = rounded.units[v], total = rounded.totals[v];
    float* __restrict sum = row_of(out, v);
    for (Index j = 0; j < kByteCols; ++j) {
      sum[j] += static_cast<float>(sums[v * kByteCols + j]) * unit * tile.steps[j] +
                total * tile.middles[j];
    }
  }
}

}  // namespace elmcore::simd::ELMCORE_ISA
