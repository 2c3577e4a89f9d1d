// Least squares squeezes the scores of a rare class into a narrow band near −1, which one
// temperature for all classes cannot turn into probabilities.
#pragma once

#include "model/steps/dense.hpp"

namespace elmcore {

// Below two fifths of an even share.
inline bool is_rare(double share, Index classes) {
  return share * static_cast<double>(classes) < 0.4;
}

// Gives each score a slope and a shift (Platt, 1999). Without columns, it does nothing.
struct PlattScaling {
  // The last row has the share of the class that a line was fitted for.
  enum Row { kSlope, kShift, kShare };
  Matrix<double> lines;

  bool empty() const { return lines.size() == 0; }
  static PlattScaling level(Index scores);
  // Throws std::invalid_argument unless it suits this many scores.
  void check(Index scores) const;

  Matrix<double> of(const Matrix<double>& scores) const;
  // A readout with this built in, and the way back.
  template <class T>
  Layer<T> into(Layer<T> readout) const;
  Matrix<double> undone(const Layer<double>& readout) const;  // its bias, then its weights
};

struct FittedPlattScaling {
  PlattScaling platt;
  double entropy = 0;      // of each rare class against the rest, added up
  double unexplained = 0;  // the same, with each over that of its share alone
};

// The most likely line for each rare class, where that gains `least_gain` in log likelihood.
// Targets are ±1 or means of them. Columns are classes, or with `apart` labels of their own.
FittedPlattScaling fit_platt_scaling(const Matrix<double>& scores, const Matrix<double>& targets,
                                     const Vector<double>& weights, double sharpness, bool apart,
                                     double least_gain);

}  // namespace elmcore
