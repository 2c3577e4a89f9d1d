// An exact method for sparse problems on which iterations are slow.
#pragma once

#include <vector>

#include "data/matrix.hpp"

namespace elmcore::detail {

// For min ½ z H zᵀ − z cᵀ + Σ thresholdsⱼ |zⱼ|, where no diagonal of H is far below 1, it solves
// the equations of a guessed support and signs, and mends the guess. It keeps their factor from one
// solve to the next, between which H may gain unknowns. It does not own H.
class ActiveSet {
 public:
  ActiveSet(const Matrix<double>& hessian, bool positive, const RowVector<double>& start);

  // Until no condition is violated by more than `slack`. Returns the number of rounds, or 0 if the
  // `budget` of multiply-adds runs out, or rounding stops the descent.
  Index solve(const RowVector<double>& linear, const RowVector<double>& thresholds, double slack,
              double budget);
  RowVector<double> values() const;
  // After H has lost unknowns that are zero: the new place of each old one.
  void renumber(const std::vector<Index>& places);

 private:
  struct Member {
    Index unknown;
    double sign, value;  // the sign is 0 if it is free to change
  };

  Index size() const { return static_cast<Index>(members_.size()); }
  auto factor() const { return lower_.topLeftCorner(size(), size()); }
  // L⁻¹ times the members' part of these ones' columns of H, as rows.
  Matrix<double> whitened_columns(const std::vector<Member>& others);
  // L⁻ᵀ times a vector.
  RowVector<double> solved(RowVector<double> vector);
  // Skips those that depend on the members, and returns whether it took the first.
  bool add(const std::vector<Member>& entering);
  void exchange(Member entering);
  void remove(Index place);
  void settle();
  double right_side(const Member& member) const;

  const Matrix<double>& hessian_;
  const bool positive_;
  std::vector<Member> members_, waiting_;
  Matrix<double> lower_;        // L, where L Lᵀ is the members' Hessian
  RowVector<double> whitened_;  // L⁻¹ times their right side
  const RowVector<double>*linear_ = nullptr, *thresholds_ = nullptr;  // during a solve
  double budget_ = 0;
};

}  // namespace elmcore::detail
