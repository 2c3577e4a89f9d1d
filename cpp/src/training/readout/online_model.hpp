// A whole model whose readout goes on learning, without Python.
#pragma once

#include "model/frozen_model.hpp"
#include "training/readout/online_readout.hpp"

namespace elmcore {

// Throws std::invalid_argument unless `y` has this many rows and columns of finite targets, or of
// class numbers.
void check_targets(const Table& y, Index rows, Index columns, Index classes);

// Up to kRealTimeRows rows are learned without an allocation or a lock, and any number are so
// predicted. Calibration needs both, so after such rows it waits for `settle`.
class OnlineModel {
 public:
  static constexpr Index kRealTimeRows = 16;

  // The rows of the readout's sample enter the model at `first_step`. Throws BadModelFile unless
  // the parts fit.
  OnlineModel(const Model& model, Index first_step, OnlineReadout readout,
              RowVector<double> noise = {});
  // Throws std::invalid_argument if the file has no online state.
  static OnlineModel read(ModelFile& file);

  Index inputs() const { return features_.inputs(); }
  Index outputs() const { return readout_.ridge.targets(); }
  Index classes() const { return settings_.classes; }
  bool has_intervals() const { return intervals_.has_value(); }

  // `y` holds targets, or one column of class numbers. `weights` is null, or has one for each row.
  // If it throws, nothing has changed.
  void learn(const Table& x, const Table& y, const double* weights);
  // As FrozenModel::run, with the penalties that OnlineRidge::step leaves.
  std::optional<Fault> predict(const Table& x, Sink sink) noexcept;

  // Calibrates, if a milestone has passed, and returns the exact model.
  Model settle();
  // That model, and all that `read` needs.
  void write(ModelWriter& file, bool keep_rows);

 private:
  Targets kind() const;
  bool load(const Table& x, const Table& y, const double* weights) noexcept;
  void step(const Table& x, Index row, double weight) noexcept;
  void to_units(double* scores) const noexcept;
  void keep(const Lesson<double>& lesson);

  ModelSettings settings_;
  Chain<double> front_;  // all before the readout
  Index first_step_;
  Chain<double> own_;  // from there on
  Units units_;
  Scaling scaling_;  // of the targets
  RowVector<double> noise_;
  OnlineReadout readout_;
  std::optional<Intervals> intervals_;  // as they are now
  Index to_milestone_ = 0;              // rows; one has passed unless it is positive

  FrozenModel features_, entrance_;  // the second ends at `first_step_`
  Workspace workspace_;
  Matrix<double> hidden_, given_, targets_;  // of the rows at hand
  RowVector<double> scores_;
};

}  // namespace elmcore
