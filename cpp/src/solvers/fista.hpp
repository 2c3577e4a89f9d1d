// FISTA (Beck and Teboulle, 2009) with adaptive restart (O'Donoghue and Candès, 2015), for
//
//   min ½‖AX − B‖² + l1 ‖X‖₁ + ½ l2 ‖X‖².
//
// It iterates on columns of A scaled to unit length. Each column of X has its own momentum and
// leaves the iteration when it has converged. If `max_iterations` is 1000 or more, slow problems
// get working sets and an exact finish.
#pragma once

#include <functional>

#include "data/table.hpp"

namespace elmcore {

// Stands for 1e-5 where `fista` iterates in float, and 1e-8 in double.
inline constexpr double kUsualTolerance = -1;

struct FistaOptions {
  double l1 = 0;
  double l2 = 0;
  Index max_iterations = 50000;
  // A column has converged when no optimality condition is violated by more than `tolerance`
  // times the largest gradient at X = 0. `fista` tightens it where it would hide the penalty.
  double tolerance = kUsualTolerance;
};

template <class T>
struct FistaSummary {
  Matrix<T> x;
  Index iterations = 0;  // of the slowest column
  double residual = 0;   // the worst violation, on the scale of `tolerance`
  bool converged = false;
  double objective = 0;
  double tolerance = 0;  // the one that `fista` used
};

// For each row z of the unknown and c of `linear`: min ½ z H zᵀ − z cᵀ + Σ thresholdsⱼ |zⱼ|. H has
// a unit diagonal, as it is that of A's columns times `scales`.
template <class T>
struct UnitProblem {
  const Matrix<T>* hessian;                                           // if it is held
  std::function<void(ConstView<T> rows, View<T> out)> times_hessian;  // out = rows H
  RowVector<T> scales;
  Matrix<T> linear;
  RowVector<T> thresholds;
};

// Iterates from the given rows, as on a device. The summary's x has one problem in each row too.
template <class T>
using Iteration =
    std::function<FistaSummary<T>(const UnitProblem<T>&, Matrix<T>, const FistaOptions&)>;

// `start` is null, or a first guess at X. Throws std::invalid_argument for NaN or infinity, and
// std::overflow_error if X exceeds T. It iterates in double if A's columns have large offsets,
// or the penalty is too faint for float.
template <class T>
FistaSummary<T> fista(const Table& a, const Table& b, const FistaOptions& options,
                      const Table* start = nullptr);

// The same from AᵀA (both triangles) and AᵀB, starting at zero. It needs a tolerance, only
// iterates, and leaves out the objective.
template <class T>
FistaSummary<T> fista_from_gram(Matrix<T> gram, const Matrix<T>& cross, const FistaOptions& options,
                                const Iteration<T>& elsewhere = nullptr);

// `fista` for an A that lies where the iteration runs, without the objective. The sums are AᵀA, or
// only its diagonal as a column, and AᵀB. `sample` holds eight evenly spaced ones of A's rows.
FistaSummary<double> fista_elsewhere(const Matrix<double>& gram, const Matrix<double>& cross,
                                     Index rows, const Table& sample, Matrix<double> start,
                                     const FistaOptions& options, const Iteration<double>& iterate);

}  // namespace elmcore
