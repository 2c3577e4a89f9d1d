// The lasso's penalty, on columns that are scaled to unit length. Problems are rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "data/matrix.hpp"

namespace elmcore::detail {

class Penalty {
 public:
  // See LassoOptions. `squares` are those of A's columns.
  Penalty(const RowVector<double>& squares, double l2, const double* factors,
          const std::int64_t* groups, bool positive_only);

  bool positive;
  // X is z times these. Those of a group are equal, and bring its longest column to unit length.
  RowVector<double> scales;
  RowVector<double> weights;  // on z, for an l1 of 1
  // l2 on z. For the constructor's l2, it brings the diagonal to 1.
  double ridge(Index column, double l2) const {
    return l2 == 0 ? 0 : std::min(l2 * scales[column] * scales[column], 1e150);
  }

  // Groups tie all targets together. Without them, each method takes one row.
  bool grouped() const { return !group_of_.empty(); }
  // The columns that enter and leave with this one.
  std::vector<Index> fellows(Index column) const;
  // All columns, with those of a group side by side.
  std::vector<Index> all() const;
  // Where each group ends among whole groups of columns, times `stride`. Empty without groups.
  std::vector<Index> ends(const std::vector<Index>& columns, Index stride) const;

  // From the lower triangle of AᵀA: both triangles of the Hessian in z, in the order of all().
  Matrix<double> unit_gram(Matrix<double> lower, double l2) const;

  // For each column: the part of a pull that its threshold must hold, if it is to stay zero.
  RowVector<double> strengths(const ConstView<double>& pull) const;

  struct Verdict {
    double value;      // of the penalty, times l1
    double violation;  // of the optimality conditions: the worst
    double gap, strongest;
  };
  // `z` holds the values of these `columns`, and all others are zero. `pull` is minus the gradient
  // of the smooth part, and `misfit` twice its value. A violation below `noise` on a column
  // without any penalty counts as none in the gap, as no multiple of the residual would mend it.
  Verdict judge(double l1, double l2, const std::vector<Index>& columns, const Matrix<double>& z,
                const ConstView<double>& pull, double misfit, double noise) const;

 private:
  // Replaces squares by the root of their group's sum.
  RowVector<double> pooled(RowVector<double> squares) const;

  std::vector<Index> group_of_;
  std::vector<std::vector<Index>> groups_;
};

}  // namespace elmcore::detail
