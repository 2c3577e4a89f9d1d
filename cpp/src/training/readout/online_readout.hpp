// A readout that goes on learning behind fixed features.
#pragma once

#include <optional>
#include <vector>

#include "solvers/online_ridge.hpp"
#include "training/readout/calibration.hpp"
#include "training/readout/readout.hpp"
#include "training/readout/stream_sample.hpp"

namespace elmcore {

template <class T>
struct Lesson {
  Chain<T> model;
  std::optional<Calibration> calibration;  // if it has changed
  Index end;                               // of the rows that were learned
  bool at_milestone = false;
};

// The rows of a StreamSample, in the order of the stream.
struct Recalled {
  Matrix<double> x, y;
  Vector<double> stand_for;  // their shares of what the stream is like now
  Vector<double> say;        // the same for as far back as the readout remembers
  Vector<double> held;       // the weights that the readout has them at
  Vector<double> replay;  // weights with which a new readout, learning them in turn, has that mix
};

// At milestones, which depend on the number of rows alone, it is calibrated anew on a sample of
// the stream, each row of which is left out in turn.
struct OnlineReadout {
  OnlineRidge ridge;      // with an intercept
  double weight_divisor;  // the caller's weights are divided by it, as alpha was
  StreamSample sample;
  Tilt tilt;
  std::optional<AdaptiveIntervals> intervals;

  // `entries` and `count` are those of its StreamSample. Throws std::invalid_argument unless the
  // parts fit.
  OnlineReadout(OnlineRidge solver, double divisor, const Matrix<double>& entries = {},
                double count = 0, Tilt lines = {});

  // Goes on from the fit that gave this model and seed.
  template <class T>
  static OnlineReadout resume(const Chain<T>& model, const ReadoutSeed& seed);

  // Learns the rows from `first` on or, with `pause`, those up to the next milestone. The model
  // that it returns has a new last layer. `weights` is null, or has one for each row. If it throws,
  // as for NaN or infinity, nothing has changed.
  template <class T>
  Lesson<T> learn(const Chain<T>& model, const Table& x, const Targets& y, const double* weights,
                  Index first = 0, bool pause = false);

  // The model with the readout as it is now, and these `units`, for targets of this `kind`. To
  // `calibrate` is what a milestone does.
  template <class T>
  Lesson<T> conclude(Chain<T> features, Units units, const Targets& kind, bool calibrate);

  // Takes these as the base of its intervals. Without a `drift`, it keeps what it has.
  // Throws std::invalid_argument unless they fit.
  void adopt(Intervals base, Matrix<double> drift = {});

  // Rows of positive weight up to the next milestone.
  Index room() const;

  // `columns` is the width of y as it was given.
  Recalled recall(Index columns) const;
  // For the recalled rows, in the units of ScaledTargets. `kind` says what the targets are, and
  // `features` is the model without its last layer.
  template <class T>
  HeldOut leave_out(const Chain<T>& features, const Units& units, const Recalled& rows,
                    Targets kind) const;

  // Of the rows of `x`, behind the features of `model`.
  template <class T>
  Vector<double> leverages(const Chain<T>& model, const Table& x) const;

  // As if there had been this many classes all along. Class i so far becomes class places[i].
  OnlineReadout with_classes(const std::vector<Index>& places, Index classes) const;
};

// A seed of sums, for one that holds the rows of this model's fit.
template <class T>
ReadoutSeed summed_seed(const Chain<T>& model, const ReadoutSeed& of_rows);

// Rows that are to be forgotten will differ from later ones, which tuning on them cannot see. So a
// tuned alpha is at least 0.1 for a memory of up to 100 rows; that falls with the square of a
// longer one.
inline double least_fading_alpha(double forgetting) {
  const double haste = std::min(1.0, 100 * (1 - forgetting));
  return 0.1 * haste * haste;
}

// Those of a model that is to learn. A target that has not varied yet has no unit, and its weights
// are zero in any.
Units usable_units(Units units);

// The scaling of the targets that a model in a stream is trained on.
inline Scaling target_scaling(const Units& units) {
  return {units.offset, reciprocal(units.scale)};
}

}  // namespace elmcore
