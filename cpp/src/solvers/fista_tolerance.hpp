// How closely the optimality conditions must hold.
//
// A tolerance is a share of the largest gradient at zero. A penalty that is no larger hides within
// it, and then any fit passes, sparse or not. So the violations must be a small share of the
// penalty too.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "solvers/fista.hpp"

namespace elmcore::detail {

template <class T>
class FistaTolerance {
 public:
  // `cross` is AᵀB, and `scales` are the reciprocal lengths of A's columns.
  FistaTolerance(const Matrix<T>& cross, const RowVector<T>& scales, double asked)
      : asked_(asked),
        usual_(asked == kUsualTolerance ? (sizeof(T) == 4 ? 1e-5 : 1e-8) : asked),
        gradient_((scales.asDiagonal() * cross).cwiseAbs().maxCoeff()),
        least_scale_((scales.array() > T(0)).select(scales, scales.maxCoeff()).minCoeff()),
        most_scale_(scales.maxCoeff()) {}

  double at(double l1) const {
    if (gradient_ == 0 || (l1 == 0 && asked_ != kUsualTolerance)) return usual_;
    const double share = sizeof(T) == 4 ? kMostShare : std::min(kMostShare, std::sqrt(usual_));
    return std::min(usual_, std::max(share * l1 * least_scale_ / gradient_, kLeast));
  }

  // Whether float could show that the answer was reached.
  bool within_reach_of_float(double l1) const { return at(l1) >= std::min(usual_, 1e-5); }

  // Whether even double cannot see the penalty: on some column, and on every one.
  bool hides_some(double l1) const { return kMostShare * l1 * least_scale_ < kLeast * gradient_; }
  bool hides_all(double l1) const { return kMostShare * l1 * most_scale_ < kLeast * gradient_; }

 private:
  static constexpr double kMostShare = 0.03, kLeast = 1e-14;
  double asked_, usual_, gradient_, least_scale_, most_scale_;
};

}  // namespace elmcore::detail
