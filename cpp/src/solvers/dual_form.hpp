// Weighted ridge regression with an intercept, from the products of rows with rows.
#pragma once

#include <memory>
#include <vector>

#include "linalg/square.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

// A kernel matrix as the Gram matrix of centred, weighted rows.
template <class T>
struct CentredKernel {
  CentredKernel(const Source<T>& kernel, Weights weights);

  Matrix<T> gram;
  RowVector<double> mean;  // of each column of the kernel
  double trace;            // before centring, which sets the size of its rounding errors
};

// A group of equal rows, when it is left out.
struct LeftOut {
  Matrix<double> residuals;
  Vector<double> slack;  // 1 − h, where h is the group's leverage
};

// slack⁻¹ residuals, which are a block's weighted residuals when it is left out. The slack is the
// identity less the block's part of the hat matrix; only its lower triangle is read.
Matrix<double> through_slack(const Matrix<double>& slack, const Matrix<double>& residuals);

// The Cholesky factor of the Gram matrix of centred, weighted rows, plus alpha.
template <class T>
class DualFactor {
 public:
  // It reads the lower triangle. The weights must outlive it.
  DualFactor(Matrix<T> gram, Weights weights, double alpha);
  // The same in `gram`, which must outlive it too; see Square::factor.
  DualFactor(Square<T>& gram, Index rows, Weights weights, double alpha, bool consume);

  // False if alpha is too small for T; nothing else may then be called.
  bool usable() const { return usable_; }
  // Replaces each row x with L⁻¹x.
  void whiten(View<T> rows) const { square_->solve(rows, false); }
  Matrix<T> solve(ConstView<T> b) const { return square_->inverse_times(b); }
  // The eigenvalue of the inverse along the roots of the weights, which is no part of the problem.
  double along_constant() const { return 1 / (filling_ + alpha_); }

  // `solution` is solve(centred, weighted targets). The residuals are not weighted.
  LeftOut leave_out(const std::vector<std::vector<Index>>& groups, const Matrix<T>& solution) const;

  // The residual of each row of each block, when that is left out whole.
  std::vector<Matrix<double>> leave_out_blocks(const std::vector<std::vector<Index>>& blocks,
                                               const Matrix<T>& solution) const;

 private:
  void factor(bool consume);

  Index rows_;
  std::shared_ptr<Square<T>> own_;
  Square<T>* square_;
  Weights weights_;
  double alpha_, filling_ = 0;
  bool usable_ = false;
};

}  // namespace elmcore
