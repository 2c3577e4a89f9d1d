// The innermost loops of a product, and the packed layout that they read.
#pragma once

#include <cstring>
#include <type_traits>

#include "simd/packets.hpp"

namespace elmcore::simd::ELMCORE_ISA {

// to[j][i] = from[i][j], where the numbers of a row lie side by side in both. It goes through
// registers, in small squares of which the last may overlap the one before.
template <class T>
EIGEN_ALWAYS_INLINE void transpose(const T* from, Index rows, Index cols, Index from_stride, T* to,
                                   Index to_stride) {
  using namespace Eigen::internal;
  using Small = typename find_best_packet<T, 4>::type;
  constexpr int kSide = unpacket_traits<Small>::size;
  if (!std::is_floating_point_v<T> || rows < kSide || cols < kSide) {
    for (Index j = 0; j < cols; ++j) {
      for (Index i = 0; i < rows; ++i) to[j * to_stride + i] = from[i * from_stride + j];
    }
  } else if constexpr (std::is_floating_point_v<T>) {
    for (Index col = 0; col < cols; col += kSide) {
      const Index j = std::min(col, cols - kSide);
      for (Index row = 0; row < rows; row += kSide) {
        const Index i = std::min(row, rows - kSide);
        PacketBlock<Small, kSide> square;
        for (int k = 0; k < kSide; ++k)
          square.packet[k] = ploadu<Small>(from + (i + k) * from_stride + j);
        ptranspose(square);
        for (int k = 0; k < kSide; ++k) pstoreu(to + (j + k) * to_stride + i, square.packet[k]);
      }
    }
  }
}

template <int Width, class T>
void pack(const T* from, Index lines, Index line_stride, Index depth, Index step_stride, T* to) {
  const Index whole = lines / Width * Width;
  if (line_stride == 1) {
    for (Index k = 0; k < depth; ++k) {
      for (Index line = 0; line < whole; line += Width) {
        std::memcpy(to + line * depth + k * Width, from + k * step_stride + line,
                    sizeof(T) * Width);
      }
    }
  } else if (step_stride == 1) {
    for (Index line = 0; line < whole; line += Width)
      transpose(from + line * line_stride, Width, depth, line_stride, to + line * depth, Width);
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
  for (Index line = whole; line < lines; ++line) {
    for (Index k = 0; k < depth; ++k)
      last[k * Width + line - whole] = from[line * line_stride + k * step_stride];
  }
}

// Both come from the L2 cache. With narrow registers, the processor's own guesses keep up.
template <int Packets, class T>
EIGEN_ALWAYS_INLINE void prefetch_panels(const T* a, const T* b) {
  if constexpr (kLanes<T> == kLine<T>) {
    Eigen::internal::prefetch(a + 16 * kTileRows);
    ELMCORE_UNROLL
    for (int j = 0; j < Packets; ++j)
      Eigen::internal::prefetch(b + 8 * kTileCols<T> + j * kLanes<T>);
  }
}

// How the factors of a tile lie: both in packed panels; the left one in rows that are some
// distance `apart`; or both in a slab whose steps are that far apart.
enum class Layout { kPanels, kLeftRows, kSlab };

// Updates kTileRows by (Packets * kLanes<T>) numbers of c from `depth` steps of the factors.
template <int Packets, Layout Of, class T>
void tile_at(Index depth, const T* a, Index apart, const T* b, T* c, Index stride, Update update) {
  const Index a_step = Of == Layout::kPanels ? kTileRows : Of == Layout::kSlab ? apart : 1;
  const Index a_row = Of == Layout::kLeftRows ? apart : 1,
              b_step = Of == Layout::kSlab ? apart : kTileCols<T>;
  using namespace Eigen::internal;
  Packet<T> sum[kTileRows][Packets];
  ELMCORE_UNROLL
  for (int i = 0; i < kTileRows; ++i) {
    ELMCORE_UNROLL
    for (int j = 0; j < Packets; ++j) {
      sum[i][j] = pset1<Packet<T>>(T(0));
      prefetch(c + i * stride + j * kLanes<T>);
    }
  }
  ELMCORE_UNROLL_STEPS
  for (Index k = 0; k < depth; ++k, a += a_step, b += b_step) {
    Packet<T> right[Packets];
    ELMCORE_UNROLL
    for (int j = 0; j < Packets; ++j) right[j] = pload<Packet<T>>(b + j * kLanes<T>);
    if constexpr (Of == Layout::kPanels) prefetch_panels<Packets>(a, b);
    ELMCORE_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      const Packet<T> left = pset1<Packet<T>>(a[i * a_row]);
      ELMCORE_UNROLL
      for (int j = 0; j < Packets; ++j) sum[i][j] = pmadd(left, right[j], sum[i][j]);
    }
  }
  const Packet<T> sign = pset1<Packet<T>>(sign_of<T>(update));
  ELMCORE_UNROLL
  for (int i = 0; i < kTileRows; ++i) {
    ELMCORE_UNROLL
    for (int j = 0; j < Packets; ++j) {
      T* out = c + i * stride + j * kLanes<T>;
      pstoreu(out, update == Update::kAssign ? sum[i][j]
                                             : pmadd(sign, sum[i][j], ploadu<Packet<T>>(out)));
    }
  }
}

// The narrowest that covers this many columns, or the widest.
template <Layout Of, class T>
auto tile_for(Index cols) {
  return cols <= kLanes<T>       ? tile_at<1, Of, T>
         : cols <= 2 * kLanes<T> ? tile_at<2, Of, T>
                                 : tile_at<kTilePackets, Of, T>;
}

template <class T>
void update_row(const T* from, Index size, T* to, Update update) {
  const T sign = sign_of<T>(update);
  for (Index j = 0; j < size; ++j)
    to[j] = update == Update::kAssign ? from[j] : to[j] + sign * from[j];
}

// Calls tile(row, col, block) for each tile of the result that is needed.
template <Index Rows, Index Cols, class Factor, class T, class Tile>
void for_tiles(const Sweep<Factor, T>& sweep, const Tile& tile) {
  const Block<T> out = sweep.out;
  for (Index i = 0; i < out.rows; i += Rows) {
    const Index rows = std::min(Rows, out.rows - i);
    for (Index j = 0; j < std::min(out.cols, i + rows + sweep.diagonal); j += Cols)
      tile(i, j, Block<T>{row_of(out, i) + j, rows, std::min(Cols, out.cols - j), out.stride});
  }
}

template <class T>
void sweep_plainly(const Sweep<T, T>& sweep) {
  for_tiles<kTileRows, kTileCols<T>>(sweep, [&](Index row, Index col, Block<T> c) {
    const T *a = sweep.left + row * sweep.depth, *b = sweep.right + col * sweep.depth;
    const auto kernel = tile_for<Layout::kPanels, T>(c.cols);
    if (c.rows == kTileRows && c.cols % kLanes<T> == 0)
      return kernel(sweep.depth, a, 0, b, c.data, c.stride, sweep.update);
    T sum[kTileRows * kTileCols<T>];
    kernel(sweep.depth, a, 0, b, sum, kTileCols<T>, Update::kAssign);
    for (Index i = 0; i < c.rows; ++i)
      update_row(sum + i * kTileCols<T>, c.cols, row_of(c, i), sweep.update);
  });
}

#if defined(EIGEN_VECTORIZE_AVX512)
template <class T>
inline constexpr Index kBlockCols = 1152 / sizeof(T);  // 432 KiB of an L2 cache of 1 MiB or more
#else
template <class T>
inline constexpr Index kBlockCols = (kTilePackets == 3 ? 384 : 512) / sizeof(T);
#endif
inline constexpr Index kSlabDepth = 384;

// For a sweep that reads the factors' own numbers.
template <class Factor, class T>
ProductKernel<Factor, Factor, T> plainly_packed(void (*sweep)(const Sweep<Factor, T>&)) {
  static_assert(kBlockCols<T> % kTileCols<T> == 0 && kBlockCols<T> % kLine<T> == 0 &&
                kMostPackedLines % kTileCols<T> == 0);
  return {kTileRows,
          kTileCols<T>,
          kBlockCols<T>,
          kSlabDepth,
          [](Index depth) { return depth; },
          pack<kTileRows, Factor>,
          pack<kTileCols<T>, Factor>,
          sweep};
}

template <class T>
void narrow_product(Block<const T> a, Index first, Index end, const T* panel, Block<T> c,
                    Update update) {
  alignas(64) T sum[kTileRows * kTileCols<T>];
  const auto kernel = tile_for<Layout::kLeftRows, T>(c.cols);
  for (Index row = first; row < end; row += kTileRows) {
    const Index top = std::min(row, a.rows - kTileRows);  // the last tile overlaps the one before
    kernel(a.cols, row_of(a, top), a.stride, panel, sum, kTileCols<T>, Update::kAssign);
    for (Index i = row; i < top + kTileRows; ++i)
      update_row(sum + (i - top) * kTileCols<T>, c.cols, row_of(c, i), update);
  }
}

template <class T>
void add_slab_gram(Block<const T> slab, T* sum) {
  for (Index i = 0; i < slab.cols; i += kTileRows) {
    const Index end = std::min(i + kTileRows, slab.cols);
    for (Index j = 0; j < end; j += kTileCols<T>) {
      tile_for<Layout::kSlab, T>(end - j)(slab.rows, slab.data + i, slab.stride, slab.data + j,
                                          sum + i * slab.stride + j, slab.stride, Update::kAdd);
    }
  }
}

}  // namespace elmcore::simd::ELMCORE_ISA
