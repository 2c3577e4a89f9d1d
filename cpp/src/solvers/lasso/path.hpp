// Follows the solutions of a few targets through a list of penalties.
//
// They are solved on a working set. One pass over A then shows whether any other column wants in,
// and proves the answer if none does. Along a path, the set is chosen for several penalties ahead,
// and one pass serves them all.
#pragma once

#include <functional>
#include <vector>

#include "solvers/lasso/lasso.hpp"
#include "solvers/lasso/working_set.hpp"

namespace elmcore::detail {

struct PathStep {
  double l1, l2, tolerance;
  Index place;  // in the result; negative for one that only leads up to the next
};

// One target's solution or, under groups, all. Its objective lacks the smooth part, which is
// half the `misfit`.
struct Solved {
  Index place, first_target;
  const std::vector<Index>& columns;
  const Matrix<double>& z;
  LassoPoint point;
  double misfit;
  bool from_gram;  // then the misfit of a close fit has few digits
};

// `start` is empty, or has z for all targets and columns.
void follow_path(const LassoProblem& problem, Index first_target, Index targets,
                 const std::vector<PathStep>& steps, const Matrix<double>& start,
                 Index most_iterations, const std::function<void(const Solved&)>& take);

}  // namespace elmcore::detail
