// How a tuned alpha follows the rows: by generalised cross-validation (Golub, Heath and Wahba,
// 1979), which needs their sums alone. So it does not depend on their order.
#pragma once

#include <cmath>

#include "solvers/online_ridge.hpp"

namespace elmcore {

// Its rungs are the anchor times the powers of 4. Rows must not fade.
struct AlphaLadder {
  double anchor;  // as it was tuned with the features
  // Over all rows, with the ridge's weights w and targets b: Σ w² and Σ w ‖b‖².
  double weight_squares = 0, target_squares = 0;

  // A negative weight takes the row out.
  void count(double weight, double squared_targets) noexcept {
    weight_squares += weight * std::abs(weight);
    target_squares += weight * squared_targets;
  }

  // As many rows of equal weight would tell as much.
  double effective_rows(const OnlineRidge& ridge) const;

  // Gives the ridge the best rung, and leaves the anchor only for a clear gain. It has an
  // intercept, and `single` features if those are floats. An exception may leave it on another.
  void climb(OnlineRidge& ridge, bool single, bool may_descend) const;
};

}  // namespace elmcore
