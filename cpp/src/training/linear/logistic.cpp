#include "training/linear/logistic.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "data/pager.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/fixed_point.hpp"
#include "platform/monitor.hpp"
#include "platform/threads.hpp"
#include "solvers/lbfgs.hpp"

namespace elmcore {
namespace {

// Pearson's χ² of the class against four bins of each column, less what chance gives, and in units
// of its deviation by chance. `filled` counts the bins that hold a row.
struct ColumnEvidence {
  Eigen::ArrayXd excess, deviation;
  Eigen::ArrayXi filled;
};

ColumnEvidence evidence_of(const Matrix<float>& standardised, const Vector<Index>& labels,
                           Index classes) {
  constexpr Index kBins = 4;
  constexpr float kQuartile = 0.67f;
  const Index columns = standardised.cols();
  Matrix<float> counts = Matrix<float>::Zero(classes, kBins * columns);
  for (Index i = 0; i < standardised.rows(); ++i) {
    for (Index j = 0; j < columns; ++j) {
      const float x = standardised(i, j);
      ++counts(labels[i], kBins * j + (x > -kQuartile) + (x > 0) + (x > kQuartile));
    }
  }
  const Vector<float> of_class = counts.leftCols(kBins).rowwise().sum();
  const RowVector<float> of_bin = counts.colwise().sum();
  const RowVector<float> squares =
      product<float>(of_class.cwiseMax(1.f).cwiseInverse().transpose().eval(),
                     counts.cwiseAbs2().eval())
          .cwiseQuotient(of_bin.cwiseMax(1.f));
  const auto present = static_cast<double>((of_class.array() > 0).count());
  ColumnEvidence found{Eigen::ArrayXd(columns), Eigen::ArrayXd(columns), Eigen::ArrayXi(columns)};
  for (Index j = 0; j < columns; ++j) {
    found.filled[j] = static_cast<int>((of_bin.segment(kBins * j, kBins).array() > 0).count());
    const double freedom = (present - 1) * (found.filled[j] - 1);
    found.excess[j] =
        static_cast<double>(standardised.rows()) * (squares.segment(kBins * j, kBins).sum() - 1.0) -
        freedom;
    found.deviation[j] = std::sqrt(2 * freedom);
  }
  return found;
}

void multiply_roughly(Operand<float> a, Operand<float> b, View<float> c) {
  if (fixed_point_product_pays(a.rows, a.cols, b.cols)) return multiply_fixed_point(a, b, c, {});
  multiply<float>(a, b, c);
}

// Softmax regression on the first rows of a matrix, whose last column is for the intercept.
class SoftmaxRegression {
 public:
  SoftmaxRegression(Matrix<float> x, Vector<Index> labels, Vector<float> row_weights, Index classes)
      : x_(std::move(x)),
        labels_(std::move(labels)),
        row_weights_(std::move(row_weights)),
        scores_(allocate<float>(x_.rows(), classes, "the logistic regression")) {
    // With fewer rows for each column, the steps that it saves cost less than it does.
    if (x_.rows() < 3 * x_.cols()) return;
    gram_.setZero(x_.cols(), x_.cols());
    const Index rows = std::min(x_.rows(), 8 * x_.cols()), stride = x_.rows() / rows;
    Matrix<float> some = x_(Eigen::seqN(0, rows, stride), Eigen::indexing::all);
    const Vector<float> shares = row_weights_(Eigen::seqN(0, rows, stride));
    some.array().colwise() *= (shares * (row_weights_.sum() / shares.sum())).array().sqrt();
    multiply_lower<float>(some.transpose(), some, gram_);
  }

  // Goes on from `weights`, unless they are empty.
  void solve(Index rows, double alpha, double settled, Matrix<float>& weights) {
    // A class's share of a typical row's curvature, times the classes.
    constexpr float kCurvature = 0.3f;
    constexpr int kMostSteps = 60;
    Matrix<float> lower = kCurvature / static_cast<float>(scores_.cols()) * gram_;
    lower.diagonal().array() += static_cast<float>(alpha);
    if (lower.size() > 0 && !cholesky<float>(lower)) lower.resize(0, 0);
    const SmoothLoss loss{[&](const Matrix<float>& at, Matrix<float>& downhill) {
                            return descent(rows, at, alpha, downhill);
                          },
                          [&](const Matrix<float>& slope) -> Matrix<float> {
                            return lower.size() > 0 ? cholesky_solve<float>(lower, slope) : slope;
                          },
                          true};
    if (weights.size() == 0) weights = first_guess(rows, loss);
    minimise(loss, weights, kMostSteps, settled);
  }

