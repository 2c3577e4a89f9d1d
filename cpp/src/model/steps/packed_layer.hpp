// A dense layer whose weights are laid out once, for prediction.
#pragma once

#include "model/steps/layer.hpp"

namespace elmcore {

// A row gets the same bits alone as in any batch.
template <class T>
class PackedLayer {
 public:
  explicit PackedLayer(const Layer<double>& layer);

  // The distance between rows of this many numbers.
  static Index stride(Index width);
  // Zeroes as much of a row's padding as `apply` reads.
  static void pad(T* row, Index width) noexcept;

  // `in` holds padded rows, and `out` gets such. It runs on the calling thread, and allocates
  // nothing.
  void apply(const T* in, Index rows, T* out) const noexcept;

  Index inputs() const { return inputs_; }
  Index outputs() const { return outputs_; }
  // Multiply-adds for one row.
  Index work() const { return inputs_ * outputs_; }
  Layer<double> unpacked() const;

 private:
  Index place(Index input, Index output) const;
  void finish(const T* in, Index rows, Index first, Index end, T* out) const noexcept;

  Index inputs_, outputs_;
  // A few outputs would leave most lanes of a panel idle, so each is then a dot product.
  bool dots_;
  Matrix<T> weights_;
  Layer<T> rest_;  // all but the weights, padded
};

}  // namespace elmcore
