// A layer of nodes, as it is trained and saved.
#pragma once

#include <vector>

#include "model/activation.hpp"

namespace elmcore {

// activation(x weights + ‖x‖² radial + bias). The middle term makes distances: −γ‖x − c‖² has the
// weights 2γc, the radial weight −γ and the bias −γ‖c‖².
template <class T>
struct Layer {
  Matrix<T> weights;
  RowVector<T> bias;
  Activation activation = Activation::kIdentity;
  RowVector<T> radial = {};            // empty if all are zero
  std::vector<Activation> mixed = {};  // unless empty, each node's own activation

  bool linear() const {
    return activation == Activation::kIdentity && radial.size() == 0 && mixed.empty();
  }

  // Fills `out` with the outputs from number `first` on.
  void apply(ConstView<T> in, Index first, View<T> out, Rounding rounding = Rounding::kNone) const;
  // Turns a tile of x weights into outputs. `squares` has each row's ‖x‖², if that is needed.
  void finish(const T* squares, Index first, View<T> tile) const;

  // A layer of these nodes alone.
  Layer chosen(const std::vector<Index>& nodes) const;
};

}  // namespace elmcore
