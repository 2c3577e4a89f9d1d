// The lasso on a few of A's columns: those in use, and those that most want to be.
#pragma once

#include <optional>
#include <vector>

#include "solvers/lasso/active_set.hpp"
#include "solvers/lasso/coordinate_descent.hpp"
#include "solvers/lasso/penalty.hpp"
#include "solvers/linear_map.hpp"

namespace elmcore::detail {

// On columns of unit length. Targets are rows.
struct LassoProblem {
  const LinearMap& a;
  const Penalty& penalty;
  Matrix<double> cross;  // AᵀB
  // Either the Gram matrix of Penalty::all() with l2, or else B.
  Matrix<double> gram;
  const Matrix<double>& b;
  double l2;               // the least of the path
  Vector<double> squares;  // of each target
  bool plain;              // whether only FISTA may run
};

// For some targets: one or, with groups or plain FISTA, all. With the problem's Gram matrix, or for
// plain FISTA, it holds all columns from the start.
class WorkingSet {
 public:
  WorkingSet(const LassoProblem& problem, Index first_target, Index targets);
  WorkingSet(const WorkingSet&) = delete;
  WorkingSet& operator=(const WorkingSet&) = delete;

  const std::vector<Index>& columns() const { return columns_; }
  Index size() const { return static_cast<Index>(columns_.size()); }
  bool has(Index column) const { return present_[column]; }
  Index used() const;
  // This share of those that were let in is used, as where columns have little in common.
  bool fills_up(double share) const {
    return !correlated_ && static_cast<double>(used()) > share * static_cast<double>(size());
  }
  Matrix<double> z;  // for those columns

  // Whole groups, which start at zero. Idle columns may leave.
  void add(const std::vector<Index>& entering);

  // All columns at once; with groups, only at the start. If `with_gram`, that is formed from A
  // where it lies.
  void add_all(bool with_gram);
  bool has_whole_gram() const { return whole_gram_; }

  // Goes on until no condition is violated by more than `slack`, and returns the iterations.
  // `stuck` asks for the method that relies least on earlier work.
  Index solve(double l1, double l2, double slack, Index most_iterations, bool stuck);

  // The violation that the last solve allowed for an operator's rounding.
  double noise() const { return noise_; }

  // For a stack of values of z, each with its l2: each row's pull on all columns of A, and twice
  // its smooth part.
  void evaluate(const Matrix<double>& stack, const std::vector<double>& l2s, Matrix<double>& pulls,
                Vector<double>& misfits) const;

  bool on_a_path = false;  // so that a factor will serve again

 private:
  void drop_idle();
  void change_l2(double l2);
  RowVector<double> ridges() const;
  RowVector<double> curvatures() const;
  Epochs descend_on_groups(const RowVector<double>& thresholds, double slack, Index most_epochs);
  bool gram_fits() const;
  void copy_columns(Index known);
  void extend_gram(Index known);
  Epochs descend_on_residual(const RowVector<double>& thresholds, double slack, Index most_epochs,
                             bool eager);
  Matrix<double> spread(const Matrix<double>& values) const;
  Matrix<double> linear() const;
  void anticipate(double l1);
  Index iterate(const RowVector<double>& thresholds, double slack, Index most_iterations);

  const LassoProblem& problem_;
  const Index first_target_;
  std::vector<Index> columns_;
  std::vector<bool> present_;
  // The Gram matrix is the problem's, the own one, or none. Dense columns are copied, as rows,
  // unless they can be read where they lie.
  const Matrix<double>* gram_ = nullptr;
  Matrix<double> own_gram_, copies_;
  bool whole_gram_;
  bool correlated_ = false;           // whether descent on the residual has proved slow
  RowVector<double> residual_;        // of z, if the last solve left it
  Index gram_since_ = 0;              // the size at which it was formed
  std::optional<ActiveSet> support_;  // once coordinate descent has proved slow
  Matrix<double> earlier_z_;          // at the l1 before the last
  double last_l1_ = 0, earlier_l1_ = 0, sparse_work_ = 0, l2_, noise_ = 0;
};

}  // namespace elmcore::detail
