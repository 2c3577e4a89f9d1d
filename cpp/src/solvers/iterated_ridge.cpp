// Block conjugate gradients on the stacked system [A; √alpha I] X ≈ [B; 0]. Vectors are rows, and
// a stacked one has A's rows first. Each gradient comes from the residual itself, so the rounding
// of one product is not carried into the next.
#include "solvers/iterated_ridge.hpp"

#include <cmath>
#include <utility>

#include "linalg/product.hpp"
#include "platform/monitor.hpp"
#include "solvers/low_rank_inverse.hpp"

namespace elmcore {
namespace {

// Of the error in the fitted values, over the spread of B.
constexpr double kHeldTolerance = 0.08, kFinalTolerance = 0.015;

// Makes the rows orthonormal. Those of which less than this share is new become zero.
void orthonormalise(View<float> rows, float least) {
  for (Index i = 0; i < rows.rows(); ++i) {
    const float before = rows.row(i).norm();
    for (Index j = 0; j < i; ++j) rows.row(i) -= rows.row(i).dot(rows.row(j)) * rows.row(j);
    const float after = rows.row(i).norm();
    rows.row(i) *= after > least * before && after > 1e-30f ? 1 / after : 0;
  }
}

class Descent {
 public:
  Descent(const IteratedProblem& problem, detail::LowRankInverse inverse)
      : problem_(problem),
        inverse_(std::move(inverse)),
        rows_(problem.a.rows()),
        cols_(problem.a.cols()),
        root_alpha_(static_cast<float>(std::sqrt(problem.alpha))),
        residual_(Matrix<float>::Zero(problem.b.rows(), rows_ + cols_)) {}

  Matrix<float> x() const { return residual_.rightCols(cols_) / -root_alpha_; }

  // Starts anew from x, on the rows where `present` is 1. Returns the squared residual.
  double restart(RowVector<float> present) {
    present_ = std::move(present);
    constant_ = problem_.roots.cwiseProduct(present_).normalized();
    residual_.leftCols(rows_) = problem_.b - fitted();
    centre(residual_.leftCols(rows_));
    last_ = {};
    gains_.clear();
    return residual_.cast<double>().squaredNorm();
  }

  Matrix<float> fitted() const {
    Matrix<float> values(residual_.rows(), rows_);
    problem_.a.times(x(), values);
    return values;
  }

  RowVector<double> intercept(const Matrix<float>& fitted) const {
    RowVector<double> found(fitted.rows());
    const RowVector<double> weights = constant_.cast<double>();
    for (Index v = 0; v < found.size(); ++v)
      found[v] = weights.dot((problem_.b.row(v) - fitted.row(v)).cast<double>());
    return found / weights.dot(problem_.roots.cast<double>());
  }

  // Steps until the squared error is estimated to be below `wanted`. False if it cannot.
  bool descend(double wanted, Stage& stage) {
    while (!(squared_error() <= wanted)) {
      if (++iterations_ > problem_.most_iterations) return false;
      step();
      if (!std::isfinite(gains_.back())) return false;
      stage.advance(1);
    }
    return true;
  }

 private:
  void centre(View<float> vectors) const {
    for (Index v = 0; v < vectors.rows(); ++v) {
      vectors.row(v).array() *= present_.array();
      vectors.row(v) -= vectors.row(v).dot(constant_) * constant_;
    }
  }

  void step() {
    Matrix<float> next(residual_.rows(), rows_ + cols_);
    View<float> image = next.leftCols(rows_), direction = next.rightCols(cols_);
    problem_.a.transposed_times(residual_.leftCols(rows_), direction);
    direction += root_alpha_ * residual_.rightCols(cols_);
    inverse_.apply(direction);
    // Afterwards, parting close directions would magnify the product's rounding errors.
    orthonormalise(direction, 1e-3f);
    problem_.a.times(direction, image);
    centre(image);
    direction *= root_alpha_;
    if (last_.size() > 0)
      multiply<float>(product<float>(next, last_.transpose()), last_, next, Update::kSubtract);
    orthonormalise(next, 0.03f);
    const Matrix<float> lengths = product<float>(residual_, next.transpose());
    multiply<float>(lengths, next, residual_, Update::kSubtract);
    gains_.push_back(lengths.squaredNorm());
    last_ = std::move(next);
  }

  // The squared error is the sum of all gains to come, which fall about geometrically.
  double squared_error() const {
    constexpr std::size_t kSpan = 3;
    if (gains_.size() < 2 * kSpan) return std::numeric_limits<double>::infinity();
    double recent = 0, earlier = 0;
    for (std::size_t i = 0; i < 2 * kSpan; ++i)
      (i < kSpan ? recent : earlier) += gains_.rbegin()[i];
    const double ratio = recent < 0.97 * earlier ? recent / earlier : 0.97;
    return recent * ratio / (1 - ratio);
  }

  const IteratedProblem& problem_;
  const detail::LowRankInverse inverse_;
  const Index rows_, cols_;
  const float root_alpha_;
  RowVector<float> present_, constant_;
  Matrix<float> residual_, last_;
  std::vector<double> gains_;  // by how much each step lowered the objective
  Index iterations_ = 0;
};

}  // namespace

std::optional<IteratedSolution> iterated_ridge(const IteratedProblem& problem) {
  Stage stage("solving", static_cast<double>(problem.most_iterations));
  auto inverse = detail::LowRankInverse::of(problem.a, problem.roots.normalized(), problem.alpha);
  if (!inverse) return std::nullopt;
  Descent descent(problem, std::move(*inverse));
  RowVector<float> present = RowVector<float>::Ones(problem.a.rows());
  for (Index row : problem.held) present[row] = 0;
  const double spread = descent.restart(present);
  if (!descent.descend(kHeldTolerance * kHeldTolerance * spread, stage)) return std::nullopt;

  IteratedSolution solution;
  const Matrix<float> fitted = descent.fitted();
  const RowVector<float> intercept = descent.intercept(fitted).cast<float>();
  solution.held_scores.resize(static_cast<Index>(problem.held.size()), fitted.rows());
  for (Index i = 0; i < solution.held_scores.rows(); ++i) {
    const Index row = problem.held[i];
    solution.held_scores.row(i) = fitted.col(row).transpose() / problem.roots[row] + intercept;
  }
  descent.restart(present.setOnes());
  if (!descent.descend(kFinalTolerance * kFinalTolerance * spread, stage)) return std::nullopt;
  stage.finish();
  solution.x = descent.x().transpose();
  solution.intercept = descent.intercept(descent.fitted());
  return solution;
}

}  // namespace elmcore
