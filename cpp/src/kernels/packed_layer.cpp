#include "elmcore/kernels/packed_layer.hpp"

#include <algorithm>
#include <utility>

#include "elmcore/kernels/allocate.hpp"
#include "microkernel.hpp"

namespace elmcore {
namespace {

template <class T>
struct Kernels : detail::Microkernel<T> {
  using Base = detail::Microkernel<T>;
  using Base::kCols, Base::kLanes, Base::kPackets, Base::kRows;
  using typename Base::Packet;

  static constexpr Index kLine = 64 / sizeof(T);  // what the activations take at once
  // Columns that are finished together. A slab of their weights stays in the L2 cache.
#if defined(EIGEN_VECTORIZE_AVX512)
  static constexpr Index kGroup = 6 * kCols;
#else
  static constexpr Index kGroup = 96;
#endif
  static_assert(kGroup % kCols == 0 && kGroup % kLine == 0);
  static constexpr int kDotRows = kRows / 2, kDotCols = 4;

  // Some steps of the sum, over panels of kCols columns.
  struct Slab {
    Index depth, in_stride, panel_stride, out_stride;
    bool adds;
  };

  template <int Rows, int Panels>
  static void tile(const Slab& slab, const T* in, const T* weights, T* out) {
    using namespace Eigen::internal;
    constexpr int kWidth = Panels * kPackets;
    Packet sum[Rows][kWidth];
    ELMCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < kWidth; ++j) sum[i][j] = pset1<Packet>(T(0));
    }
    for (Index k = 0; k < slab.depth; ++k, weights += kCols) {
      Packet right[kWidth];
      ELMCORE_UNROLL
      for (int j = 0; j < kWidth; ++j)
        right[j] =
            pload<Packet>(weights + j / kPackets * slab.panel_stride + j % kPackets * kLanes);
      ELMCORE_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const Packet left = pset1<Packet>(in[i * slab.in_stride + k]);
        ELMCORE_UNROLL
        for (int j = 0; j < kWidth; ++j) sum[i][j] = pmadd(left, right[j], sum[i][j]);
      }
    }
    ELMCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < kWidth; ++j) {
        T* to = out + i * slab.out_stride + j * kLanes;
        pstoreu(to, slab.adds ? padd(sum[i][j], ploadu<Packet>(to)) : sum[i][j]);
      }
    }
  }

  // Few rows take several panels at once, so that enough sums are in flight.
  template <int Rows, int Panels>
  static void across(const Slab& slab, Index panels, const T* in, const T* weights, T* out) {
    for (; panels >= Panels; panels -= Panels) {
      tile<Rows, Panels>(slab, in, weights, out);
      weights += Panels * slab.panel_stride;
      out += Panels * kCols;
    }
    if constexpr (Panels > 1) across<Rows, Panels - 1>(slab, panels, in, weights, out);
  }

  static void sweep(const Slab& slab, Index rows, Index panels, const T* in, const T* weights,
                    T* out) {
    while (rows > 0) {
      const Index height = rows >= kRows ? kRows : rows >= kRows / 2 ? kRows / 2 : 1;
      if (height == kRows) {
        across<kRows, 1>(slab, panels, in, weights, out);
      } else if (height > 1) {
        across<kRows / 2, 1>(slab, panels, in, weights, out);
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
    Packet sum[Rows][Cols];
    ELMCORE_UNROLL
    for (int i = 0; i < Rows; ++i) {
      ELMCORE_UNROLL
      for (int j = 0; j < Cols; ++j) sum[i][j] = pset1<Packet>(T(0));
    }
    for (Index k = 0; k < slab.depth; k += kLanes) {
      ELMCORE_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const Packet left = ploadu<Packet>(in + i * slab.in_stride + k);
        ELMCORE_UNROLL
        for (int j = 0; j < Cols; ++j)
          sum[i][j] = pmadd(left, pload<Packet>(weights + j * slab.panel_stride + k), sum[i][j]);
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

}  // namespace

template <class T>
PackedLayer<T>::PackedLayer(const Layer<double>& layer)
    : inputs_(layer.weights.rows()),
      outputs_(layer.weights.cols()),
      dots_(outputs_ < Kernels<T>::kCols && inputs_ >= 8 * outputs_) {
  using K = Kernels<T>;
  weights_ = dots_ ? allocate<T>(outputs_, round_up(inputs_, K::kLine), "a layer")
                   : allocate<T>(ceil_div(outputs_, K::kCols), inputs_ * K::kCols, "a layer");
  weights_.setZero();
  for (Index i = 0; i < inputs_; ++i) {
    for (Index j = 0; j < outputs_; ++j)
      weights_.data()[place(i, j)] = static_cast<T>(layer.weights(i, j));
  }
  const auto padded = [&](const RowVector<double>& values) {
    RowVector<T> longer = RowVector<T>::Zero(values.size() > 0 ? stride(outputs_) : 0);
    longer.head(values.size()) = values.cast<T>();
    return longer;
  };
  rest_ = {{}, padded(layer.bias), layer.activation, padded(layer.radial), layer.mixed};
  if (!layer.mixed.empty()) rest_.mixed.resize(stride(outputs_), layer.mixed.back());
}

template <class T>
Index PackedLayer<T>::place(Index input, Index output) const {
  constexpr Index kCols = Kernels<T>::kCols;
  if (dots_) return output * weights_.cols() + input;
  return output / kCols * weights_.cols() + input * kCols + output % kCols;
}

template <class T>
Layer<double> PackedLayer<T>::unpacked() const {
  Matrix<double> plain = allocate<double>(inputs_, outputs_, "a layer");
  for (Index i = 0; i < inputs_; ++i) {
    for (Index j = 0; j < outputs_; ++j) plain(i, j) = weights_.data()[place(i, j)];
  }
  const auto cut = [&](const RowVector<T>& values) -> RowVector<double> {
    return values.head(std::min(values.size(), outputs_)).template cast<double>();
  };
  Layer<double> layer{std::move(plain), cut(rest_.bias), rest_.activation, cut(rest_.radial),
                      rest_.mixed};
  if (!layer.mixed.empty()) layer.mixed.resize(outputs_);
  return layer;
}

// An odd number of cache lines keeps the rows of a tile out of each other's cache sets.
template <class T>
Index PackedLayer<T>::stride(Index width) {
  return (ceil_div(round_up(width, Kernels<T>::kCols), Kernels<T>::kLine) | 1) * Kernels<T>::kLine;
}

template <class T>
void PackedLayer<T>::pad(T* row, Index width) noexcept {
  std::fill(row + width, row + round_up(width, Kernels<T>::kLine), T(0));
}

template <class T>
void PackedLayer<T>::apply(const T* in, Index rows, T* out) const noexcept {
  dots_ ? apply_dots(in, rows, out) : apply_panels(in, rows, out);
}

template <class T>
void PackedLayer<T>::apply_panels(const T* in, Index rows, T* out) const noexcept {
  using K = Kernels<T>;
  typename K::Slab slab{0, stride(inputs_), weights_.cols(), stride(outputs_), false};
  for (Index first = 0; first < outputs_; first += K::kGroup) {
    const Index end = std::min(first + K::kGroup, outputs_);
    for (Index step = 0; step < inputs_; step += K::kSlabDepth) {
      slab.depth = std::min(K::kSlabDepth, inputs_ - step);
      slab.adds = step > 0;
      K::sweep(slab, rows, ceil_div(end - first, K::kCols), in + step,
               weights_.data() + place(step, first), out + first);
    }
    finish(in, rows, first, end, out);
  }
}

template <class T>
void PackedLayer<T>::apply_dots(const T* in, Index rows, T* out) const noexcept {
  using K = Kernels<T>;
  constexpr Index kDepth = 64 * K::kLine;
  typename K::Slab slab{0, stride(inputs_), weights_.cols(), stride(outputs_), false};
  for (Index row = 0, height = 0; row < rows; row += height) {
    height = rows - row >= K::kDotRows ? K::kDotRows : 1;
    auto kernel = K::template dots<1>;
    if (height > 1) kernel = K::template dots<K::kDotRows>;
    for (Index step = 0; step < inputs_; step += kDepth) {
      slab.depth = std::min(kDepth, inputs_ - step);
      slab.adds = step > 0;
      for (Index col = 0; col < outputs_; col += K::kDotCols) {
        kernel(outputs_ - col, slab, in + row * slab.in_stride + step, &weights_(col, step),
               out + row * slab.out_stride + col);
      }
    }
  }
  finish(in, rows, 0, outputs_, out);
}

template <class T>
void PackedLayer<T>::finish(const T* in, Index rows, Index first, Index end,
                            T* out) const noexcept {
  using Rows = Eigen::Map<Matrix<T>, 0, Eigen::OuterStride<>>;
  const Index distance = stride(outputs_), padded = round_up(end, Kernels<T>::kLine);
  if (dots_ || padded > round_up(end, Kernels<T>::kCols)) {
    for (Index i = 0; i < rows; ++i) pad(out + i * distance, end);
  }
  Rows block(out + first, rows, padded - first, Eigen::OuterStride<>(distance));
  if (rest_.radial.size() == 0) return rest_.finish(nullptr, first, block);
  for (Index i = 0; i < rows; ++i) {
    const T square = RowVector<T>::Map(in + i * stride(inputs_), inputs_).squaredNorm();
    rest_.finish(&square, first, block.middleRows(i, 1));
  }
}

template class PackedLayer<float>;
template class PackedLayer<double>;

}  // namespace elmcore
