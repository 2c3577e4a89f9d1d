#include "training/stream/alpha_ladder.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <vector>

#include "data/random.hpp"
#include "platform/monitor.hpp"
#include "training/readout/readout.hpp"

namespace elmcore {
namespace {

constexpr Index kTraceProbes = 32, kLanczosSteps = 6;
// Rungs are judged from afar only while fewer steps give the same error, to within this share.
constexpr double kMostDoubt = 0.01;
constexpr int kLongestLeap = 20;
constexpr double kLeastGcvRows = 30;
// As a share of the error. More targets measure that more closely, and so pay less.
constexpr double kCostOfRung = 0.001;
// Copies of rows pass for evidence, and would lead to a model that learns each by heart. So below
// the anchor there must be this many rows for each degree of freedom.
constexpr double kRowsForEachFreedom = 3;
constexpr double kUnjudged = std::numeric_limits<double>::infinity();

// Σ vᵀ f(M⁻¹) v over some vectors v is about Σ weights f(nodes).
struct GaussRule {
  Eigen::ArrayXd nodes, weights;
};

// Lanczos' method on the inverse of the centred equations, for many vectors side by side.
class InverseLanczos {
 public:
  // The vectors are padded rows.
  InverseLanczos(const RunningFactor& factor, Matrix<double> now)
      : diagonal_(now.rows(), kLanczosSteps), lengths_(now.rows(), kLanczosSteps) {
    Matrix<double> before = Matrix<double>::Zero(now.rows(), now.cols()), next;
    now.col(0).setZero();
    for (Index k = 0; k < kLanczosSteps; ++k) {
      for (Index i = 0; i < now.rows(); ++i) {
        const double length = now.row(i).norm();
        const bool spent = !(length > (k > 0 ? 1e-10 * diagonal_(i, k - 1) : 1e-150));
        lengths_(i, k) = spent ? 0 : length;
        now.row(i) *= spent ? 0 : 1 / length;
      }
      next = now;
      factor.solve(next);
      next.col(0).setZero();
      for (Index i = 0; i < now.rows(); ++i) {
        diagonal_(i, k) = next.row(i).dot(now.row(i));
        next.row(i) -= diagonal_(i, k) * now.row(i) + lengths_(i, k) * before.row(i);
      }
      before.swap(now);
      now.swap(next);
      checkpoint();
    }
  }

  // For `count` of the vectors, from their first `steps`.
  GaussRule rule(Index first, Index count, Index steps) const {
    GaussRule found{Eigen::ArrayXd(count * steps), Eigen::ArrayXd(count * steps)};
    Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
    for (Index i = 0; i < count; ++i) {
      const auto lengths = lengths_.row(first + i);
      const double unit = std::max(diagonal_.row(first + i).maxCoeff(), 1e-300);
      solver.computeFromTridiagonal(diagonal_.row(first + i).head(steps).transpose() / unit,
                                    lengths.segment(1, steps - 1).transpose() / unit);
      found.nodes.segment(i * steps, steps) = unit * solver.eigenvalues().array().max(0);
      found.weights.segment(i * steps, steps) =
          (lengths[0] * solver.eigenvectors().row(0).transpose().array()).square();
    }
    return found;
  }

 private:
  Matrix<double> diagonal_, lengths_;
};

// The solution, and then random signs, which estimate a trace (Hutchinson, 1989).
Matrix<double> solution_and_probes(const RunningFactor& factor) {
  Matrix<double> rows =
      Matrix<double>::Zero(factor.targets() + kTraceProbes, factor.padded_width());
  rows.topRows(factor.targets()) = factor.solution();
  Random random(0);
  for (Index i = factor.targets(); i < rows.rows(); ++i) {
    for (Index j = 0; j < factor.size(); ++j) rows(i, j) = random.bits() & 1 ? 1 : -1;
  }
  return rows;
}

// The error that other alphas would give, as seen from the one that a ridge holds.
class GcvCurve {
 public:
  GcvCurve(const OnlineRidge& ridge, const InverseLanczos& lanczos, Index steps, double rows,
           double minimum, double rounding)
      : solution_(lanczos.rule(0, ridge.targets(), steps)),
        probes_(lanczos.rule(ridge.targets(), kTraceProbes, steps)),
        held_(ridge.options().alpha),
        rows_(rows),
        residual_(minimum - held_ * solution_.weights.sum()),
        rounding_(rounding) {
    for (GaussRule* each : {&solution_, &probes_}) each->nodes = each->nodes.min(1 / held_);
  }

