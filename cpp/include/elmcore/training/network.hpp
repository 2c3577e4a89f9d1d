// ELM and H-ELM: scaling, sparse autoencoders (H-ELM only), a random hidden layer, a readout.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "elmcore/training/tuning.hpp"

namespace elmcore {

// An empty option is chosen from the data.
struct NetworkOptions {
  std::optional<std::vector<Index>> encoder_widths = std::vector<Index>();  // none: a plain ELM
  std::optional<Index> nodes;

  double l1 = 1e-4;  // see SparseFit
  Choices choices;
  std::uint64_t seed = 0;
};

template <class T>
struct Network {
  Chain<T> chain;
  Index nodes;
  Settings settings;
  std::vector<Matrix<T>> encoder_betas;
};

// `weights` is null, or has one for each row. Both throw std::invalid_argument for NaN or
// infinity in a table, and OutOfMemory before they start on a job that cannot fit.

// Each label is in [0, classes). The chain gives the scores of SignedLabels.
template <class T>
Network<T> train_classifier(const Table& x, const std::int64_t* labels, Index classes,
                            const double* weights, const NetworkOptions& options);

template <class T>
Network<T> train_regressor(const Table& x, const Table& y, const double* weights,
                           const NetworkOptions& options);

}  // namespace elmcore
