#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "solvers/moments.hpp"

namespace elmcore {

// The weighted residuals of a block of rows when it is left out, from those that it has in the fit.
// A row is the root of its share of the total weight, and then L⁻¹ times the centred, weighted one.
Matrix<double> without_block(const Matrix<double>& rows, const Matrix<double>& residuals);

// What weighted ridge regression with an intercept predicts for each row when fitted on all the
// others. Each alpha costs one Cholesky factor. It holds its matrices: it is for small problems.
template <class T>
class LeaveOneOut {
 public:
  // The weights must be positive, and outlive it. With `kernel`, `a` holds the products of rows.
  LeaveOneOut(Matrix<T> a, const Source<T>& b, Weights weights, bool kernel = false);
  // Of a problem that lies on a device, which leaves out only single rows.
  using Predictions = std::function<std::optional<Matrix<double>>(double alpha)>;
  LeaveOneOut(double trace, Predictions elsewhere)
      : trace_(trace), elsewhere_(std::move(elsewhere)) {}

  // The trace of the centred, weighted AᵀA: the scale against which alpha is small or large.
  double trace() const { return trace_; }

  // The trace that sets the least alpha. The weights of a broad kernel cancel, and in float it
  // takes a far larger alpha to keep that from drowning predictions in rounding errors.
  double rounding_trace() const { return trace_ + cancelling_; }

  // Nothing if alpha is too small for T. If there are `blocks`, which must cover the rows, each is
  // left out whole.
  using Blocks = std::vector<std::vector<Index>>;
  std::optional<Matrix<double>> predictions(double alpha, const Blocks& blocks = {}) const;

 private:
  bool dual() const { return a_.rows() <= a_.cols(); }
  Matrix<T> a_, b_;  // centred and weighted
  Matrix<T> gram_, cross_;
  Matrix<double> targets_;
  Weights weights_;
  Vector<double> roots_;   // of the weights
  Vector<double> shares_;  // of the total weight
  double trace_, cancelling_ = 0;
  Predictions elsewhere_;
};

}  // namespace elmcore
