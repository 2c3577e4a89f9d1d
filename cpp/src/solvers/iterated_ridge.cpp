// Block conjugate gradients on the stacked system [A; √alpha I] X ≈ [B; 0]. Vectors are rows, and
// a stacked one has A's rows first. Each gradient comes from the residual itself, so the rounding
// of one product is not carried into the next.
//
// With a hinge the loss is no longer one quadratic, so a step seeks its least value over the new
// directions and the last move. Least squares bounds its curvature, so every pass lowers it.
#include "solvers/iterated_ridge.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "platform/monitor.hpp"
#include "platform/threads.hpp"
#include "solvers/low_rank_inverse.hpp"

namespace elmcore {
namespace {

// Of the error in the fitted values, over the spread of B.
constexpr double kHeldTolerance = 0.08, kFinalTolerance = 0.015;
constexpr float kLeak = IteratedProblem::kLeak;
constexpr Index kHingePasses = IteratedProblem::kHingePasses;

// Makes the rows orthonormal. Those of which less than this share is new become zero.
void orthonormalise(View<float> rows, float least) {
  for (Index i = 0; i < rows.rows(); ++i) {
    const float before = rows.row(i).norm();
    for (Index j = 0; j < i; ++j) rows.row(i) -= rows.row(i).dot(rows.row(j)) * rows.row(j);
    const float after = rows.row(i).norm();
    rows.row(i) *= after > least * before && after > 1e-30f ? 1 / after : 0;
  }
}

// With so few rows, packing them for a product would take longer than the sums do. A piece of all
// of them stays in the cache.
constexpr Index kPiece = 512;

// a bᵀ
Matrix<float> dots(ConstView<float> a, ConstView<float> b) {
  Matrix<float> parts(ceil_div(a.cols(), kPiece), a.rows() * b.rows());
  parallel_for(parts.rows(), [&](Index piece) {
    const Index first = piece * kPiece, size = std::min(kPiece, a.cols() - first);
    for (Index i = 0; i < a.rows() && b.rows() > 0; ++i) {
      kernels<float>().times_vector(plain(b.middleCols(first, size)), a.row(i).data() + first,
                                    &parts(piece, i * b.rows()));
    }
  });
  const RowVector<float> sums = parts.colwise().sum();
  return Matrix<float>::Map(sums.data(), a.rows(), b.rows());
}

// from −= lengths rows
void subtract_combinations(const Matrix<float>& lengths, ConstView<float> rows, View<float> from) {
  parallel_for(rows.rows() > 0 ? ceil_div(from.cols(), kPiece) : 0, [&](Index piece) {
    const Index first = piece * kPiece, size = std::min(kPiece, from.cols() - first);
    float sum[kPiece];
    for (Index i = 0; i < from.rows(); ++i) {
      kernels<float>().vector_times(plain(rows.middleCols(first, size)), &lengths(i, 0), sum);
      kernels<float>().add_scaled(-1, sum, &from(i, first), size);
    }
  });
}

// python/elmcore/_backends/byte_ridge.py takes the same steps.
class HostRidgeSteps final : public RidgeSteps {
 public:
  explicit HostRidgeSteps(const Source<float>& a) : a_(a), rows_(a.rows()), cols_(a.cols()) {}

  Index cols() const override { return cols_; }
  double noise() const override { return a_.noise(); }

  std::optional<Start> start(const IteratedProblem& problem) override {
    problem_ = &problem;
    inverse_ = detail::LowRankInverse::of(a_, problem.roots.normalized(), problem.alpha);
    if (!inverse_) return std::nullopt;
    root_alpha_ = static_cast<float>(std::sqrt(problem.alpha));
    pull_ = residual_.setZero(problem.b.rows(), rows_ + cols_);
    present_.setOnes(rows_);
    for (Index row : problem.held) present_[row] = 0;
    return Start{inverse_->remainder(), restart(Matrix<float>::Zero(problem.b.rows(), rows_))};
  }

