// A lasso problem as plain least squares in moderate units, and the way back for its answers.
#pragma once

#include <optional>

#include "solvers/lasso/lasso.hpp"
#include "solvers/magnitude.hpp"

namespace elmcore::detail {

// Of the centred, weighted and scaled rows.
struct LassoSums {
  Matrix<double> gram;   // its lower triangle, or empty
  Matrix<double> cross;  // a row for each target
  RowVector<double> a_squares, b_squares, a_means, b_means;
};

// It owns no argument.
class LassoSystem {
 public:
  LassoSystem(const AnyMatrix& a, const Table& b, const LassoOptions& options);

  // Of all rows.
  LassoSums sums;
  // Of all but these, which ascend, from one pass over them. Nothing unless that is quicker than
  // a system of its own, and as accurate.
  std::optional<LassoSums> sums_without(const std::vector<Index>& rows) const;

  // The options with their penalties in the caller's units, and no folds.
  LassoOptions absolute(const LassoOptions& options) const;

  // For the sums of some rows, which `options` describes too. Objectives keep their digits on a
  // close fit only if `of_all_rows`.
  LassoPath solve(LassoSums own, const LassoOptions& options, bool of_all_rows) const;

 private:
  double own_units(double value, int exponent) const;

  const AnyMatrix& given_;
  const ModerateWeights weights_;
  const int b_exponent_;
  const TableSource<double> scaled_b_;
  const RowVector<double> b_means_;
  const Centred<double> centred_b_;
  const Source<double>* right_;
  Matrix<double> targets_;  // as rows, unless there is a Gram matrix
  LinearMap a_;
  bool intercept_, plain_;
  double largest_ = 0;  // the least l1 that makes X zero, if every column has a penalty
};

// Some rows of a source, which ascend. It owns neither.
class PickedRows final : public Source<double> {
 public:
  PickedRows(const Source<double>& source, const std::vector<Index>& rows)
      : source_(source), rows_(rows) {}
  Index rows() const override { return static_cast<Index>(rows_.size()); }
  Index cols() const override { return source_.cols(); }
  void read(Index row, Index col, View<double> out) const override;
  std::optional<Operand<double>> held() const override;

 private:
  const Source<double>& source_;
  const std::vector<Index>& rows_;
};

}  // namespace elmcore::detail
