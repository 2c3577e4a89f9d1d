#include "solvers/softmax_regression.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/allocate.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/fixed_point.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"
#include "solvers/lbfgs.hpp"

namespace elmcore {
namespace {

void multiply_roughly(Operand<float> a, Operand<float> b, View<float> c) {
  if (fixed_point_product_pays(a.rows, a.cols, b.cols)) return multiply_fixed_point(a, b, c, {});
  multiply<float>(a, b, c);
}

}  // namespace

SoftmaxRegression::SoftmaxRegression(Matrix<float> x, Vector<Index> labels,
                                     Vector<float> row_weights, Index classes, Index learned)
    : x_(std::move(x)),
      labels_(std::move(labels)),
      row_weights_(std::move(row_weights)),
      learned_(learned),
      scores_(allocate<float>(x_.rows(), classes, "the logistic regression")) {
  const Index width = x_.cols();
  x_.col(width - 1).setZero();
  const float square = x_.rowwise().squaredNorm().dot(row_weights_) / row_weights_.sum();
  if (square > 1e-30f) x_ *= scale_ = 1 / std::sqrt(square);
  x_.col(width - 1).setOnes();

  Matrix<float> sums = Matrix<float>::Zero(classes, width);
  for (Index i = 0; i < learned; ++i) sums.row(labels_[i]) += row_weights_[i] * x_.row(i);
  class_sums_ = (sums.rowwise() - sums.colwise().mean()).transpose();
  gram_.setZero(width, width);
  constexpr Index kRun = 768;
  for (Index first = 0; first < learned; first += kRun) {
    const Index count = std::min(kRun, learned - first);
    const Matrix<float> block =
        row_weights_.segment(first, count).cwiseSqrt().asDiagonal() * x_.middleRows(first, count);
    multiply_lower<float>(block.transpose(), block, gram_, Update::kAdd);
    checkpoint();
  }
}

// Of scale × the Gram matrix + alpha.
std::optional<Matrix<float>> SoftmaxRegression::factor(double scale, double alpha) const {
  Matrix<float> lower = static_cast<float>(scale) * gram_;
  lower.diagonal().array() += static_cast<float>(alpha);
  if (!cholesky<float>(lower)) return std::nullopt;
  return lower;
}

// So that a typical row's own class is likely.
Matrix<float> SoftmaxRegression::sized_as_log_odds(Matrix<float> weights) const {
  const float own = weights.cwiseProduct(class_sums_).sum() / row_weights_.head(learned_).sum();
  if (own > 1e-20f) weights *= (std::log(static_cast<float>(scores_.cols())) + 1) / own;
  return weights;
}

std::optional<Matrix<float>> SoftmaxRegression::ridge(double share) const {
  const auto lower = factor(1, share * row_weights_.sum() / static_cast<double>(x_.cols()));
  if (!lower) return std::nullopt;
  return sized_as_log_odds(cholesky_solve<float>(*lower, class_sums_));
}

std::optional<SoftmaxRegression> SoftmaxRegression::whitened(double share) const {
  const Index columns = x_.cols() - 1;
  const auto lower = factor(1, share * row_weights_.sum() / static_cast<double>(x_.cols()));
  if (!lower) return std::nullopt;
  Matrix<float> x = allocate<float>(x_.rows(), x_.cols(), "the logistic regression");
  x = x_;
  solve_lower<float>(lower->topLeftCorner(columns, columns), x.leftCols(columns));
  SoftmaxRegression white(std::move(x), labels_, row_weights_, scores_.cols(), learned_);
  white.scale_ *= scale_;
  white.whitening_ = lower->topLeftCorner(columns, columns);
  return white;
}

void SoftmaxRegression::solve(bool on_all_rows, double alpha, double settled,
                              Matrix<float>& weights) {
  // A class's share of a typical row's curvature, times the classes.
  constexpr double kCurvature = 0.3;
  constexpr int kMostSteps = 60;
  // With fewer rows for each column, the steps that it saves cost less than it does.
  const auto lower = x_.rows() >= 3 * x_.cols()
                         ? factor(kCurvature / static_cast<double>(scores_.cols()), alpha)
                         : std::nullopt;
  const SmoothLoss loss{[&](const Matrix<float>& at, Matrix<float>& downhill) {
                          return descent(on_all_rows ? x_.rows() : learned_, at, alpha, downhill);
                        },
                        [&](const Matrix<float>& slope) -> Matrix<float> {
                          return lower ? cholesky_solve<float>(*lower, slope) : slope;
                        },
                        true};
  if (weights.size() == 0) weights = sized_as_log_odds(loss.precondition(class_sums_));
  minimise(loss, weights, kMostSteps, settled);
}

double SoftmaxRegression::descent(Index rows, const Matrix<float>& weights, double alpha,
                                  Matrix<float>& downhill) {
  View<float> scores = scores_.topRows(rows);
  multiply_roughly(x_.topRows(rows), weights, scores);
  const RowVector<float> none = RowVector<float>::Zero(scores.cols());
  Vector<double> losses(rows);
  parallel_ranges(rows, 4 * scores.cols(), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i) {
      scores.row(i).array() -= scores.row(i).maxCoeff();
      losses[i] = -scores(i, labels_[i]);
    }
    kernels<float>().activate(Activation::kExp, none.data(),
                              writable(scores.middleRows(first, count)));
    for (Index i = first; i < first + count; ++i) {
      const float total = scores.row(i).sum();
      losses[i] = row_weights_[i] * (losses[i] + std::log(total));
      scores.row(i) *= -row_weights_[i] / total;
      scores(i, labels_[i]) += row_weights_[i];
    }
  });
  downhill.resizeLike(weights);
  multiply_roughly(x_.topRows(rows).transpose(), scores, downhill);
  downhill -= static_cast<float>(alpha) * weights;
  checkpoint();
  return losses.sum() + alpha / 2 * weights.squaredNorm();
}

Matrix<float> SoftmaxRegression::held_scores(const Matrix<float>& weights, Index count) const {
  return product<float>(x_.middleRows(learned_, count), weights);
}

Matrix<float> SoftmaxRegression::for_given_rows(Matrix<float> weights) const {
  Matrix<float> of_columns = scale_ * weights.topRows(x_.cols() - 1).transpose();
  if (whitening_.size() > 0) solve_lower_transposed<float>(whitening_, of_columns);
  weights.topRows(x_.cols() - 1) = of_columns.transpose();
  return weights;
}

}  // namespace elmcore