  Matrix<float> scores(Index first, Index count, const Matrix<float>& weights) const {
    return product<float>(x_.middleRows(first, count), weights);
  }

 private:
  // Ridge regression or the classes' means, at a size that makes a row's own class likely.
  Matrix<float> first_guess(Index rows, const SmoothLoss& loss) const {
    Matrix<float> sums = Matrix<float>::Zero(scores_.cols(), x_.cols());
    for (Index i = 0; i < rows; ++i) sums.row(labels_[i]) += row_weights_[i] * x_.row(i);
    const Matrix<float> pull = (sums.rowwise() - sums.colwise().mean()).transpose();
    const Matrix<float> guess = loss.precondition(pull);
    const float own = guess.cwiseProduct(pull).sum() / row_weights_.head(rows).sum();
    return own > 0 ? (std::log(static_cast<float>(scores_.cols())) + 1) / own * guess : guess;
  }

  double descent(Index rows, const Matrix<float>& weights, double alpha, Matrix<float>& downhill) {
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

  const Matrix<float> x_;
  const Vector<Index> labels_;
  const Vector<float> row_weights_;
  Matrix<float> scores_, gram_;
};

// Rows of positive weight, or as many of them as half a gigabyte holds.
std::vector<Index> rows_to_learn(const Vector<double>& weights, Index width, Random random) {
  const double share = static_cast<double>(Index{1} << 27) /
                       static_cast<double>(width * (weights.array() > 0).count() + 1);
  std::vector<Index> rows;
  for (Index row = 0; row < weights.size(); ++row) {
    if (weights[row] > 0 && random.uniform() < share) rows.push_back(row);
  }
  return rows;
}

// It brings the rows to a mean squared length of 1, by changing `scaling`.
template <class T>
SoftmaxRegression regression_on(const Rows<T>& rows, const std::vector<Index>& chosen,
                                Scaling& scaling) {
  const auto count = static_cast<Index>(chosen.size());
  const Index columns = rows.x.cols, classes = std::max<Index>(rows.targets.cols(), 2);
  Matrix<float> x = allocate<float>(count, columns + 1, "the logistic regression");
  Vector<Index> labels(count);
  const Chain<float> scale(scaling);
  constexpr Index kRun = 512;
  for (Index first = 0; first < count; first += kRun) {
    const Index size = std::min(kRun, count - first);
    const std::vector<Index> some(chosen.begin() + first, chosen.begin() + first + size);
    ChainSource<float>(scale, copy_rows(rows.x, some).rows)
        .read(0, 0, x.block(first, 0, size, columns));
    const Matrix<T> targets = rows.targets.pick(some);
    for (Index i = 0; i < size; ++i) labels[first + i] = best_class(&targets(i, 0), classes);
    checkpoint();
  }
  x.col(columns).setZero();
  x = x.cwiseMax(-2.f).cwiseMin(2.f);  // only a spike, of next to no weight, lies beyond 1
  const Vector<double> weights = rows.weights.copy(rows.x.rows)(chosen);
  const double factor =
      reciprocal_root(x.rowwise().squaredNorm().cast<double>().dot(weights) / weights.sum());
  scaling.scale *= factor;
  x *= static_cast<float>(factor);
  x.col(columns).setOnes();
  return {std::move(x), std::move(labels), weights.cast<float>(), classes};
}

// Two classes share one score.
Matrix<double> as_scores(const Matrix<float>& of_classes) {
  if (of_classes.cols() > 2) return of_classes.cast<double>();
  return (of_classes.col(1) - of_classes.col(0)).cast<double>() / 2;
}

}  // namespace

template <class T>
std::optional<ScalingKind> diffuse_scaling(const Rows<T>& rows, const RowSampler& sampler,
                                           const ColumnStatistics& statistics) {
  constexpr Index kFewestColumns = 48, kFewestRows = 100;
  constexpr double kShareOfBest = 0.2;
  const Index classes = std::max<Index>(rows.targets.cols(), 2);
  if (rows.x.cols < kFewestColumns || rows.x.sparse() ||
      sampler.distinct() < std::max(kFewestRows, 3 * classes))
    return std::nullopt;
  const Sample<T> sample = sampler.draw(rows, std::max<Index>(1000, 5 * classes));
  const Chain<float> scale(statistics.scaling(ScalingKind::kStandard));
  const ColumnEvidence evidence =
      evidence_of(read_all(ChainSource<float>(scale, sample.x), "X"),
                  decide(sample.targets.template cast<double>(), classes), classes);
  // A column of two values is often one of a category's, which rules do combine.
  const auto telling = [&](double deviations) {
    return (evidence.filled > 2 && evidence.excess > kShareOfBest * evidence.excess.maxCoeff() &&
            evidence.excess > deviations * evidence.deviation)
        .eval();
  };
  // By chance, a tenth of the columns pass the first bar, and a fiftieth the second.
  const auto tells = telling(1.5);
  if (tells.count() < std::max(kFewestColumns, rows.x.cols / 4) &&
      telling(3).count() < std::max(kFewestColumns, rows.x.cols / 20))
    return std::nullopt;
  // An embedding's columns share a unit, and their sizes say how much each matters.
  const Eigen::ArrayXd deviations = statistics.deviation().transpose();
  const Index faint = (tells && deviations < deviations.maxCoeff() / 20).count();
  return 5 * faint < tells.count() ? ScalingKind::kCommon : ScalingKind::kRange;
}

template <class T>
std::optional<LinearFit> fit_logistic(const Rows<T>& rows, const RowSampler& sampler,
                                      const Split& split, Scaling scaling, Random random) {
  // For a row of average weight, and rows of length 1. Few tables want another.
  constexpr double kUsualAlpha = 0.025, kRung = 4;
  constexpr int kMostRungs = 5;
  constexpr double kTimid = 2;  // the sharpness that held-out rows ask for
  constexpr double kRoughly = 3e-2, kClosely = 1.5e-3;
  Stage stage("linear path", 2);
  const Vector<double> kept = split.kept(rows.weights, rows.x.rows);
  const std::vector<Index>& places = split.absent.places;
  std::vector<Index> chosen = rows_to_learn(kept, rows.x.cols + rows.targets.cols(), random);
  if (places.empty() || kept[split.absent.rows.front()] > 0) return std::nullopt;
  const auto learned = static_cast<Index>(chosen.size());
  chosen.insert(chosen.end(), split.absent.rows.begin(), split.absent.rows.end());
  SoftmaxRegression regression = regression_on(rows, chosen, scaling);

  const Sample<T> sample = sampler.draw(rows, split.factors.size());
  const double unit = rows.weights.total(rows.x.rows) / static_cast<double>(sampler.population());
  const auto judged = [&](double alpha, Matrix<float>& weights) {
    regression.solve(learned, alpha * unit, kRoughly, weights);
    LinearFit fit{scaling, {}, alpha, {}, {}};
    HeldOut& held = fit.held_out = {Matrix<double>::Zero(sample.x.rows, sample.targets.cols()),
                                    sample.targets.template cast<double>(),
                                    sample.validation_weights.cwiseProduct(split.factors),
                                    Vector<double>::Zero(sample.x.rows)};
    held.scores(places, Eigen::indexing::all) =
        as_scores(regression.scores(learned, static_cast<Index>(places.size()), weights));
    fit.loss = brier_loss(held.scores, held.targets, held.weights);
    return fit;
  };
  Matrix<float> weights;
  LinearFit best = judged(kUsualAlpha, weights);
  const auto climb = [&](double factor, double errors) {
    int rung = 0;
    for (; rung < kMostRungs; ++rung) {
      Matrix<float> moved = weights;
      LinearFit next = judged(best.alpha * factor, moved);
      if (!is_surely_less(next.loss, best.loss, best.held_out.weights, errors)) break;
      best = std::move(next);
      weights = std::move(moved);
    }
    return rung > 0;
  };
  // The temperature makes up for most of too large a penalty, so only timid scores ask for less.
  const HeldOut& held = best.held_out;
  if (!climb(kRung, 0.5) && most_likely_sharpness(held.scores, held.targets, held.weights) > kTimid)
    climb(1 / kRung, 2);
  stage.advance(1);
  regression.solve(static_cast<Index>(chosen.size()), best.alpha * unit, kClosely, weights);
  stage.finish();
  const Matrix<double> solution = as_scores(weights);
  if (!solution.allFinite()) return std::nullopt;
  best.layer = {solution.topRows(rows.x.cols), solution.row(rows.x.cols)};
  return best;
}

#define ELMCORE_INSTANTIATE(T)                                                                    \
  template std::optional<ScalingKind> diffuse_scaling(const Rows<T>&, const RowSampler&,          \
                                                      const ColumnStatistics&);                   \
  template std::optional<LinearFit> fit_logistic(const Rows<T>&, const RowSampler&, const Split&, \
                                                 Scaling, Random);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
