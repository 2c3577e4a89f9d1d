// A scaled row is a scaled row of zeros, whose product is known, plus a few changes.
#include <algorithm>
#include <cmath>

#include "linalg/product.hpp"
#include "model/blocks.hpp"
#include "platform/threads.hpp"

namespace elmcore {

template <class T>
bool SparseLayer<T>::suits(const Chain<T>& chain, const Table& x) {
  constexpr double kMostShare = 0.05, kMostOffset = 30;
  if (!x.sparse() || chain.depth() == 0 || x.cols != chain.inputs()) return false;
  if (!std::holds_alternative<Layer<T>>(chain.steps[chain.layer_places()[0]])) return false;
  const double share = static_cast<double>(x.nonzeros.starts[x.rows]) /
                       static_cast<double>(x.rows) / static_cast<double>(x.cols);
  if (!(share < kMostShare)) return false;
  const Scaling scaling = chain.scaling();
  return scaling.offset.cwiseProduct(scaling.scale).cwiseAbs().maxCoeff() < kMostOffset;
}

template <class T>
SparseLayer<T>::SparseLayer(const Chain<T>& chain)
    : scaling_(chain.scaling()),
      layer_(chain.layer(0)),
      zero_(-scaling_.offset.cwiseProduct(scaling_.scale)) {
  Matrix<T> rows = Matrix<T>::Ones(2, zero_.size());
  rows.row(0) = zero_.cast<T>();
  responses_ = product<T>(rows, layer_.weights);
}

template <class T>
void SparseLayer<T>::apply(const Table& x, Index row, Index first, View<T> out) const {
  const std::int64_t *starts = x.nonzeros.starts, *cols = x.nonzeros.cols;
  const Index width = out.cols();
  const auto inputs = static_cast<double>(x.cols);
  const double zero_sum = zero_.sum(), zero_square = zero_.squaredNorm();
  const auto one_row = [&](Index i) {
    auto sums = out.row(i);
    sums = responses_.row(0).segment(first, width);
    double sum = zero_sum, square = zero_square;
    for (auto k = starts[row + i]; k < starts[row + i + 1]; ++k) {
      const double change = x.nonzeros.values[k] * scaling_.scale[cols[k]];
      kernels<T>().add_scaled(static_cast<T>(change), &layer_.weights(cols[k], first), sums.data(),
                              width);
      sum += change;
      square += change * (change + 2 * zero_[cols[k]]);
    }
    if (scaling_.per_sample) {
      const double mean = sum / inputs, variance = std::max(square / inputs - mean * mean, 0.0);
      sums -= static_cast<T>(mean) * responses_.row(1).segment(first, width);
      sums *= static_cast<T>(1 / std::sqrt(variance + kVarianceFloor));
      square = inputs * variance / (variance + kVarianceFloor);
    }
    const auto narrow = static_cast<T>(square);
    layer_.finish(&narrow, first, out.middleRows(i, 1));
  };
  parallel_ranges(out.rows(), width * (1 + starts[x.rows] / x.rows), [&](Index from, Index count) {
    for (Index i = from; i < from + count; ++i) one_row(i);
  });
}

template class SparseLayer<float>;
template class SparseLayer<double>;

}  // namespace elmcore
