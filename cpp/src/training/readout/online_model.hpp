// A saved model whose readout goes on learning, without Python.
#pragma once

#include "model/frozen_model.hpp"
#include "training/readout/online_readout.hpp"

namespace elmcore {

// The entries that OnlineModel reads beside a model's. The rows of the sample enter at that model's
// step `first_step`. Returns the largest entry, the joined factor, for the caller to share.
std::shared_ptr<const Vector<double>> write_online_state(ModelWriter& file,
                                                         const OnlineReadout& readout,
                                                         Index first_step);

class OnlineModel {
 public:
  // Throws std::invalid_argument if the file has no online state.
  static OnlineModel read(ModelFile& file);

  // `y` holds targets, or one column of class numbers. `weights` is null, or has one for each row.
  // If it throws, nothing has changed.
  void learn(const Table& x, const Table& y, const double* weights);

  // The model as it is now.
  Model model() const;
  // That model, and all that `read` needs.
  void write(ModelWriter& file) const;

 private:
  OnlineModel(Model front, Chain<double> head, OnlineReadout readout);

  Model front_;  // all before the readout
  FrozenModel features_;
  Chain<double> head_;
  OnlineReadout readout_;
};

}  // namespace elmcore
