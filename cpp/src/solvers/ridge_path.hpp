// Ridge regression for many alphas at once, each with its exact leave-one-out error.
#pragma once

#include <vector>

#include "data/table.hpp"

namespace elmcore {

struct RidgePathOptions {
  std::vector<double> alphas;
  bool intercept = false;  // free of penalty
  bool single = false;     // whether A has float's rounding errors, and X must fit in float
};

struct RidgePath {
  Matrix<double> x;           // the solutions, one below the other
  Matrix<double> intercepts;  // a row for each alpha
  Vector<double> errors;      // the weighted mean over rows and targets of the squared error
};

// It computes in double, through the smaller Gram matrix where that keeps about eight digits, and
// through orthogonal factors for the other alphas. It throws as ridge does.
RidgePath ridge_path(const Table& a, const Table& b, const double* weights,
                     const RidgePathOptions& options);

}  // namespace elmcore
