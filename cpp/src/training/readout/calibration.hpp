// How sure a model may be, judged by its held-out scores.
#pragma once

#include "training/readout/conformal.hpp"
#include "training/readout/loss.hpp"
#include "training/rows/rare_classes.hpp"
#include "training/rows/targets.hpp"

namespace elmcore {

struct Calibration {
  double sharpness = 1;  // probabilities are softmax(sharpness * scores)
  PlattScaling platt;    // of the readout's outputs
  // For each real target and in its units: errors have the deviation noise √(1 + leverage).
  RowVector<double> noise;
  RowVector<double> reach;             // see Envelope
  double explained = 0;                // the share of the targets' variance
  std::optional<Intervals> intervals;  // which `calibrate` leaves to its caller
};

template <class T>
Calibration calibrate(const HeldOut& held_out, const ScaledTargets<T>& targets);

// The squared length of each row's output of a Readout's spread, which is the chain's last layer.
template <class T>
Vector<double> sketched_leverages(const Chain<T>& chain, const Table& x);

}  // namespace elmcore
