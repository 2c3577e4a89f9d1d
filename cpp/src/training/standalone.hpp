// Whole models from rows in memory, for programs that have no Python to put the parts together.
#pragma once

#include <optional>

#include "training/network.hpp"
#include "training/readout/online_model.hpp"

namespace elmcore {

// In float if `x` is float or bytes. With `classes`, `y` is one column of their numbers.
Model fit_model(const Table& x, const Table& y, Index classes, const double* weights,
                const NetworkOptions& options);

struct StreamOptions {
  Index inputs, targets, classes;  // a classifier has one target
  NetworkOptions network;          // with a number of nodes
  double forgetting;
  Index warm_up;  // rows
};

// An OS-ELM. Until its warm-up is over it keeps its rows, and whenever they have doubled, it
// chooses its features anew and learns them again.
class Stream {
 public:
  // Throws std::invalid_argument for an option out of range.
  explicit Stream(StreamOptions options);
  explicit Stream(OnlineModel warm) : model_(std::move(warm)) {}

  // As OnlineModel::learn.
  void learn(const Table& x, const Table& y, const double* weights);
  // Null before the first row.
  OnlineModel* model() noexcept { return model_ ? &*model_ : nullptr; }
  // Those that were chosen here.
  const std::optional<Settings>& settings() const { return settings_; }

 private:
  void begin_again(const StreamOptions& options, const Matrix<double>& rows, Index basis);

  std::optional<StreamOptions> warming_;
  Matrix<double> kept_;  // the rows so far: x, y and the weight
  std::optional<OnlineModel> model_;
  std::optional<Settings> settings_;
};

}  // namespace elmcore
