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

Matrix<double> without_block(const Matrix<double>& rows, const Matrix<double>& residuals) {
  const Index size = std::min(rows.rows(), rows.cols());
  Matrix<double> slack = Matrix<double>::Identity(size, size);
  if (size < rows.rows()) {
    multiply_lower<double>(rows.transpose(), rows, slack, Update::kSubtract);
    return residuals + product<double>(rows, through_slack(slack, product<double>(rows.transpose(),
                                                                                  residuals)));
  }
  multiply_lower<double>(rows, rows.transpose(), slack, Update::kSubtract);
  return through_slack(slack, residuals);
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

template <class T>
std::optional<Matrix<double>> LeaveOneOut<T>::predictions(double alpha,
                                                          const Blocks& blocks) const {
  if (elsewhere_) return elsewhere_(alpha);
  const auto all = Eigen::indexing::all;
  if (dual()) {
    const DualFactor<T> factor(gram_, weights_, alpha);
    if (!factor.usable()) return std::nullopt;
    if (!blocks.empty()) {
      const std::vector<Matrix<double>> errors = factor.leave_out_blocks(blocks, factor.solve(b_));
      Matrix<double> found = targets_;
      for (std::size_t i = 0; i < blocks.size(); ++i) found(blocks[i], all) -= errors[i];
      return found;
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
    Matrix<double> found = targets_;
    for (const std::vector<Index>& block : blocks) {
      Matrix<double> rows(block.size(), a_.cols() + 1);
      rows << shares_(block).cwiseSqrt(), whitened(block, all).template cast<double>();
      const Matrix<double> errors =
          without_block(rows, residuals(block, all).template cast<double>());
      found(block, all).array() -= errors.array().colwise() / roots_(block).array();
    }
    return found;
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
    for (Index i = 0; i < rows.rows(); ++i) {
      const double square = kernels<T>().dot(&rows(i, 0), &rows(i, 0), rows.cols());
      slack[first + i] = std::max(1 - shares_[first + i] - square, least);
    }
  });
  const Vector<double> factors = slack.cwiseProduct(roots_).cwiseInverse();
  return Matrix<double>(targets_ - factors.asDiagonal() * residuals.template cast<double>());
}

template class LeaveOneOut<float>;
template class LeaveOneOut<double>;

}  // namespace elmcore
