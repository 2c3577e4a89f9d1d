// What the kernels share. They are written on Eigen's packets and small arrays, so that one source
// serves SSE2, AVX2, AVX-512 and NEON.
//
// The build defines ELMCORE_ISA, and gives Eigen's namespace that name too. Otherwise the linker
// would take one set's copy of a template for all.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "simd/kernels.hpp"

#if defined(__GNUC__) || defined(__clang__)  // which lacks the first where it stands in for MSVC
#define ELMCORE_GNU_DIALECT
#define ELMCORE_UNROLL _Pragma("GCC unroll 16")
#define ELMCORE_UNROLL_STEPS _Pragma("GCC unroll 4")
#define ELMCORE_FLATTEN __attribute__((flatten))
#else
#define ELMCORE_FLATTEN
#define ELMCORE_UNROLL
#define ELMCORE_UNROLL_STEPS
#endif

namespace elmcore::simd::ELMCORE_ISA {

template <class T>
using Packet = typename Eigen::internal::packet_traits<T>::type;
template <class T>
inline constexpr int kLanes = Eigen::internal::packet_traits<T>::size;
template <class T>
inline constexpr int kLine = 64 / sizeof(T);  // of the cache

// A tile of kTileRows by kTilePackets sums fills most of the vector registers (32 or 16).
#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
inline constexpr int kTileRows = 8, kTilePackets = 3;
#else
inline constexpr int kTileRows = 6, kTilePackets = 2;
#endif
template <class T>
inline constexpr int kTileCols = kTilePackets * kLanes<T>;

template <class T>
auto span(T* data, Index size) {
  return Eigen::Array<std::remove_const_t<T>, Eigen::Dynamic, 1>::Map(data, size);
}

template <class T>
T* row_of(const Block<T>& block, Index row) {
  return block.data + row * block.stride;
}

template <class T>
T sign_of(Update update) {
  return T(update == Update::kSubtract ? -1 : 1);
}

}  // namespace elmcore::simd::ELMCORE_ISA
