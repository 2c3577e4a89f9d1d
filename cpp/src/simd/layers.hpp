// Products with weights that were laid out for prediction. A row gets the same bits alone as in
// any batch.
#pragma once

#include "simd/products.hpp"

namespace elmcore::simd::ELMCORE_ISA {

template <class T>
struct LayerTiles {
  static constexpr int kDotRows = kTileRows / 2, kDotCols = 4;

  // Some steps of the sum, over panels of kTileCols<T> columns.
  struct Slab {
    Index depth, in_stride, panel_stride, out_stride;
    bool adds;
  };

  template <int Rows, int Packets>
  static void tile(const Slab& slab, const T* in, const T* weights, T* out) {
    using namespace Eigen::internal;
    Packet<T> sum[Rows][Packets];
    ELMCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < Packets; ++j) sum[i][j] = pset1<Packet<T>>(T(0));
    }
    for (Index k = 0; k < slab.depth; ++k, weights += kTileCols<T>) {
      Packet<T> right[Packets];
      ELMCORE_UNROLL
      for (int j = 0; j < Packets; ++j)
        right[j] = pload<Packet<T>>(weights + j / kTilePackets * slab.panel_stride +
                                    j % kTilePackets * kLanes<T>);
      ELMCORE_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const Packet<T> left = pset1<Packet<T>>(in[i * slab.in_stride + k]);
        ELMCORE_UNROLL
        for (int j = 0; j < Packets; ++j) sum[i][j] = pmadd(left, right[j], sum[i][j]);
      }
    }
    ELMCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < Packets; ++j) {
        T* to = out + i * slab.out_stride + j * kLanes<T>;
        pstoreu(to, slab.adds ? padd(sum[i][j], ploadu<Packet<T>>(to)) : sum[i][j]);
      }
    }
  }

  // Few rows take several panels at once, so that enough sums are in flight.
  template <int Rows, int Panels>
  static void across(const Slab& slab, Index panels, const T* in, const T* weights, T* out) {
    for (; panels >= Panels; panels -= Panels) {
      tile<Rows, Panels * kTilePackets>(slab, in, weights, out);
      weights += Panels * slab.panel_stride;
      out += Panels * kTileCols<T>;
    }
    if constexpr (Panels > 1) across<Rows, Panels - 1>(slab, panels, in, weights, out);
  }

  static void sweep(const Slab& slab, Index rows, Index cols, const T* in, const T* weights,
                    T* out) {
    const Index panels = ceil_div(cols, kTileCols<T>), last = panels - 1;
    // A tall tile spares the work on a last panel's padding, where one cache line holds the rest.
    const bool narrow = kLanes<T> == kLine<T> && cols - last * kTileCols<T> <= kLanes<T>;
    while (rows > 0) {
      const Index height = rows >= kTileRows       ? kTileRows
                           : rows >= kTileRows / 2 ? kTileRows / 2
                                                   : 1;
      if (height == kTileRows) {
        across<kTileRows, 1>(slab, panels - narrow, in, weights, out);
        if (narrow) {
          tile<kTileRows, 1>(slab, in, weights + last * slab.panel_stride,
                             out + last * kTileCols<T>);
        }
      } else if (height > 1) {
        across<kTileRows / 2, 1>(slab, panels, in, weights, out);
      } else {
        across<1, 3>(slab, panels, in, weights, out);
      }
      rows -= height;
      in += height * slab.in_stride;
      out += height * slab.out_stride;
    }
  }

  // The first `cols` of Cols dot products, for each of Rows rows.
  template <int Rows, int Cols = kDotCols>
  static void dots(Index cols, const Slab& slab, const T* in, const T* weights, T* out) {
    using namespace Eigen::internal;
    if constexpr (Cols > 1) {
      if (cols < Cols) return dots<Rows, Cols - 1>(cols, slab, in, weights, out);
    }
    Packet<T> sum[Rows][Cols];
    ELMCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < Cols; ++j) sum[i][j] = pset1<Packet<T>>(T(0));
    }
    for (Index k = 0; k < slab.depth; k += kLanes<T>) {
      ELMCORE_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const Packet<T> left = ploadu<Packet<T>>(in + i * slab.in_stride + k);
        ELMCORE_UNROLL
        for (int j = 0; j < Cols; ++j)
          sum[i][j] = pmadd(left, pload<Packet<T>>(weights + j * slab.panel_stride + k), sum[i][j]);
      }
    }
    ELMCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < Cols; ++j) {
        T& to = out[i * slab.out_stride + j];
        to = slab.adds ? to + predux(sum[i][j]) : predux(sum[i][j]);
      }
    }
  }
};

template <class T>
void panels(const PackedWeights<T>& weights, Block<const T> in, Block<T> out) {
  typename LayerTiles<T>::Slab slab{0, in.stride, weights.apart, out.stride, false};
  for (Index step = 0; step < weights.inputs; step += kSlabDepth) {
    slab.depth = std::min(kSlabDepth, weights.inputs - step);
    slab.adds = step > 0;
    LayerTiles<T>::sweep(slab, in.rows, weights.outputs, in.data + step,
                         weights.data + step * kTileCols<T>, out.data);
  }
}

template <class T>
void dots(const PackedWeights<T>& weights, Block<const T> in, Block<T> out) {
  using K = LayerTiles<T>;
  constexpr Index kDepth = 64 * kLine<T>;
  typename K::Slab slab{0, in.stride, weights.apart, out.stride, false};
  for (Index row = 0, height = 0; row < in.rows; row += height) {
    height = in.rows - row >= K::kDotRows ? K::kDotRows : 1;
    auto kernel = K::template dots<1>;
    if (height > 1) kernel = K::template dots<K::kDotRows>;
    for (Index step = 0; step < weights.inputs; step += kDepth) {
      slab.depth = std::min(kDepth, weights.inputs - step);
      slab.adds = step > 0;
      for (Index col = 0; col < weights.outputs; col += K::kDotCols) {
        kernel(weights.outputs - col, slab, row_of(in, row) + step,
               weights.data + col * weights.apart + step, row_of(out, row) + col);
      }
    }
  }
}

}  // namespace elmcore::simd::ELMCORE_ISA
