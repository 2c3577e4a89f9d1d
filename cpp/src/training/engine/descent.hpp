// Gradient steps of one denoising layer on batches of a table's rows.
#pragma once

#include <memory>

#include "model/blocks.hpp"
#include "training/engine/denoising_step.hpp"

namespace elmcore {

class LayerDescent {
 public:
  virtual ~LayerDescent() = default;
  // Returns the loss of these rows before any change.
  virtual double step(const Index* rows, Index count, Random noise, bool learns) = 0;
  // Brings the layer that it was made for up to date.
  virtual void fetch() {}
};

// The host's; see Engine::descent.
template <class T>
std::unique_ptr<LayerDescent> host_descent(DenoisingLayer<T>& layer, const Chain<T>& front,
                                           const Table& x, const StepOptions& options,
                                           double learning_rate, Index most_rows);

}  // namespace elmcore
