// The entries of a model file that let its readout go on learning.
#pragma once

#include "model/model.hpp"
#include "training/readout/online_readout.hpp"

namespace elmcore {

// The rows of the sample, which only `keep_rows` writes, enter at the model's step `first_step`.
// Returns the largest entry, the joined factor, for the caller to share.
std::shared_ptr<const Vector<double>> write_online_state(ModelWriter& file,
                                                         const OnlineReadout& readout,
                                                         Index first_step, bool keep_rows);

struct OnlineState {
  OnlineReadout readout;
  Index first_step;
  RowVector<double> noise;  // see Calibration; empty unless the library has found it
};

// That of the file's `model`. Throws BadModelFile.
OnlineState read_online_state(ModelFile& file, const Model& model);

}  // namespace elmcore