  double freedom(double alpha) const {
    const auto shares = (1 - held_ * probes_.nodes) / (1 + (alpha - held_) * probes_.nodes);
    return std::max((probes_.weights * shares).sum() / kTraceProbes, 0.0);
  }

  double log_error(double alpha) const {
    const Eigen::ArrayXd ratios = 1 + (alpha - held_) * solution_.nodes;
    const double change =
        (alpha - held_) *
        (solution_.weights * solution_.nodes * (alpha + held_ * ratios) / ratios.square()).sum();
    // Near interpolation, the error of the trace would decide. So it counts twice against it.
    const double used = freedom(alpha),
                 left = rows_ - 1 - used - 2 * std::sqrt(2 * used / kTraceProbes);
    const double found =
        std::log(std::max(residual_ + change, 0.0) + rounding_) - 2 * std::log(left);
    return std::isfinite(found) ? found : kUnjudged;
  }

 private:
  GaussRule solution_, probes_;
  double held_, rows_, residual_, rounding_;
};

}  // namespace

double AlphaLadder::effective_rows(const OnlineRidge& ridge) const {
  const double total = ridge.factor().pivots()[0];
  return weight_squares > 0 ? total * total / weight_squares : 0;
}

void AlphaLadder::climb(OnlineRidge& ridge, bool single, bool may_descend) const {
  const double rows = effective_rows(ridge);
  if (!(rows >= kLeastGcvRows && target_squares > 0)) return ridge.set_alpha(anchor);
  const double cost = kCostOfRung / std::sqrt(static_cast<double>(ridge.targets()));
  // The sums may have come from a fit in float, whose rounding errors alpha must outweigh.
  const double least_share = single ? least_relative_alpha<float>(ridge.features()) : 1e-10;
  const auto alpha_at = [&](int rung) { return std::ldexp(anchor, 2 * rung); };
  struct Estimate {
    double score;
    int distance;  // from the rung on which it was made
  };
  std::map<int, Estimate> known;
  for (int rung = static_cast<int>(std::lround(std::log2(ridge.options().alpha / anchor) / 2));;) {
    const RunningFactor& factor = ridge.factor();
    const RowVector<double> squares = factor.squared_lengths();
    const double mean_square = squares.segment(1, ridge.features()).mean() - ridge.options().alpha;
    const double minimum = target_squares - squares.tail(ridge.targets()).sum(),
                 rounding = (single ? 1e-6 : 1e-12) * target_squares;
    const InverseLanczos lanczos(factor, solution_and_probes(factor));
    const GcvCurve fine(ridge, lanczos, kLanczosSteps, rows, minimum, rounding),
        coarse(ridge, lanczos, kLanczosSteps - 2, rows, minimum, rounding);
    const auto allows = [&](int other, double alpha) {
      if (other >= 0) {
        return other == 0 ||
               alpha < std::min(100 * mean_square * static_cast<double>(factor.size()),
                                OnlineRidge::kMostAlpha);
      }
      return may_descend && kRowsForEachFreedom * fine.freedom(alpha) <= rows &&
             alpha > std::max(least_share * mean_square, OnlineRidge::kLeastAlpha);
    };
    for (const int direction : {-1, 1}) {
      for (int distance = 0; distance <= kLongestLeap; ++distance) {
        const int other = rung + direction * distance;
        const double alpha = alpha_at(other), error = fine.log_error(alpha),
                     doubt = error == kUnjudged ? 0 : std::abs(coarse.log_error(alpha) - error);
        if (distance > 1 && !(doubt < kMostDoubt)) break;
        const double score =
            allows(other, alpha) ? error + doubt + cost * std::abs(other) : kUnjudged;
        if (!known.count(other) || distance < known[other].distance)
          known[other] = {score, distance};
      }
    }
    const auto best = std::min_element(
        known.begin(), known.end(),
        [](const auto& a, const auto& b) { return a.second.score < b.second.score; });
    // If it may stand on none of these, it starts again from the anchor.
    rung = best->second.score < kUnjudged ? best->first : 0;
    ridge.set_alpha(alpha_at(rung));
    if (known.count(rung) && known[rung].distance == 0) return;
  }
}

}  // namespace elmcore
