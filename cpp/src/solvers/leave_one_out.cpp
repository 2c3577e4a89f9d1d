// A row's leave-one-out residual is its residual over 1 − h, where h is its leverage.
#include "solvers/leave_one_out.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "data/table.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "platform/threads.hpp"
#include "solvers/dual_form.hpp"

namespace elmcore {
namespace {

template <class T>
Matrix<T> read_centred(const Source<T>& source, Weights weights) {
  return read_all(Centred<T>(source, column_moments(source, weights).mean, weights), "tuning");
}

}  // namespace

template <class T>
void write_slack(ConstView<T> rows, const double* shares, Weights weights, double least,
                 double* slack) {
  for (Index i = 0; i < rows.rows(); ++i) {
    const double square = kernels<T>().dot(rows.row(i).data(), rows.row(i).data(), rows.cols());
    slack[i] = std::max(1 - shares[i] - weights[i] * square, least);
  }
}

template <class T>
LeaveOneOut<T>::LeaveOneOut(Matrix<T> a, const Source<T>& b, Weights weights, bool kernel)
    : b_(read_centred(b, weights)),
      targets_(read_all(b, "tuning").template cast<double>()),
      weights_(weights),
      roots_(weights.copy(a.rows()).cwiseSqrt()),
      shares_(roots_.normalized().cwiseAbs2()) {
  const TableSource<T> source(Table::of(a));
  if (kernel) {
    CentredKernel<T> centred(source, weights);
    gram_ = std::move(centred.gram);
    trace_ = centred.trace;
    if (sizeof(T) == 4) cancelling_ = 100 * (trace_ - gram_.diagonal().sum());
    return;
  }
  Centred<T>(source, column_moments(source, weights).mean, weights).read(0, 0, a);
  a_ = std::move(a);
  const Index size = std::min(a_.rows(), a_.cols());
  gram_.setZero(size, size);
  if (dual()) {
    multiply_lower<T>(a_, a_.transpose(), gram_);
  } else {
    multiply_lower<T>(a_.transpose(), a_, gram_);
    cross_ = product<T>(a_.transpose(), b_);
  }
  trace_ = gram_.diagonal().template cast<double>().sum();
}

// A block's slack is a matrix. to_slack(products, constant) makes it of the products of the block's
// whitened rows, and of the part of those that the intercept would have.
template <class T>
template <class Slack>
std::optional<Matrix<double>> LeaveOneOut<T>::without(const Blocks& blocks,
                                                      const Matrix<T>& whitened,
                                                      const Matrix<T>& residuals,
                                                      const Slack& to_slack) const {
  const auto all = Eigen::indexing::all;
  Matrix<double> found = targets_;
  for (const std::vector<Index>& block : blocks) {
    const Matrix<T> rows = whitened(block, all);
    const Vector<T> constant = shares_(block).cwiseSqrt().template cast<T>();
    Matrix<T> slack = Matrix<T>::Zero(rows.rows(), rows.rows());
    multiply_lower<T>(rows, rows.transpose(), slack);
    to_slack(slack, product<T>(constant, constant.transpose()));
    if (!cholesky<T>(slack)) return std::nullopt;
    const Matrix<T> errors = cholesky_solve<T>(slack, Matrix<T>(residuals(block, all)));
    for (Index i = 0; i < errors.rows(); ++i)
      found.row(block[i]) -= errors.row(i).template cast<double>() / roots_[block[i]];
  }
  return found;
}

template <class T>
std::optional<Matrix<double>> LeaveOneOut<T>::predictions(double alpha,
                                                          const Blocks& blocks) const {
  if (dual()) {
    const DualFactor<T> factor(gram_, weights_, alpha);
    if (!factor.usable()) return std::nullopt;
    if (!blocks.empty()) {
      Matrix<T> whitened = Matrix<T>::Identity(b_.rows(), b_.rows());
      factor.whiten(whitened);
      return without(blocks, whitened, factor.solve(b_),
                     [&](Matrix<T>& slack, const Matrix<T>& constant) {
                       slack -= static_cast<T>(factor.along_constant()) * constant;
                     });
    }
    Blocks singles;
    for (Index i = 0; i < b_.rows(); ++i) singles.push_back({i});
    return Matrix<double>(targets_ - factor.leave_out(singles, factor.solve(b_)).residuals);
  }
  Matrix<T> lower = gram_;
  lower.diagonal().array() += static_cast<T>(alpha);
  if (!cholesky<T>(lower)) return std::nullopt;
  Matrix<T> residuals = b_;
  multiply<T>(a_, cholesky_solve<T>(lower, cross_), residuals, Update::kSubtract);
  if (!blocks.empty()) {
    Matrix<T> whitened = a_;
    solve_lower<T>(lower, whitened);
    return without(blocks, whitened, residuals, [](Matrix<T>& slack, const Matrix<T>& constant) {
      slack = -slack - constant;
      slack.diagonal().array() += 1;
    });
  }
  Vector<double> slack(a_.rows());
  // A higher floor would flatter a tiny alpha, at which an outlier's slack vanishes.
  const double least = std::numeric_limits<T>::epsilon();
  // A band of rows stays in one core's cache through the whole solve.
  constexpr Index kBand = 192;
  parallel_for(ceil_div(a_.rows(), kBand), [&](Index band) {
    const Index first = band * kBand;
    Matrix<T> rows = a_.middleRows(first, std::min(kBand, a_.rows() - first));
    solve_lower<T>(lower, rows);
    write_slack<T>(rows, &shares_[first], {}, least, &slack[first]);
  });
  const Vector<double> factors = slack.cwiseProduct(roots_).cwiseInverse();
  return Matrix<double>(targets_ - factors.asDiagonal() * residuals.template cast<double>());
}

template void write_slack<float>(ConstView<float>, const double*, Weights, double, double*);
template void write_slack<double>(ConstView<double>, const double*, Weights, double, double*);
template class LeaveOneOut<float>;
template class LeaveOneOut<double>;

}  // namespace elmcore
