#include "model/steps/packed_layer.hpp"

#include <algorithm>
#include <utility>

#include "data/allocate.hpp"

namespace elmcore {
namespace {

template <class T>
constexpr Index kLine = 64 / sizeof(T);  // what the activations take at once

template <class T>
Index panel_cols() {
  return kernels<T>().product.cols;
}

}  // namespace

template <class T>
PackedLayer<T>::PackedLayer(const Layer<double>& layer)
    : inputs_(layer.weights.rows()),
      outputs_(layer.weights.cols()),
      dots_(outputs_ < panel_cols<T>() && inputs_ >= 8 * outputs_) {
  weights_ = dots_ ? allocate<T>(outputs_, round_up(inputs_, kLine<T>), "a layer")
                   : allocate<T>(ceil_div(outputs_, panel_cols<T>()), inputs_ * panel_cols<T>(),
                                 "a layer");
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
  const Index cols = panel_cols<T>();
  if (dots_) return output * weights_.cols() + input;
  return output / cols * weights_.cols() + input * cols + output % cols;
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
  return (ceil_div(round_up(width, panel_cols<T>()), kLine<T>) | 1) * kLine<T>;
}

template <class T>
void PackedLayer<T>::pad(T* row, Index width) noexcept {
  std::fill(row + width, row + round_up(width, kLine<T>), T(0));
}

template <class T>
void PackedLayer<T>::apply(const T* in, Index rows, T* out) const noexcept {
  // Columns that are finished together. A slab of their weights stays in the L2 cache.
  const Index group = kernels<T>().product.block_cols;
  const auto kernel = dots_ ? kernels<T>().dots : kernels<T>().panels;
  for (Index first = 0; first < outputs_; first += group) {
    const Index count = std::min(group, outputs_ - first);
    kernel({weights_.data() + place(0, first), inputs_, count, weights_.cols()},
           {in, rows, inputs_, stride(inputs_)}, {out + first, rows, count, stride(outputs_)});
    finish(in, rows, first, first + count, out);
  }
}

template <class T>
void PackedLayer<T>::finish(const T* in, Index rows, Index first, Index end,
                            T* out) const noexcept {
  using Rows = Eigen::Map<Matrix<T>, 0, Eigen::OuterStride<>>;
  const Index distance = stride(outputs_), padded = round_up(end, kLine<T>);
  if (dots_ || padded > round_up(end, panel_cols<T>())) {
    for (Index i = 0; i < rows; ++i) pad(out + i * distance, end);
  }
  Rows block(out + first, rows, padded - first, Eigen::OuterStride<>(distance));
  if (rest_.radial.size() == 0) return rest_.finish(nullptr, first, block);
  for (Index i = 0; i < rows; ++i) {
    const T square = kernels<T>().dot(in + i * stride(inputs_), in + i * stride(inputs_), inputs_);
    rest_.finish(&square, first, block.middleRows(i, 1));
  }
}

template class PackedLayer<float>;
template class PackedLayer<double>;

}  // namespace elmcore
