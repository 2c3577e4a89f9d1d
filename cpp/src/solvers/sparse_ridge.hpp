// Ridge regression on a matrix that must not be made dense.
#pragma once

#include "solvers/linear_map.hpp"

namespace elmcore {

struct SparseRidge {
  Matrix<double> x;
  bool converged;
};

// A small sparse matrix gets `ridge`, on blocks. Otherwise it takes conjugate gradients on the
// least-squares problem. `weights` is null, or has one for each row. It throws as LinearMap does.
SparseRidge sparse_ridge(const AnyMatrix& a, const Table& b, double alpha, const double* weights);

}  // namespace elmcore
