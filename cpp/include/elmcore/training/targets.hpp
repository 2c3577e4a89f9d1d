// What a network is trained to predict.
#pragma once

#include <cstdint>

#include "elmcore/training/scaling.hpp"

namespace elmcore {

// Class numbers in [0, classes) or, where `labels` is null, real values. It owns neither.
struct Targets {
  const std::int64_t* labels = nullptr;
  Index classes = 0;
  Table values{};
};

// Targets as the readout is to see them. Values are standardised. A label is +1 in its class's
// column and −1 in the others; two classes share one column, which is +1 for the second.
template <class T>
class ScaledTargets final : public Source<T> {
 public:
  // Throws std::invalid_argument for NaN or infinity.
  ScaledTargets(const Targets& targets, Index rows, Weights weights);

  Index rows() const override { return rows_; }
  Index cols() const override;
  void read(Index row, Index col, View<T> out) const override;

  bool classify() const { return targets_.labels != nullptr; }
  // Gives a chain that predicts these the last stage that restores the values' units.
  void restore_units(Chain<T>& chain) const;

 private:
  Targets targets_;
  Index rows_;
  Chain<T> standardise_;
  RowVector<double> deviation_;
};

}  // namespace elmcore
