// What a network is trained to predict.
#pragma once

#include "model/decision.hpp"
#include "training/rows/scaling.hpp"
#include "training/rows/sums.hpp"

namespace elmcore {

// Real values or, if there are classes, one column of class numbers in [0, classes).
struct Targets {
  Table values;
  Index classes = 0;
  bool signs = false;  // the real values are ±1, for labels that a row has or lacks
  // Null, or a number for each row. Rows of one subject are left out together. Those of a
  // negative one do not judge the tuning.
  const std::int64_t* subjects = nullptr;

  // Unless it has no rows: the real values as they were measured, of which `values` are tamed ones.
  // Deviations and intervals are to cover these.
  Table measured = {};
};

// Targets as the readout is to see them. Values are standardised. A label is +1 in its class's
// column and −1 in the others.
template <class T>
class ScaledTargets final : public Source<T> {
 public:
  // Throws std::invalid_argument for NaN or infinity.
  ScaledTargets(const Targets& targets, Weights weights);
  // With a scaling of values that is already known.
  ScaledTargets(const Targets& targets, Scaling scaling);

  Index rows() const override { return targets_.values.rows; }
  Index cols() const override;
  void read(Index row, Index col, View<T> out) const override;
  Matrix<T> pick(const std::vector<Index>& rows) const override;

  bool classify() const { return targets_.classes > 0; }
  bool signs() const { return targets_.signs; }
  Index classes() const { return targets_.classes; }
  const Scaling& scaling() const { return scaling_; }
  const Extent& extent() const { return extent_; }  // of values, if their scaling was not given
  // What brings predictions of these back to the values' units.
  Units units() const { return {deviation_, scaling_.offset}; }

 private:
  Targets targets_;
  Scaling scaling_;
  Chain<T> standardise_;
  RowVector<double> deviation_;
  Extent extent_;
};

// What a trend leaves of such values, over its size. It does not own them, or `x`.
template <class T>
class Detrended final : public Source<T> {
 public:
  Detrended(const ScaledTargets<T>& whole, const Table& x, Chain<double> line,
            RowVector<double> size);

  Index rows() const override { return targets.rows(); }
  Index cols() const override { return targets.cols(); }
  void read(Index row, Index col, View<T> out) const override;
  Matrix<T> pick(const std::vector<Index>& rows) const override;

  const ScaledTargets<T>& targets;
  const Chain<double> trend;
  const RowVector<double> rest;

 private:
  void subtract(const Matrix<double>& scores, Index col, View<T> out) const;

  Table x_;
  Matrix<double> kept_;  // unless empty, the trend of each row, which spares fetching the rows
};

}  // namespace elmcore
