// The innermost loop of a product, and the packed layout that it reads.
// Eigen's packet functions make one source serve SSE2, AVX2, AVX-512 and NEON.
#pragma once

#include <algorithm>
#include <cstring>

#include "elmcore/kernels/product.hpp"

#if defined(__GNUC__)
#define ELMCORE_UNROLL _Pragma("GCC unroll 16")
#else
#define ELMCORE_UNROLL
#endif

namespace elmcore::detail {

// Where in the result one call of a kernel works.
struct Place {
  Index row, col, rows, cols;
};

// For a kernel that reads the factors' own numbers.
template <class T>
struct PlainPacking {
  using Input = T;
  static constexpr Index kSlabDepth = 384;  // steps of the sum in one slab
  static Index packed_depth(Index depth) { return depth; }

  // Packs `lines` lines (rows of a left factor, columns of a right one) into panels of Width
  // lines, each stored step by step along the sum. The last panel is padded with zeros.
  template <int Width>
  static void pack(const T* from, Index lines, Index line_stride, Index depth, Index step_stride,
                   T* to) {
    const Index whole = lines / Width * Width;
    if (line_stride == 1) {
      for (Index k = 0; k < depth; ++k) {
        for (Index line = 0; line < whole; line += Width) {
          std::memcpy(to + line * depth + k * Width, from + k * step_stride + line,
                      sizeof(T) * Width);
        }
      }
    } else {
      for (Index line = 0; line < whole; line += Width) {
        for (Index k = 0; k < depth; ++k) {
          const T* source = from + line * line_stride + k * step_stride;
          T* target = to + line * depth + k * Width;
          ELMCORE_UNROLL
          for (int i = 0; i < Width; ++i) target[i] = source[i * line_stride];
        }
      }
    }
    if (whole == lines) return;
    T* last = to + whole * depth;
    std::fill_n(last, Width * depth, T(0));
    for (Index k = 0; k < depth; ++k) {
      for (Index line = whole; line < lines; ++line) {
        last[k * Width + line - whole] = from[line * line_stride + k * step_stride];
      }
    }
  }
};

template <class T>
struct Microkernel : PlainPacking<T> {
  using Factor = T;
  using Result = T;
  using Packet = typename Eigen::internal::packet_traits<T>::type;
  static constexpr int kLanes = Eigen::internal::packet_traits<T>::size;

  // A tile of kRows by kPackets sums fills most of the vector registers (32 or 16).
#if defined(EIGEN_VECTORIZE_AVX512) || defined(__aarch64__)
  static constexpr int kRows = 8, kPackets = 3;
#else
  static constexpr int kRows = 6, kPackets = 2;
#endif
  static constexpr int kCols = kPackets * kLanes;

  // Updates kRows by (Packets * kLanes) numbers of c from two panels of `depth` steps.
  template <int Packets>
  static void full_tile(Index depth, const T* a, const T* b, T* c, Index stride, Update update) {
    using namespace Eigen::internal;
    Packet sum[kRows][Packets];
    ELMCORE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < Packets; ++j) {
        sum[i][j] = pset1<Packet>(T(0));
        prefetch(c + i * stride + j * kLanes);
      }
    }
    for (Index k = 0; k < depth; ++k, a += kRows, b += kCols) {
      Packet right[Packets];
      ELMCORE_UNROLL
      for (int j = 0; j < Packets; ++j) right[j] = pload<Packet>(b + j * kLanes);
      ELMCORE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const Packet left = pset1<Packet>(a[i]);
        ELMCORE_UNROLL
        for (int j = 0; j < Packets; ++j) sum[i][j] = pmadd(left, right[j], sum[i][j]);
      }
    }
    const Packet sign = pset1<Packet>(T(update == Update::kSubtract ? -1 : 1));
    ELMCORE_UNROLL
    for (int i = 0; i < kRows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < Packets; ++j) {
        T* out = c + i * stride + j * kLanes;
        pstoreu(out, update == Update::kAssign ? sum[i][j]
                                               : pmadd(sign, sum[i][j], ploadu<Packet>(out)));
      }
    }
  }

  // The same for up to kRows by kCols numbers.
  void tile(Place place, Index depth, const T* a, const T* b, View<T>& result,
            Update update) const {
    const Index rows = place.rows, cols = place.cols, stride = result.outerStride();
    T* c = &result(place.row, place.col);
    const auto kernel = cols <= kLanes       ? full_tile<1>
                        : cols <= 2 * kLanes ? full_tile<2>
                                             : full_tile<kPackets>;
    if (rows == kRows && cols % kLanes == 0) return kernel(depth, a, b, c, stride, update);
    T sum[kRows * kCols];
    kernel(depth, a, b, sum, kCols, Update::kAssign);
    const T sign = T(update == Update::kSubtract ? -1 : 1);
    for (Index i = 0; i < rows; ++i, c += stride) {
      const T* from = sum + i * kCols;
      if (update == Update::kAssign) {
        std::copy_n(from, cols, c);
      } else {
        for (Index j = 0; j < cols; ++j) c[j] += sign * from[j];
      }
    }
  }
};

}  // namespace elmcore::detail