  double step() override {
    const Index count = residual_.rows();
    Matrix<float> basis(count + last_.rows(), rows_ + cols_);
    View<float> next = basis.topRows(count);
    View<float> image = next.leftCols(rows_), direction = next.rightCols(cols_);
    a_.transposed_times(pull_.leftCols(rows_), direction);
    direction += root_alpha_ * residual_.rightCols(cols_);
    inverse_->apply(direction);
    // Afterwards, parting close directions would magnify the product's rounding errors.
    orthonormalise(direction, 1e-3f);
    a_.times(direction, image);
    centre(image);
    direction *= root_alpha_;
    subtract_combinations(dots(next, last_), last_, next);
    orthonormalise(next, 0.03f);
    basis.bottomRows(last_.rows()) = last_;
    Matrix<float> move = Matrix<float>::Zero(count, basis.rows());
    for (Index pass = 0; pass < (problem_->hinge ? kHingePasses : 1); ++pass) {
      const Matrix<float> lengths = dots(pull_, basis);
      subtract_combinations(lengths, basis, residual_);
      update_pull();
      move += lengths;
    }
    const double gain = move.squaredNorm();
    orthonormalise(move, 1e-3f);
    last_.setZero(count, basis.cols());
    subtract_combinations(move, basis, last_);
    return gain;
  }

  void set_alpha(double alpha) override {
    const auto root = static_cast<float>(std::sqrt(alpha));
    const float factor = root / std::exchange(root_alpha_, root);
    residual_.rightCols(cols_) *= factor;
    last_.rightCols(cols_) *= factor;
    orthonormalise(last_, 1e-3f);
    update_pull();
  }

  void admit_held_rows() override {
    present_.setOnes();
    restart(fitted_values());
  }

  Matrix<float> held_scores() const override {
    const Matrix<float> fitted = fitted_values();
    const RowVector<float> shift = intercept(fitted).cast<float>();
    Matrix<float> scores(static_cast<Index>(problem_->held.size()), fitted.rows());
    for (Index i = 0; i < scores.rows(); ++i) {
      const Index row = problem_->held[i];
      scores.row(i) = fitted.col(row).transpose() / problem_->roots[row] + shift;
    }
    return scores;
  }

  IteratedSolution solution() const override {
    return {x().transpose(), intercept(fitted_values()), {}};
  }

 private:
  Matrix<float> x() const { return residual_.rightCols(cols_) / -root_alpha_; }

  Matrix<float> fitted_values() const {
    Matrix<float> values(residual_.rows(), rows_);
    a_.times(x(), values);
    return values;
  }

  // Starts anew from x, whose values are given, on the present rows. Returns the squared residual.
  double restart(const Matrix<float>& fitted) {
    constant_ = problem_->roots.cwiseProduct(present_).normalized();
    residual_.leftCols(rows_) = problem_->b - fitted;
    centre(residual_.leftCols(rows_));
    const double squares = residual_.cast<double>().squaredNorm();
    for (Index pass = 0; pass < 2 * kHingePasses; ++pass) update_pull();
    last_ = Matrix<float>(0, rows_ + cols_);
    return squares;
  }

  RowVector<double> intercept(const Matrix<float>& fitted) const {
    RowVector<double> found(fitted.rows());
    const RowVector<double> weights = constant_.cast<double>();
    for (Index v = 0; v < found.size(); ++v) {
      found[v] = weights.dot(
          (problem_->b.row(v) - fitted.row(v) - residual_.row(v).head(rows_)).cast<double>());
    }
    return found / weights.dot(problem_->roots.cast<double>());
  }

  void centre(View<float> vectors) const {
    for (Index v = 0; v < vectors.rows(); ++v) {
      vectors.row(v).array() *= present_.array();
      vectors.row(v) -= vectors.row(v).dot(constant_) * constant_;
    }
  }

