// A layer of nodes.
#pragma once

#include <algorithm>
#include <vector>

#include "model/activation.hpp"
#include "model/steps/step.hpp"

namespace elmcore {

// activation(x weights + ‖x‖² radial + bias). The middle term makes distances: −γ‖x − c‖² has the
// weights 2γc, the radial weight −γ and the bias −γ‖c‖².
template <class T>
struct Layer {
  static constexpr bool kLayer = true;

  Matrix<T> weights;
  RowVector<T> bias;
  Activation activation = Activation::kIdentity;
  RowVector<T> radial = {};            // empty if all are zero
  std::vector<Activation> mixed = {};  // unless empty, each node's own activation

  static std::optional<Layer> read(Record& record, Index width);
  Record record() const;
  template <class Precision>
  std::unique_ptr<const Packed<Precision>> packed() const;

  Index inputs() const { return weights.rows(); }
  Index outputs() const { return weights.cols(); }
  bool linear() const {
    return activation == Activation::kIdentity && radial.size() == 0 && mixed.empty();
  }

  bool bounded() const {
    const auto is = [](Activation kind) {
      return kind != Activation::kIdentity && kind != Activation::kRelu &&
             kind < Activation::kSquare;
    };
    return mixed.empty() ? is(activation) : std::all_of(mixed.begin(), mixed.end(), is);
  }

  void apply(ConstView<T> in, Index first, View<T> out, Rounding rounding = Rounding::kNone) const;
  // Turns a tile of x weights into outputs. `squares` has each row's ‖x‖², if that is needed.
  void finish(const T* squares, Index first, View<T> tile) const;

  // A layer of these nodes alone.
  Layer chosen(const std::vector<Index>& nodes) const;
};

}  // namespace elmcore
