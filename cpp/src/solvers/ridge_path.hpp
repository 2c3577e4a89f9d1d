// Ridge regression for many alphas at once, each with its exact leave-one-out error.
#pragma once

#include <vector>

#include "solvers/linear_map.hpp"

namespace elmcore {

// Every alpha's solution; that of the least error; or for each target, that of its own least.
enum class Keep { kAll, kBest, kBestOfEach };

struct RidgePathOptions {
  std::vector<double> alphas;
  bool intercept = false;  // free of penalty
  bool single = false;     // whether A has float's rounding errors, and X must fit in float
  Keep keep = Keep::kAll;
  bool residuals = false;
};

struct RidgePath {
  Matrix<double> x;           // the solutions that are kept, one below the other
  Matrix<double> intercepts;  // a row for each
  Matrix<double> errors;      // for each alpha and target: the weighted mean of the squared error
  // If asked for: each alpha's below the other's. They are 0 on a row without weight.
  Matrix<double> residuals;
};

// It computes in double, through the smaller Gram matrix where that keeps about eight digits, and
// through orthogonal factors for the other alphas. It takes the targets a batch at a time, so the
// memory that it needs beyond the result is bounded. A is dense or sparse. It throws as ridge does.
RidgePath ridge_path(const AnyMatrix& a, const Table& b, const double* weights,
                     const RidgePathOptions& options);

}  // namespace elmcore
