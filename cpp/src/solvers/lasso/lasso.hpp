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

// It does not own them. A row may come more than once.
struct RowList {
  const std::int64_t* rows;
  Index count;
};
struct Fold {
  RowList train, test;
};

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

  std::vector<double> l2s = {};  // in place of l2: one for each l1, and relative if those are
  Index tied = 0;                // if set, groups span only each run of this many targets
  bool quickest = false;         // whether to take the quickest way at any `max_iterations`
  std::vector<Fold> folds = {};  // on each, the penalties shrink in step with the total weight
};

struct LassoPoint {
  double l1 = 0, objective = 0;
  double gap = 0;                      // the objective is at most this far above the least
  double residual = 0, tolerance = 0;  // see FistaSummary
  double strongest = 0;  // the least l1 that would keep the penalised zeros of X at zero
  Index iterations = 0;
  bool converged = true;
};

struct FoldResult {
  RowVector<double> errors;  // for each l1: weighted sums of squares, as a mean over the targets
  double weight;             // of the held-out rows
  std::vector<LassoPoint> points;
};

struct LassoPath {
  Matrix<double> x;           // a row for each l1, with X row after row
  Matrix<double> intercepts;  // a row for each l1
  std::vector<LassoPoint> points;
  Matrix<double> gaps = {}, iterations = {};  // for each l1 and target; tied ones share theirs
  std::vector<FoldResult> folds = {};
};

// Throws std::invalid_argument for NaN, infinity or factors that differ within a group, and
// std::overflow_error if X exceeds double.
LassoPath lasso_path(const AnyMatrix& a, const Table& b, const LassoOptions& options);

}  // namespace elmcore
