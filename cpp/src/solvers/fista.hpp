// FISTA (Beck and Teboulle, 2009) with adaptive restart (O'Donoghue and Candès, 2015), for
//
//   min ½‖AX − B‖² + l1 ‖X‖₁ + ½ l2 ‖X‖².
//
// It iterates on columns of A scaled to unit length. Each column of X has its own momentum and
// leaves the iteration when it has converged. These forms start from sums; lasso.hpp takes A
// itself.
#pragma once

#include <functional>
#include <vector>

#include "data/table.hpp"

namespace elmcore {

// Stands for 1e-8 or, without a penalty, for the level of rounding.
inline constexpr double kUsualTolerance = -1;

struct FistaOptions {
  double l1 = 0;
  double l2 = 0;
  Index max_iterations = 50000;
  // A column has converged when no optimality condition is violated by more than `tolerance`
  // times the largest gradient at X = 0. A lasso tightens it where it would hide the penalty.
  double tolerance = kUsualTolerance;
};

template <class T>
struct FistaSummary {
  Matrix<T> x;
  Index iterations = 0;  // of the slowest column
  double residual = 0;   // the worst violation, on the scale of `tolerance`
  bool converged = false;
  double objective = 0;
  double tolerance = 0;  // the one that was used
  double noise = 0;      // the violation that a coarse product was allowed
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
  bool positive = false;  // z may not be negative
  // Unless empty, the penalty is on the length of each run of z that ends at one of these.
  std::vector<Index> group_ends = {};
  double coarseness = 0;  // the relative error of a product, if that is above T's
};

// Iterates from the given rows, as on a device. The summary's x has one problem in each row too.
template <class T>
using Iteration =
    std::function<FistaSummary<T>(const UnitProblem<T>&, Matrix<T>, const FistaOptions&)>;

// From AᵀA (both triangles) and AᵀB, starting at zero. It needs a tolerance, only
// iterates, and leaves out the objective.
template <class T>
FistaSummary<T> fista_from_gram(Matrix<T> gram, const Matrix<T>& cross,
                                const FistaOptions& options);

// The lasso for an A that lies where the iteration runs, without the objective. The sums are AᵀA,
// or only its diagonal as a column, and AᵀB. `sample` holds eight evenly spaced ones of A's rows.
FistaSummary<double> fista_elsewhere(const Matrix<double>& gram, const Matrix<double>& cross,
                                     Index rows, const Table& sample, Matrix<double> start,
                                     const FistaOptions& options, const Iteration<double>& iterate);

}  // namespace elmcore
