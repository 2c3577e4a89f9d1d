// A saved model whose readout goes on learning, without Python.
#pragma once

#include "model/frozen_model.hpp"
#include "training/readout/online_readout.hpp"

namespace elmcore {

class OnlineModel {
 public:
  // Throws std::invalid_argument if the file has no online state.
  static OnlineModel read(ModelFile& file);

  // `y` holds targets, or one column of class numbers. `weights` is null, or has one for each row.
  // If it throws, nothing has changed.
  void learn(const Table& x, const Table& y, const double* weights);

  // The model as it is now.
  Plan plan() const;

 private:
  OnlineModel(Plan front, Chain<double> head, OnlineReadout readout);

  Plan front_;  // all before the readout
  FrozenModel features_;
  Chain<double> head_;
  OnlineReadout readout_;
};

}  // namespace elmcore
