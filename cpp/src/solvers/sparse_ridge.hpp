// Ridge regression on a matrix that must not be made dense.
#pragma once

#include "solvers/linear_map.hpp"

namespace elmcore {

struct SparseRidgeOptions {
  bool intercept = false;  // free of penalty
  // Of conjugate gradients: the share of the first gradient at which they stop, and their steps.
  double tolerance = 1e-12;
  Index most_steps = 0;  // chosen from the size, unless it is set
};

struct SparseRidge {
  Matrix<double> x;
  bool converged;
  Matrix<double> intercept = {};
  Index steps = 0;  // of conjugate gradients on the slowest target, if those gave the answer
};

// A sparse matrix gets a direct factor where that is cheap, or where conjugate gradients on the
// least-squares problem prove slow. `weights` is null, or has one for each row. It throws as
// LinearMap does.
SparseRidge sparse_ridge(const AnyMatrix& a, const Table& b, double alpha, const double* weights,
                         const SparseRidgeOptions& options = {});

}  // namespace elmcore
