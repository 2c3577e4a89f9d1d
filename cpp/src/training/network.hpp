// ELM, H-ELM, ML-ELM and kernel ELM: scaling, perhaps autoencoders, a hidden layer, a readout.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "training/conclusion.hpp"
#include "training/tuning/tuning.hpp"

namespace elmcore {

// An empty option is chosen from the data.
struct NetworkOptions {
  std::optional<std::vector<Index>> encoder_widths = std::vector<Index>();  // none: a plain ELM
  std::optional<Index> nodes, most_nodes;  // without the first, the layer grows up to the second
  std::optional<Index> pruned_nodes;       // empty for no pruning, and 0 for as many as it takes

  Design design;
  Choices choices;
  Solver solver = Solver::kAuto;
  std::uint64_t seed = 0;
  bool resumable = false;  // whether to keep a WarmStart
  // The rows are the first of a stream, whose columns may yet wake up or run out of their range.
  bool opens_stream = false;
  // Whether to grow rules beside the random nodes, where they help. It is for a plain ELM.
  bool rules = false;
  bool linear = false;     // whether to add a LinearPath, where it helps
  bool sentinels = false;  // for a detector; see add_sentinels
  bool huber = false;  // whether to minimise the loss of HuberTargets; for values, and no kernel
  std::optional<Index> most_bytes = {};  // of the frozen nodes and rules, which pruning keeps to
  // A stream's random nodes keep this much of the scores, in case later rows need them.
  double least_share_of_nodes = 0.2;
};

template <class T>
struct Network : Trained<T> {
  Settings settings;
  std::vector<std::pair<Index, double>> growth;  // see Grown
  std::vector<Matrix<T>> encoder_betas;
  std::vector<double> encoder_alphas;
  double gamma = 0;                // of the kernel
  Vector<double> row_weights;      // of the kernel's rows, over their mean
  Index rules = 0;                 // among the hidden nodes
  Solver solver = Solver::kExact;  // that gave the readout
  Index node_bytes = 0;            // as `most_bytes` counts them
  bool outdone = false;            // the nodes stopped growing because rules do better
  bool pruned = false;
  bool hinge = false;  // see Readout
};

// The chain predicts real targets in their own units, and labels as ScaledTargets. `weights` is
// null, or has one for each row. Throws std::invalid_argument for NaN or infinity in a table, and
// OutOfMemory before it starts on a job that cannot fit.
template <class T>
Network<T> train_network(const Table& x, const Targets& targets, const double* weights,
                         const NetworkOptions& options);

}  // namespace elmcore
