// How closely the optimality conditions must hold.
//
// A tolerance is a share of the largest gradient at zero. A penalty that is no larger hides within
// it, and then any fit passes, sparse or not. So the violations must be a small share of the
// penalty too.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "solvers/fista.hpp"

namespace elmcore::detail {

class FistaTolerance {
 public:
  // `scales` are the penalty's factors on columns of unit length, and `gradient` is the largest at
  // zero on such columns.
  FistaTolerance(double gradient, const RowVector<double>& scales, double asked)
      : asked_(asked),
        usual_(asked == kUsualTolerance ? 1e-8 : asked),
        gradient_(gradient),
        least_scale_((scales.array() > 0).select(scales, scales.maxCoeff()).minCoeff()),
        most_scale_(scales.maxCoeff()) {}

  double at(double l1) const {
    if (gradient_ == 0 || (l1 * most_scale_ == 0 && asked_ != kUsualTolerance)) return usual_;
    const double share = std::min(kMostShare, std::sqrt(usual_));
    return std::min(usual_, std::max(share * l1 * least_scale_ / gradient_, kLeast));
  }

  // A faint penalty barely moves a solution among the many that fit equally well. So it is reached
  // through these, from the `largest` useful one, where the solution is sparse.
  std::vector<double> approach(double largest, double l1, bool wide) const;

  // Whether even double cannot see the penalty: on some column, and on every one.
  bool hides_some(double l1) const { return kMostShare * l1 * least_scale_ < kLeast * gradient_; }
  bool hides_all(double l1) const { return kMostShare * l1 * most_scale_ < kLeast * gradient_; }

 private:
  static constexpr double kMostShare = 0.03, kLeast = 1e-14;
  double asked_, usual_, gradient_, least_scale_, most_scale_;
};

// Columns that lie far from zero beside their spread are nearly parallel. From ten million spreads
// on, what tells them apart is lost, and rounding may pass for convergence. A few rows show it.
bool has_large_offsets(const Table& a);

}  // namespace elmcore::detail
