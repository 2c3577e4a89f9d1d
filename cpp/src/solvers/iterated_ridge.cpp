// Block conjugate gradients on the stacked system [A; √alpha I] X ≈ [B; 0]. Vectors are rows, and
// a stacked one has A's rows first. Each gradient comes from the residual itself, so the rounding
// of one product is not carried into the next.
//
// With a hinge the loss is no longer one quadratic, so a step seeks its least value over the new
// directions and the last move. Least squares bounds its curvature, so every pass lowers it.
#include "solvers/iterated_ridge.hpp"

#include <cmath>
#include <utility>

#include "platform/monitor.hpp"
#include "platform/threads.hpp"
#include "solvers/low_rank_inverse.hpp"

namespace elmcore {
namespace {

// Of the error in the fitted values, over the spread of B.
constexpr double kHeldTolerance = 0.08, kFinalTolerance = 0.015;
// The weight of an error beyond its target. At 0, too few rows would steady the solution.
constexpr float kLeak = 0.06f;
constexpr int kHingePasses = 4;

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

class Descent {
 public:
  Descent(const IteratedProblem& problem, detail::LowRankInverse inverse)
      : problem_(problem),
        inverse_(std::move(inverse)),
        rows_(problem.a.rows()),
        cols_(problem.a.cols()),
        root_alpha_(static_cast<float>(std::sqrt(problem.alpha))),
        residual_(Matrix<float>::Zero(problem.b.rows(), rows_ + cols_)),
        pull_(residual_) {}

  Matrix<float> x() const { return residual_.rightCols(cols_) / -root_alpha_; }

  // Starts anew from x, whose values are given, on the rows where `present` is 1. Returns the
  // squared residual.
  double restart(RowVector<float> present, const Matrix<float>& fitted) {
    present_ = std::move(present);
    constant_ = problem_.roots.cwiseProduct(present_).normalized();
    residual_.leftCols(rows_) = problem_.b - fitted;
    centre(residual_.leftCols(rows_));
    const double squares = residual_.cast<double>().squaredNorm();
    for (int pass = 0; pass < 2 * kHingePasses; ++pass) update_pull();
    last_ = Matrix<float>(0, rows_ + cols_);
    gains_.clear();
    return squares;
  }

  Matrix<float> fitted() const {
    Matrix<float> values(residual_.rows(), rows_);
    problem_.a.times(x(), values);
    return values;
  }

  RowVector<double> intercept(const Matrix<float>& fitted) const {
    RowVector<double> found(fitted.rows());
    const RowVector<double> weights = constant_.cast<double>();
    for (Index v = 0; v < found.size(); ++v) {
      found[v] = weights.dot(
          (problem_.b.row(v) - fitted.row(v) - residual_.row(v).head(rows_)).cast<double>());
    }
    return found / weights.dot(problem_.roots.cast<double>());
  }

  // Steps until the squared error is estimated to be below `wanted`. False if it cannot.
  bool descend(double wanted, Stage& stage) {
    while (!(squared_error() <= wanted)) {
      if (!advance(1, stage)) return false;
    }
    return true;
  }

  bool advance(int steps, Stage& stage) {
    for (int i = 0; i < steps; ++i) {
      if (++iterations_ > problem_.most_iterations) return false;
      step();
      if (!std::isfinite(gains_.back())) return false;
      stage.advance(1);
    }
    return true;
  }

  // Keeps x.
  void set_alpha(double alpha) {
    const auto root = static_cast<float>(std::sqrt(alpha));
    const float factor = root / std::exchange(root_alpha_, root);
    residual_.rightCols(cols_) *= factor;
    last_.rightCols(cols_) *= factor;
    orthonormalise(last_, 1e-3f);
    update_pull();
  }

  Matrix<float> held_scores(const Matrix<float>& fitted) const {
    const RowVector<float> shift = intercept(fitted).cast<float>();
    Matrix<float> scores(static_cast<Index>(problem_.held.size()), fitted.rows());
    for (Index i = 0; i < scores.rows(); ++i) {
      const Index row = problem_.held[i];
      scores.row(i) = fitted.col(row).transpose() / problem_.roots[row] + shift;
    }
    return scores;
  }

