#include "training/readout/readout_method.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/fixed_point.hpp"

namespace elmcore {

ReadoutMethod choose_readout(const ReadoutProblem& problem) {
  // In multiplications. From here on, double would take seconds more than float.
  constexpr double kLargeSums = 4e9, kSumsWorthRounding = 3.6e9;
  // Near the rounding error, a solution is off in the directions that the data hardly fix. This
  // allows for a guessed diagonal, so that every tuned alpha passes.
  constexpr double kHastyMargin = 0.5;
  // Scores then keep four digits, which no label needs.
  constexpr double kLabelMargin = 40;
  // A step costs about as much as this many nodes' share of the normal equations, for each target.
  // Fewer than four targets save little.
  constexpr Index kNodesPerStep = 4, kUsualSteps = 70, kPatientSteps = 1000;
  constexpr Index kLeastNodes = 3000, kLeastDistinctRows = 4000, kMostRowsPerNode = 16;

  ReadoutMethod method;
  if (problem.asked == Solver::kExact || !problem.single) return method;

  const Index rows = problem.rows, nodes = problem.nodes, size = std::min(rows, nodes);
  const double sums = static_cast<double>(size * size) * static_cast<double>(std::max(rows, nodes));
  const double tall_sums = static_cast<double>(size * size) * static_cast<double>(rows);
  if (problem.labels) method.float_margin = kLabelMargin;
  if (sums > kLargeSums) method.float_margin = kHastyMargin;
  if (size >= kLeastFixedPointCols && tall_sums > kSumsWorthRounding)
    method.rounding = Rounding::kAllowed;
  const bool too_many_rows = rows > kMostRowsPerNode * nodes;
  if (problem.iterated) method.noise_share = 1;  // such a fit has rounded to bytes itself
  // Rounding errors act as a penalty. One that is f times too large costs at most a share of
  // f nodes / (4 rows) of the loss, so with this f that share falls as the rows grow.
  if (problem.labels && nodes >= kLeastNodes && too_many_rows)
    method.noise_share =
        std::sqrt(static_cast<double>(rows) / static_cast<double>(kMostRowsPerNode * nodes));

  // Two digits are enough to choose a class by, but not for real targets.
  if (!problem.labels || !problem.one_solve || problem.asked == Solver::kRounded) return method;
  const Index affordable = nodes / (kNodesPerStep * std::max<Index>(problem.targets, 4));
  // With few rows for each node it converges slowly, and with many the bytes take too much memory.
  const bool pays = nodes >= kLeastNodes && affordable >= kUsualSteps && !too_many_rows &&
                    problem.distinct_rows >= std::max(2 * nodes, kLeastDistinctRows) &&
                    !problem.remote;
  if (pays) method.iterations = 2 * affordable;
  // Whoever names a solver or an alpha asks for ridge regression.
  method.hinge = pays && problem.asked == Solver::kAuto && !problem.ridge;
  if (problem.asked == Solver::kIterative)
    method.iterations = std::max(2 * affordable, kPatientSteps);
  return method;
}

}  // namespace elmcore
