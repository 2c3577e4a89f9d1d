// Sparse denoising autoencoders, stacked greedily: each learns from the clean output of those
// before it.
#pragma once

#include <optional>
#include <vector>

#include "model/blocks.hpp"
#include "training/engine/denoising_step.hpp"

namespace elmcore {

struct EarlyStopping {
  double held_out_share = 0.1;
  Index patience = 5;       // epochs without progress
  double tolerance = 1e-3;  // the relative fall of the held-out loss that counts as progress
};

// An empty option is chosen from the data, except as noted.
struct SdaeOptions {
  std::optional<std::vector<Index>> widths;
  // Whether columns are brought to [0, 1] by one range for all, or each by its own.
  std::optional<bool> common_range;
  StepOptions step;
  std::optional<double> learning_rate;
  Index batch_size = 200;
  std::optional<Index> epochs;  // of each layer
  double loss_threshold = 0;    // a layer is done when an epoch's loss is below this
  std::optional<EarlyStopping> early_stopping;  // empty: none
  std::uint64_t seed = 0;
};

// All that training needs to go on. It is untrained while it has no layers.
template <class T>
struct Sdae {
  Matrix<double> bounds;  // two rows: the least and the greatest value seen in each column
  bool common_range = false;
  std::vector<DenoisingLayer<T>> layers;

  Chain<T> encoder() const;
  Chain<T> decoder() const;

  // Throws std::invalid_argument unless the parts fit each other.
  void check() const;
};

// A layer's loss in each epoch.
struct LossCurves {
  std::vector<double> training, held_out;
};

// Trains a new model, or an old one further, first widening its bounds to hold `x`. `weights` is
// null, or has one for each row. Throws std::invalid_argument for NaN or infinity in `x`, and if
// training diverges; the model is then spoilt.
template <class T>
std::vector<LossCurves> train_sdae(Sdae<T>& model, const Table& x, const double* weights,
                                   const SdaeOptions& options);

}  // namespace elmcore
