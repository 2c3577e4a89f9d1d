// What every trainer does last: it calibrates the readout, and ends the chain with that.
#pragma once

#include "training/linear/linear_path.hpp"
#include "training/readout/calibration.hpp"

namespace elmcore {

template <class T>
struct Trained {
  Chain<T> chain;
  Calibration calibration;
  Layer<T> spread;  // see Readout; only for real targets, and not with a kernel
  WarmStart warm_start;
  Matrix<double> profile;  // see ColumnStatistics
  Index linear_nodes = 0;
};

template <class T>
struct Conclusion {
  const Targets& given;
  const ScaledTargets<T>& targets;
  const Rows<T>& rows;
  const RowSampler& sampler;
  const LinearPath<T>& path;
  double weight_divisor;
  double alpha;
  bool tuned;  // an alpha that is given asks for exactly that ridge regression, with no envelope
  // Unless empty, the hidden layer on each held-out row, where that too has learned from targets.
  Matrix<T> held_nodes = {};

  // `model.chain` ends with the hidden layer. The linear fit has these `shares` of the scores; see
  // LinearPath, also for a `stream`.
  void finish(Trained<T>& model, Readout<T> readout, const RowVector<double>& shares,
              bool stream = false) const;
};

}  // namespace elmcore