 private:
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
      if (!problem_.hinge) return;
      float* pull = &pull_(v, 0);
      const float* target = &problem_.b(v, 0);
      for (Index i = 0; i < rows_; ++i) pull[i] *= pull[i] * target[i] < 0 ? kLeak : 1;
      const float along = pull_.row(v).head(rows_).dot(constant_);
      pull_.row(v).head(rows_) -= along * constant_;
      residual_.row(v).head(rows_) -= along * constant_;
    });
  }

  void step() {
    const Index count = residual_.rows();
    Matrix<float> basis(count + last_.rows(), rows_ + cols_);
    View<float> next = basis.topRows(count);
    View<float> image = next.leftCols(rows_), direction = next.rightCols(cols_);
    problem_.a.transposed_times(pull_.leftCols(rows_), direction);
    direction += root_alpha_ * residual_.rightCols(cols_);
    inverse_.apply(direction);
    // Afterwards, parting close directions would magnify the product's rounding errors.
    orthonormalise(direction, 1e-3f);
    problem_.a.times(direction, image);
    centre(image);
    direction *= root_alpha_;
    subtract_combinations(dots(next, last_), last_, next);
    orthonormalise(next, 0.03f);
    basis.bottomRows(last_.rows()) = last_;
    Matrix<float> move = Matrix<float>::Zero(count, basis.rows());
    for (int pass = 0; pass < (problem_.hinge ? kHingePasses : 1); ++pass) {
      const Matrix<float> lengths = dots(pull_, basis);
      subtract_combinations(lengths, basis, residual_);
      update_pull();
      move += lengths;
    }
    gains_.push_back(move.squaredNorm());
    orthonormalise(move, 1e-3f);
    last_.setZero(count, basis.cols());
    subtract_combinations(move, basis, last_);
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
  float root_alpha_;
  RowVector<float> present_, constant_;
  Matrix<float> residual_, pull_, last_;
  std::vector<double> gains_;  // the squared length of each step
  Index iterations_ = 0;
};

// Lowers the penalty until the held scores get worse, and returns the best of those. The `scale` is
// the penalty that would suit as much noise as there is signal in the weak directions.
std::optional<Matrix<float>> choose_penalty(const IteratedProblem& problem, Descent& descent,
                                            double scale, Stage& stage) {
  constexpr double kShares[] = {5, 1.5, 0.5, 0.16, 0.06};
  constexpr int kFirstSteps = 5, kLaterSteps = 2;
  Matrix<float> best;
  double least = 0, alpha = 0;
  for (const double share : kShares) {
    descent.set_alpha(problem.alpha + share * scale);
    if (!descent.advance(best.size() == 0 ? kFirstSteps : kLaterSteps, stage)) return std::nullopt;
    Matrix<float> scores = descent.held_scores(descent.fitted());
    const double loss = problem.hinge(scores);
    if (best.size() > 0 && !(loss < least)) break;
    best = std::move(scores);
    least = loss;
    alpha = problem.alpha + share * scale;
  }
  descent.set_alpha(alpha);
  return best;
}

}  // namespace

std::optional<IteratedSolution> iterated_ridge(const IteratedProblem& problem) {
  Stage stage("solving", static_cast<double>(problem.most_iterations));
  const Index rows = problem.a.rows();
  auto inverse = detail::LowRankInverse::of(problem.a, problem.roots.normalized(), problem.alpha);
  if (!inverse) return std::nullopt;
  const double scale =
      inverse->remainder() * static_cast<double>(problem.a.cols()) / static_cast<double>(rows);
  Descent descent(problem, std::move(*inverse));
  RowVector<float> present = RowVector<float>::Ones(rows);
  for (Index row : problem.held) present[row] = 0;
  const double spread = descent.restart(present, Matrix<float>::Zero(problem.b.rows(), rows));
  std::optional<Matrix<float>> held;
  if (problem.hinge) {
    held = choose_penalty(problem, descent, scale, stage);
  } else if (descent.descend(kHeldTolerance * kHeldTolerance * spread, stage)) {
    held = descent.held_scores(descent.fitted());
  }
  if (!held) return std::nullopt;

  descent.restart(present.setOnes(), descent.fitted());
  if (!descent.descend(kFinalTolerance * kFinalTolerance * spread, stage)) return std::nullopt;
  stage.finish();
  return IteratedSolution{descent.x().transpose(), descent.intercept(descent.fitted()),
                          std::move(*held)};
}

}  // namespace elmcore
