// ELM and H-ELM: scaling, sparse autoencoders (H-ELM only), a random hidden layer, a readout.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "elmcore/training/readout.hpp"
#include "elmcore/training/targets.hpp"
#include "elmcore/training/tuning.hpp"

namespace elmcore {

// An empty option is chosen from the data.
struct NetworkOptions {
  std::optional<std::vector<Index>> encoder_widths = std::vector<Index>();  // none: a plain ELM
  std::optional<Index> nodes;

  double l1 = 1e-4;  // see SparseFit
  Choices choices;
  std::uint64_t seed = 0;
  bool resumable = false;  // whether to keep a ReadoutSeed
  // The rows are the first of a stream, whose columns may yet wake up or run out of their range.
  bool opens_stream = false;
};

template <class T>
struct Network {
  Chain<T> chain;
  Index nodes;
  Settings settings;
  std::vector<Matrix<T>> encoder_betas;
  ReadoutSeed readout_seed;
};

// The chain predicts real targets in their own units, and labels as ScaledTargets. `weights` is
// null, or has one for each row. Throws std::invalid_argument for NaN or infinity in a table, and
// OutOfMemory before it starts on a job that cannot fit.
template <class T>
Network<T> train_network(const Table& x, const Targets& targets, const double* weights,
                         const NetworkOptions& options);

}  // namespace elmcore
