// From a classifier's scores to its answer. Estimators and frozen models both decide here.
#pragma once

#include <algorithm>

#include "data/matrix.hpp"

namespace elmcore {

// Two classes share one score s, which stands for (−s, s).
constexpr Index label_columns(Index classes) { return classes == 2 ? 1 : classes; }

// The first highest score wins.
template <class T>
Index best_class(const T* scores, Index classes) noexcept {
  return classes == 2 ? scores[0] > 0 : std::max_element(scores, scores + classes) - scores;
}

// Without classes, each score decides on a label of its own, and gives one probability.
constexpr Index probability_columns(Index scores, Index classes) {
  return classes > 0 ? classes : scores;
}

// The softmax of one row's finite scores times `sharpness`.
void write_probabilities(const double* scores, Index count, Index classes, double sharpness,
                         double* out) noexcept;

// The same two for every row.
Vector<Index> decide(const Matrix<double>& scores, Index classes);
Matrix<double> weigh(const Matrix<double>& scores, Index classes, double sharpness);

}  // namespace elmcore
