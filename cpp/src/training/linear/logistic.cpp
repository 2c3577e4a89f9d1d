#include "training/linear/logistic.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "data/pager.hpp"
#include "linalg/product.hpp"
#include "platform/monitor.hpp"
#include "solvers/softmax_regression.hpp"
#include "training/rows/directions.hpp"

namespace elmcore {
namespace {

// Pearson's χ² of the class against four bins of each column, less what chance gives, and its
// deviation by chance. `filled` counts the bins that hold a row.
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

template <class T>
SoftmaxRegression regression_on(const Rows<T>& rows, const std::vector<Index>& chosen,
                                Index learned, const Scaling& scaling) {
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
  return {std::move(x), std::move(labels), weights.cast<float>(), classes, learned};
}

// Two classes share one score.
Matrix<double> as_scores(const Matrix<float>& of_classes) {
  if (of_classes.cols() > 2) return of_classes.cast<double>();
  return (of_classes.col(1) - of_classes.col(0)).cast<double>() / 2;
}

// For a row of average weight. Few tables want another.
constexpr double kUsualAlpha = 0.025, kAlphaIfWhitened = 0.4;

struct JudgedWeights {
  Matrix<float> weights;
  double alpha;
  HeldOut held_out;
  Loss loss;
};

struct PenaltySearch {
  const std::vector<Index>& places;  // that judge
  HeldOut blank;
  double row_weight;  // the mean one

  JudgedWeights judged(const SoftmaxRegression& regression, Matrix<float> weights,
                       double alpha) const {
    HeldOut held = blank;
    held.scores(places, Eigen::indexing::all) =
        as_scores(regression.held_scores(weights, static_cast<Index>(places.size())));
    Loss loss = brier_loss(held.scores, held.targets, held.weights);
    return {std::move(weights), alpha, std::move(held), std::move(loss)};
  }

  JudgedWeights best_for(SoftmaxRegression& regression, double first_alpha) const {
    constexpr double kRung = 4, kRoughly = 3e-2;
    constexpr int kMostRungs = 5;
    constexpr double kTimid = 2;  // the sharpness that held-out rows ask for
    const auto solved = [&](double alpha, Matrix<float> weights) {
      regression.solve(false, alpha, kRoughly, weights);
      return judged(regression, std::move(weights), alpha);
    };
    JudgedWeights best = solved(first_alpha * row_weight, {});
    const auto climb = [&](double factor, double errors) {
      int rung = 0;
      for (; rung < kMostRungs; ++rung) {
        JudgedWeights next = solved(best.alpha * factor, best.weights);
        if (!is_surely_less(next.loss, best.loss, blank.weights, errors)) break;
        best = std::move(next);
      }
      return rung > 0;
    };
    // The temperature makes up for most of too large a penalty, so only timid scores ask for less.
    const HeldOut& held = best.held_out;
    if (!climb(kRung, 0.5) &&
        most_likely_sharpness(held.scores, held.targets, held.weights) > kTimid)
      climb(1 / kRung, 2);
    return best;
  }

  // The better of two with hardly any penalty. Its `alpha` is the share that gave it.
  JudgedWeights best_ridge(const SoftmaxRegression& regression) const {
    JudgedWeights best{};
    for (const double share : {3e-2, 3e-4}) {
      const std::optional<Matrix<float>> weights = regression.ridge(share);
      if (!weights) continue;
      JudgedWeights found = judged(regression, *weights, share);
      if (found.loss.beats(best.loss)) best = std::move(found);
    }
    return best;
  }

  // A penalty hides the directions of little variance, and ridge regression shows whether the
  // classes differ in those. False if they do, and the rows are too few to be whitened.
  bool whiten_if_needed(SoftmaxRegression& regression, JudgedWeights& best, bool few_rows) const {
    constexpr double kClose = 1.2;  // the squared error gives worse probabilities
    const JudgedWeights ridge = best_ridge(regression);
    if (!(ridge.loss.value < kClose * best.loss.value)) return true;
    if (few_rows) return !is_surely_less(ridge.loss, best.loss, blank.weights, 1);
    SoftmaxRegression white = regression.whitened(ridge.alpha).value();
    JudgedWeights found = best_for(white, kAlphaIfWhitened);
    if (is_surely_less(found.loss, best.loss, blank.weights, 1)) {
      regression = std::move(white);
      best = std::move(found);
    }
    return true;
  }
};

}  // namespace

template <class T>
std::optional<ScalingKind> diffuse_scaling(const Rows<T>& rows, const RowSampler& sampler,
                                           const ColumnStatistics& statistics) {
  constexpr Index kFewestColumns = 48, kFewestRows = 100;
  constexpr Index kMostColumns = 4096;  // whose Gram matrix is factored several times
  constexpr double kShareOfBest = 0.2;
  const Index classes = std::max<Index>(rows.targets.cols(), 2);
  if (rows.x.cols < kFewestColumns || rows.x.cols > kMostColumns || rows.x.sparse() ||
      sampler.distinct() < std::max(kFewestRows, 3 * classes))
    return std::nullopt;
  // Along fewer, nodes can follow fine detail, and so must be tuned.
  constexpr double kFewestDirections = 12;
  const Scaling standard = statistics.scaling(ScalingKind::kStandard);
  if (effective_directions(rows, sampler, standard) < kFewestDirections) return std::nullopt;
  const Sample<T> sample = sampler.draw(rows, std::max<Index>(1000, 5 * classes));
  const Chain<float> scale(standard);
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
  constexpr double kClosely = 1.5e-3;
  const Vector<double> kept = split.kept(rows.weights, rows.x.rows);
  const std::vector<Index>& places = split.absent.places;
  std::vector<Index> chosen = rows_to_learn(kept, rows.x.cols + rows.targets.cols(), random);
  if (places.empty() || kept[split.absent.rows.front()] > 0) return std::nullopt;
  Stage stage("linear path", 2);
  const auto learned = static_cast<Index>(chosen.size());
  chosen.insert(chosen.end(), split.absent.rows.begin(), split.absent.rows.end());
  SoftmaxRegression regression = regression_on(rows, chosen, learned, scaling);

  const Sample<T> sample = sampler.draw(rows, split.factors.size());
  const PenaltySearch search{
      places,
      {Matrix<double>::Zero(sample.x.rows, sample.targets.cols()),
       sample.targets.template cast<double>(),
       sample.validation_weights.cwiseProduct(split.factors), Vector<double>::Zero(sample.x.rows)},
      rows.weights.total(rows.x.rows) / static_cast<double>(sampler.population())};
  JudgedWeights best = search.best_for(regression, kUsualAlpha);
  if (!search.whiten_if_needed(regression, best, learned < 2 * rows.x.cols)) {
    stage.finish();
    return std::nullopt;
  }
  stage.advance(1);
  regression.solve(true, best.alpha, kClosely, best.weights);
  stage.finish();
  const Matrix<double> solution = as_scores(regression.for_given_rows(best.weights));
  if (!solution.allFinite()) return std::nullopt;
  return LinearFit{std::move(scaling),
                   {solution.topRows(rows.x.cols), solution.row(rows.x.cols)},
                   best.alpha,
                   std::move(best.held_out),
                   best.loss};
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
