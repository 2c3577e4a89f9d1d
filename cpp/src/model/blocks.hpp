// Runs a chain on large blocks of rows, on the pool. Training reads its features this way.
#pragma once

#include <optional>
#include <vector>

#include "data/table.hpp"
#include "model/chain.hpp"

namespace elmcore {

// Throws std::invalid_argument, for a finite row of the input `name` whose answer is not finite.
[[noreturn]] void refuse_overflow(Index row, const char* name);

// Runs `x` through the whole chain. Throws std::invalid_argument if x has the wrong width, is
// not finite, or overflows on the way.
template <class Out, class T>
Matrix<Out> forward(const Chain<T>& chain, const Table& x);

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
  const Scaling scaling_;
  const Layer<T>& layer_;
  RowVector<double> zero_;  // a row of zeros, scaled
  Matrix<T> responses_;     // that row, and one of ones, times the weights
};

// The last layer's output for `x`, or the last step's if there is no layer. It owns neither
// argument, and serves one caller at a time. `rounding` is for the last layer's product.
template <class T>
class ChainSource final : public Source<T> {
 public:
  ChainSource(const Chain<T>& chain, const Table& x, Rounding rounding = Rounding::kNone);
  Index rows() const override { return x_.rows; }
  Index cols() const override { return chain_.outputs(); }
  void read(Index row, Index col, View<T> out) const override;

 private:
  // Reads `x` through the steps [first, end), which are no layers.
  void read_through(const Table& x, std::size_t first, std::size_t end, Index row, Index col,
                    View<T> out) const;

  const Chain<T>& chain_;
  Table x_;
  Rounding rounding_;
  std::vector<std::size_t> layers_;
  std::optional<SparseLayer<T>> sparse_;
  mutable std::vector<Matrix<T>> inputs_;  // one block for each layer
};

}  // namespace elmcore
