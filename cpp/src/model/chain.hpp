// A trained model: input scaling, dense layers, output scaling. Prediction knows nothing else.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "data/table.hpp"
#include "model/steps/layer.hpp"

namespace elmcore {

// (x − offset) * scale in each column; with `per_sample`, each row is then brought to mean 0 and
// variance 1. It runs in double, so that a large offset costs a float model nothing.
struct Scaling {
  RowVector<double> offset, scale;
  bool per_sample = false;

  static Scaling none(Index width) {
    return {RowVector<double>::Zero(width), RowVector<double>::Ones(width)};
  }
};

// Keeps a flat row from having its rounding errors blown up to unit variance.
inline constexpr double kVarianceFloor = 1e-6;

void standardize_row(double* row, Index width) noexcept;

// Throws std::invalid_argument, for a finite row of the input `name` whose answer is not finite.
[[noreturn]] void refuse_overflow(Index row, const char* name);

// Keeps each output within the range of its targets, plus `reach` times that range on either side.
// The weights of a readout cancel on rows like those of the fit, and may not on a far one.
struct Envelope {
  RowVector<double> low, high, reach;  // all empty if there is none

  bool empty() const { return low.size() == 0; }
  // A row of the least and the most for each output.
  Matrix<double> bounds() const;
};

template <class T>
struct Chain {
  Scaling input;
  std::vector<Layer<T>> layers;
  // y * output_scale + output_offset, in double. Both are empty if there is no such stage.
  RowVector<double> output_scale, output_offset;
  Envelope envelope;  // follows that stage

  Chain() = default;
  explicit Chain(Scaling scaling) : input(std::move(scaling)) {}

  Index inputs() const { return input.offset.size(); }
  Index outputs() const { return layers.empty() ? inputs() : layers.back().weights.cols(); }

  // Throws std::invalid_argument unless the stages fit each other.
  void check() const;
  // Throws std::invalid_argument if there is none. The output stage stays.
  Chain without_last_layer() const;
};

// Runs `x` through the whole chain. Throws std::invalid_argument if x has the wrong width, is
// not finite, or overflows on the way.
template <class Out, class T>
Matrix<Out> forward(const Chain<T>& chain, const Table& x);

// The same function, computed in double.
Chain<double> widened(const Chain<float>& chain);

// The scaling and first layer of a chain on a sparse table, at a cost in proportion to its
// nonzeros. It owns no argument.
template <class T>
class SparseLayer {
 public:
  // Whether that is faster than dense blocks, and no offset is large enough to cancel.
  static bool suits(const Chain<T>& chain, const Table& x);

  explicit SparseLayer(const Chain<T>& chain);
  // Fills `out` with the outputs from number `first` on, for the rows from `row` on.
  void apply(const Table& x, Index row, Index first, View<T> out) const;

 private:
  const Chain<T>& chain_;
  RowVector<double> zero_;  // a row of zeros, scaled
  Matrix<T> responses_;     // that row, and one of ones, times the weights
};

// The last layer's output for `x`, computed block by block. It owns neither argument, and serves
// one caller at a time. `rounding` is for the last layer's product.
template <class T>
class ChainSource final : public Source<T> {
 public:
  ChainSource(const Chain<T>& chain, const Table& x, Rounding rounding = Rounding::kNone)
      : chain_(chain), x_(x), rounding_(rounding), inputs_(chain.layers.size()) {
    if (SparseLayer<T>::suits(chain, x)) sparse_.emplace(chain);
  }
  Index rows() const override { return x_.rows; }
  Index cols() const override { return chain_.outputs(); }
  void read(Index row, Index col, View<T> out) const override;

 private:
  void read_scaled(Index row, Index col, View<T> out) const;

  const Chain<T>& chain_;
  Table x_;
  Rounding rounding_;
  std::optional<SparseLayer<T>> sparse_;
  mutable std::vector<Matrix<T>> inputs_;  // one block for each layer
};

}  // namespace elmcore
