// The element-wise work of a denoising autoencoder's step.
#pragma once

#include <cstring>

#include "simd/packets.hpp"

namespace elmcore::simd::ELMCORE_ISA {

template <class T>
Index corrupt(const Corruption& corruption, const T* clean, T* noisy, Index size, Random random) {
  std::copy_n(clean, size, noisy);
  if (const double deviation = corruption.gaussian; deviation > 0) {
    for (Index i = 0; i < size; ++i) noisy[i] += static_cast<T>(deviation * random.bell());
  }
  // One 16-bit draw decides a value's fate: 1 below `salt`, else 0 below `changed`.
  const double mean = corruption.salt_and_pepper;
  const double flipped = mean + std::min(mean, 1 - mean) * (2 * random.uniform() - 1);
  const auto salt = static_cast<int>(std::lround(0x1p16 * flipped / 2));
  const auto changed =
      static_cast<int>(std::lround(0x1p16 * (flipped + (1 - flipped) * corruption.masking)));
  constexpr Index kChunk = 256;
  Index nonzeros = 0;
  for (Index first = 0; first < size; first += kChunk) {
    const Index count = std::min(kChunk, size - first);
    std::uint64_t words[kChunk / 4];
    std::uint16_t draws[kChunk];
    for (Index i = 0; i < ceil_div(count, 4); ++i) words[i] = random.bits();
    std::memcpy(draws, words, sizeof(std::uint16_t) * static_cast<std::size_t>(count));
    int kept = 0;
    for (Index i = 0; i < count; ++i) {
      // Arithmetic, not a branch, so that compilers vectorise it.
      const T value =
          noisy[first + i] * static_cast<T>(draws[i] >= changed) + static_cast<T>(draws[i] < salt);
      noisy[first + i] = value;
      kept += value != 0;
    }
    nonzeros += kept;
  }
  return nonzeros;
}

// Added to numbers that decay to zero, which would become subnormal and slow on the way.
template <class T>
inline constexpr T kTiny = static_cast<T>(sizeof(T) == 4 ? 1e-16 : 1e-100);

// Calls work(at) along a row, where at(pointer) is a cache line of that row, or one of its last
// numbers. Several statements on such pieces stay in registers.
template <class T, class Work>
ELMCORE_FLATTEN void in_pieces(Index size, const Work& work) {
  Index j = 0;
  for (; j + kLine<T> <= size; j += kLine<T>) {
    work([j](auto* row) { return Eigen::Array<T, kLine<T>, 1>::Map(row + j); });
  }
  for (; j < size; ++j) work([j](auto* row) { return Eigen::Array<T, 1, 1>::Map(row + j); });
}

template <class T>
T compare(T* outputs, const T* clean, T share, Index size) {
  auto y = span(outputs, size);
  const auto x = span(clean, size);
  const T error = (y - x).square().sum();
  y = (y - x) * (y * (1 - y) + kTiny<T>)*share + kTiny<T>;
  return error;
}

template <class T>
void through_sigmoid(T* __restrict delta, const T* extra, const T* h, Index size) {
  for (Index j = 0; j < size; ++j) delta[j] = (delta[j] + extra[j]) * (h[j] * (1 - h[j]));
}

template <class T>
void adam(Block<const T> gradient, T* values, T* mean, T* square, Index stride, T rate, T epsilon) {
  for (Index i = 0; i < gradient.rows; ++i, values += stride, mean += stride, square += stride) {
    const T* slope = row_of(gradient, i);
    // A tile's rows lie far apart, so the processor would not fetch the next one by itself.
    const Index ahead = i + 1 < gradient.rows ? stride : 0;
    in_pieces<T>(gradient.cols, [=](const auto& at) {
      for (const T* part : {values, mean, square})
        Eigen::internal::prefetch(at(part + ahead).data());
      const auto g = (at(slope).abs() < kTiny<T>).select(kTiny<T>, at(slope)).eval();
      const auto m = (T(kMeanDecay) * at(mean) + T(1 - kMeanDecay) * g).eval();
      const auto v = (T(kSquareDecay) * at(square) + T(1 - kSquareDecay) * g.square()).eval();
      at(mean) = m;
      at(square) = v;
      at(values) -= rate * m / (v.sqrt() + epsilon);
    });
  }
}

}  // namespace elmcore::simd::ELMCORE_ISA
