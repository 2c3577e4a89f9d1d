// Gradient steps of one denoising layer on batches of a table's rows, on the host or on a device.
#pragma once

#include <memory>

#include "model/blocks.hpp"
#include "training/features/denoising_step.hpp"

namespace elmcore::detail {

class LayerDescent {
 public:
  virtual ~LayerDescent() = default;
  // Returns the loss of these rows before any change.
  virtual double step(const Index* rows, Index count, Random noise, bool learns) = 0;
  // Brings the layer that it was made for up to date.
  virtual void fetch() {}
};

// It owns no argument. The rows pass through `front`, which must not scale each sample.
template <class T>
std::unique_ptr<LayerDescent> descent_for(DenoisingLayer<T>& layer, const Chain<T>& front,
                                          const Table& x, const StepOptions& options,
                                          double learning_rate, Index most_rows);

}  // namespace elmcore::detail
