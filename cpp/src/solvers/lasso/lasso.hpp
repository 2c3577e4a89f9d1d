// For each l1 in turn:  min ½ Σ wᵢ ‖aᵢX + intercept − bᵢ‖² + l1 · penalty(X) + ½ l2 ‖X‖².
//
// With `max_iterations` below 1000, or a tolerance of 0, that is FISTA alone, so that stopping
// early has a known effect. Otherwise it takes the quickest way to the optimum; see path.hpp.
#pragma once

#include <cstdint>
#include <vector>

#include "solvers/fista.hpp"
#include "solvers/linear_map.hpp"

namespace elmcore {

// It owns no array. Each may be null.
struct LassoOptions {
  std::vector<double> l1s;  // best in descending order
  bool relative = false;    // whether those are shares of the least l1 that makes X zero
  double l2 = 0;
  Index max_iterations = FistaOptions().max_iterations;  // for each l1
  double tolerance = kUsualTolerance;                    // see FistaOptions

  // The penalty is Σ factorⱼ |Xⱼᵥ|. With a group label for each column of A, it is the sum over
  // groups of their factor times the length of all that their rows of X hold.
  const double* factors = nullptr;
  const std::int64_t* groups = nullptr;
  bool positive = false;

  bool intercept = false;
  const double* weights = nullptr;  // not negative, nor all zero
  const Table* start = nullptr;
};

struct LassoPoint {
  double l1 = 0, objective = 0;
  double gap = 0;                      // the objective is at most this far above the least
  double residual = 0, tolerance = 0;  // see FistaSummary
  double strongest = 0;  // the least l1 that would keep the penalised zeros of X at zero
  Index iterations = 0;
  bool converged = true;
};

struct LassoPath {
  Matrix<double> x;           // a row for each l1, with X row after row
  Matrix<double> intercepts;  // a row for each l1
  std::vector<LassoPoint> points;
};

// Throws std::invalid_argument for NaN, infinity or factors that differ within a group, and
// std::overflow_error if X exceeds double.
LassoPath lasso_path(const AnyMatrix& a, const Table& b, const LassoOptions& options);

}  // namespace elmcore
