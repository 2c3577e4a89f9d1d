#include "training/rows/rare_classes.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>
#include <utility>

#include "platform/monitor.hpp"

namespace elmcore {
namespace {

using Column = Eigen::ArrayXd;

constexpr double kLeastRareRows = 3;
// Left-out scores that are shrunk to nothing fall as the row's own label rises. A line that may
// fall too would take that for knowledge.
constexpr double kLeastSlope = 0.2;
constexpr double kSlopePrior = 4;  // in log odds for each deviation of the score

// One class against the rest, with the log odds factor (slope · score + shift) − rest.
struct Contest {
  Column scores, rest, truth;
  const Column& shares;
  double factor;

  // It turns the log odds into probabilities.
  double entropy(Column& odds) const {
    return kernels().logistic(odds.data(), truth.data(), shares.data(), odds.size());
  }
};

struct ScoreLine {
  double slope, shift, entropy, plain_entropy;
};

// Newton's method on a standardised score. `rows` is how many rows the evidence is worth.
ScoreLine most_likely_line(const Contest& contest, double rows) {
  const Column& shares = contest.shares;
  const double mean = (contest.scores * shares).sum();
  const double spread =
      std::max(std::sqrt(((contest.scores - mean).square() * shares).sum()), 1e-4);
  const Column z = (contest.scores - mean) / spread;
  const double plain = contest.factor * spread, prior = 1 / (kSlopePrior * kSlopePrior * rows);
  const auto penalty = [&](double a) { return prior * (a - plain) * (a - plain) / 2; };
  Column odds;  // at the last line that was tried
  const auto cost = [&](double a, double c) {
    odds = a * z + c - contest.rest;
    return contest.entropy(odds) + penalty(a);
  };
  double a = plain, c = contest.factor * mean, now = cost(a, c);
  const double start = now;
  for (int i = 0; i < 30; ++i) {
    const auto error = (odds - contest.truth) * shares;
    const Column curve = odds * (1 - odds) * shares;
    const double cc = curve.sum() + 1e-12, ac = (curve * z).sum(), along_c = error.sum();
    const double aa = (curve * z.square()).sum() + prior;
    const double along_a = (error * z).sum() + prior * (a - plain);
    double da =
        std::max(-(along_a - ac * along_c / cc) / (aa - ac * ac / cc), kLeastSlope * plain - a);
    double dc = -(along_c + ac * da) / cc, next = cost(a + da, c + dc);
    for (int k = 0; k < 40 && !(next <= now); ++k) next = cost(a + (da /= 2), c + (dc /= 2));
    if (!(next <= now)) break;
    a += da;
    c += dc;
    if (std::exchange(now, next) - next < 1e-7 * next) break;
  }
  return {a / plain, (c - a * mean / spread) / contest.factor, now - penalty(a), start};
}

// For each row and class, the logarithm of the other classes' summed odds.
class Rivals {
 public:
  Rivals(const Matrix<double>& scores, double sharpness)
      : scores_(scores), sharpness_(sharpness), top_(scores.rowwise().maxCoeff()) {
    total_ = Column::Zero(scores.rows());
    for (Index k = 0; k < scores.cols(); ++k) total_ += odds(k);
  }

  Column of(Index k) const {
    Column rest = (total_ - odds(k)).max(1e-12);
    kernels().logarithm(rest.data(), rest.size());
    return sharpness_ * top_ + rest;
  }

 private:
  Column odds(Index k) const {
    checkpoint();
    Column found = sharpness_ * (scores_.col(k).array() - top_);
    kernels().exponential(found.data(), found.size());
    return found;
  }

  const Matrix<double>& scores_;
  double sharpness_;
  Column top_, total_;
};

}  // namespace

PlattScaling PlattScaling::level(Index scores) {
  PlattScaling platt{Matrix<double>::Zero(3, scores)};
  platt.lines.row(kSlope).setOnes();
  return platt;
}

void PlattScaling::check(Index scores) const {
  if (!empty() && !(lines.rows() == 3 && lines.cols() == scores && lines.allFinite() &&
                    lines.row(kSlope).minCoeff() > 0))
    throw std::invalid_argument("the online state does not fit the model");
}

Matrix<double> PlattScaling::of(const Matrix<double>& scores) const {
  if (empty()) return scores;
  return (scores * lines.row(kSlope).asDiagonal()).rowwise() + lines.row(kShift);
}

template <class T>
Layer<T> PlattScaling::into(Layer<T> readout) const {
  if (empty()) return readout;
  readout.weights *= lines.row(kSlope).cast<T>().asDiagonal();
  readout.bias = of(readout.bias.template cast<double>()).template cast<T>();
  return readout;
}

Matrix<double> PlattScaling::undone(const Layer<double>& readout) const {
  Matrix<double> solution(readout.weights.rows() + 1, readout.weights.cols());
  solution << readout.bias, readout.weights;
  if (empty()) return solution;
  solution.row(0) -= lines.row(kShift);
  return solution * lines.row(kSlope).cwiseInverse().asDiagonal();
}

FittedPlattScaling fit_platt_scaling(const Matrix<double>& scores, const Matrix<double>& targets,
                                     const Vector<double>& weights, double sharpness, bool apart,
                                     double least_gain) {
  const bool two_sided = apart || scores.cols() == 1;
  const Column shares = weights / weights.sum();
  const RowVector<double> means = shares.matrix().transpose().lazyProduct(targets);
  std::optional<Rivals> rivals;
  FittedPlattScaling fitted;
  for (Index k = 0; k < scores.cols(); ++k) {
    const double side = two_sided && means[k] > 0 ? -1 : 1, share = (1 + side * means[k]) / 2;
    if (!is_rare(share, two_sided ? 2 : scores.cols())) continue;
    const Column truth = (1 + side * targets.col(k).array()) / 2;
    const double rare_rows = share * share / ((truth * shares).square().sum() + 1e-300);
    if (share < 1e-9 || rare_rows < kLeastRareRows - 1e-6) continue;
    if (!two_sided && !rivals) rivals.emplace(scores, sharpness);
    // As in Platt's method, a little doubt keeps a separable class from an infinite slope.
    const double doubt = 1 / (rare_rows + 2) / 4;
    const Contest contest{
        side * scores.col(k), two_sided ? Column::Zero(scores.rows()) : rivals->of(k),
        truth * (1 - doubt) + doubt * share, shares, two_sided ? 2 * sharpness : sharpness};
    const ScoreLine line = most_likely_line(contest, rare_rows / share);
    fitted.entropy += line.entropy;
    fitted.unexplained -=
        line.entropy / (share * std::log(share) + (1 - share) * std::log1p(-share));
    if (!((line.plain_entropy - line.entropy) * rare_rows / share >= least_gain)) continue;
    if (fitted.platt.empty()) fitted.platt = PlattScaling::level(scores.cols());
    fitted.platt.lines.col(k) << line.slope, side * line.shift, share;
  }
  return fitted;
}

template Layer<float> PlattScaling::into(Layer<float>) const;
template Layer<double> PlattScaling::into(Layer<double>) const;

}  // namespace elmcore
