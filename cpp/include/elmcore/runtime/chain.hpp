// A trained model: input scaling, dense layers, output scaling. Prediction knows nothing else.
#pragma once

#include <utility>
#include <vector>

#include "elmcore/kernels/activation.hpp"
#include "elmcore/kernels/table.hpp"

namespace elmcore {

// (x − offset) * scale in each column; with `per_sample`, each row is then brought to mean 0 and
// variance 1. It runs in double, so that a large offset costs a float model nothing.
struct Scaling {
  RowVector<double> offset, scale;
  bool per_sample = false;
};

void standardize_row(double* row, Index width) noexcept;

// Throws std::invalid_argument, for a finite row of the input `name` whose answer is not finite.
[[noreturn]] void refuse_overflow(Index row, const char* name);

// activation(x weights + bias)
template <class T>
struct Layer {
  Matrix<T> weights;
  RowVector<T> bias;
  Activation activation = Activation::kIdentity;

  // Fills `out` with the outputs from number `first` on.
  void apply(ConstView<T> in, Index first, View<T> out) const;
};

template <class T>
struct Chain {
  Scaling input;
  std::vector<Layer<T>> layers;
  // y * output_scale + output_offset, in double. Both are empty if there is no such stage.
  RowVector<double> output_scale, output_offset;

  Chain() = default;
  explicit Chain(Scaling scaling) : input(std::move(scaling)) {}

  Index inputs() const { return input.offset.size(); }
  Index outputs() const { return layers.empty() ? inputs() : layers.back().weights.cols(); }

  // Throws std::invalid_argument unless the stages fit each other.
  void check() const;
};

// Runs `x` through the whole chain. Throws std::invalid_argument if x has the wrong width, is
// not finite, or overflows on the way.
template <class Out, class T>
Matrix<Out> forward(const Chain<T>& chain, const Table& x);

// Writes the place of each row's highest score to `best`. One score s stands for (−s, s).
template <class T>
void best_classes(const Chain<T>& chain, const Table& x, Index* best);

// The last layer's output for `x`, computed block by block. It owns neither argument, and serves
// one caller at a time.
template <class T>
class ChainSource final : public Source<T> {
 public:
  ChainSource(const Chain<T>& chain, const Table& x)
      : chain_(chain), x_(x), inputs_(chain.layers.size()) {}
  Index rows() const override { return x_.rows; }
  Index cols() const override { return chain_.outputs(); }
  void read(Index row, Index col, View<T> out) const override;

 private:
  void read_scaled(Index row, Index col, View<T> out) const;

  const Chain<T>& chain_;
  Table x_;
  mutable std::vector<Matrix<T>> inputs_;  // one block for each layer
};

}  // namespace elmcore