  // The pull is the residual as the loss weighs it. The intercept takes up its constant part.
  void update_pull() {
    parallel_for(pull_.rows(), [&](Index v) {
      pull_.row(v) = residual_.row(v);
      if (!problem_->hinge) return;
      float* pull = &pull_(v, 0);
      const float* target = &problem_->b(v, 0);
      for (Index i = 0; i < rows_; ++i) pull[i] *= pull[i] * target[i] < 0 ? kLeak : 1;
      const float along = pull_.row(v).head(rows_).dot(constant_);
      pull_.row(v).head(rows_) -= along * constant_;
      residual_.row(v).head(rows_) -= along * constant_;
    });
  }

  const ByteMatrix a_;
  const Index rows_, cols_;
  const IteratedProblem* problem_ = nullptr;
  std::optional<detail::LowRankInverse> inverse_;
  float root_alpha_ = 0;
  RowVector<float> present_, constant_;
  Matrix<float> residual_, pull_, last_;
};

// Counts the steps, and says when they suffice.
class Descent {
 public:
  Descent(RidgeSteps& steps, Index most, Stage& stage)
      : steps_(steps), left_(most), stage_(stage) {}

  bool advance(int count) {
    for (int i = 0; i < count; ++i) {
      if (--left_ < 0) return false;
      gains_.push_back(steps_.step());
      if (!std::isfinite(gains_.back())) return false;
      stage_.advance(1);
    }
    return true;
  }

  // Steps until the squared error is estimated to be below `wanted`. False if it cannot.
  bool descend(double wanted) {
    gains_.clear();
    while (!(squared_error() <= wanted)) {
      if (!advance(1)) return false;
    }
    return true;
  }

 private:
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

  RidgeSteps& steps_;
  Index left_;
  Stage& stage_;
  std::vector<double> gains_;  // the squared length of each step
};

// Lowers the penalty until the held scores get worse, and returns the best of those. The `scale` is
// the penalty that would suit as much noise as there is signal in the weak directions.
std::optional<Matrix<float>> choose_penalty(const IteratedProblem& problem, RidgeSteps& steps,
                                            Descent& descent, double scale) {
  constexpr double kShares[] = {5, 1.5, 0.5, 0.16, 0.06};
  constexpr int kFirstSteps = 5, kLaterSteps = 2;
  Matrix<float> best;
  double least = 0, alpha = 0;
  for (const double share : kShares) {
    steps.set_alpha(problem.alpha + share * scale);
    if (!descent.advance(best.size() == 0 ? kFirstSteps : kLaterSteps)) return std::nullopt;
    Matrix<float> scores = steps.held_scores();
    const double loss = problem.hinge(scores);
    if (best.size() > 0 && !(loss < least)) break;
    best = std::move(scores);
    least = loss;
    alpha = problem.alpha + share * scale;
  }
  steps.set_alpha(alpha);
  return best;
}

}  // namespace

std::unique_ptr<RidgeSteps> host_ridge_steps(const Source<float>& a) {
  return std::make_unique<HostRidgeSteps>(a);
}

std::optional<IteratedSolution> iterated_ridge(RidgeSteps& steps, const IteratedProblem& problem) {
  Stage stage("solving", static_cast<double>(problem.most_iterations));
  const auto start = steps.start(problem);
  if (!start) return std::nullopt;
  Descent descent(steps, problem.most_iterations, stage);
  std::optional<Matrix<float>> held;
  if (problem.hinge) {
    const double scale = start->remainder * static_cast<double>(steps.cols()) /
                         static_cast<double>(problem.b.cols());
    held = choose_penalty(problem, steps, descent, scale);
  } else if (descent.descend(kHeldTolerance * kHeldTolerance * start->spread)) {
    held = steps.held_scores();
  }
  if (!held) return std::nullopt;

  steps.admit_held_rows();
  if (!descent.descend(kFinalTolerance * kFinalTolerance * start->spread)) return std::nullopt;
  stage.finish();
  IteratedSolution solution = steps.solution();
  solution.held_scores = std::move(*held);
  return solution;
}

}  // namespace elmcore
