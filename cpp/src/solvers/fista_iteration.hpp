// The FISTA iteration itself, on a problem whose Hessian has a unit diagonal.
#pragma once

#include <functional>

#include "elmcore/solvers/fista.hpp"

namespace elmcore::detail {

// For each row z of the unknown and c of `linear`: min ½ z H zᵀ − z cᵀ + Σ thresholdsⱼ |zⱼ|.
template <class T>
struct UnitProblem {
  std::function<void(ConstView<T> rows, View<T> out)> times_hessian;  // out = rows H
  Matrix<T> linear;
  RowVector<T> thresholds;
};

// Starts from `rows`. The summary's x has one problem in each row too.
template <class T>
FistaSummary<T> iterate_fista(const UnitProblem<T>& problem, Matrix<T> rows,
                              const FistaOptions& options);

}  // namespace elmcore::detail
