#include <cmath>

#include "model/decision.hpp"
#include "platform/monitor.hpp"
#include "training/tuning/sizing.hpp"

namespace elmcore {
namespace {

constexpr Index kLeastNodes = 100;
constexpr double kSettledShare = 0.004;
constexpr int kMostRises = 2;

std::vector<Index> doublings(Index most) {
  std::vector<Index> sizes{most};
  while (sizes.front() / 2 >= kLeastNodes) sizes.insert(sizes.begin(), sizes.front() / 2);
  return sizes;
}

double mean_square(const Matrix<double>& values, const HeldOut& held) {
  return values.rowwise().squaredNorm().dot(held.weights) / held.weights.sum() /
         static_cast<double>(values.cols());
}

// The luck of the draw adds a variance to the scores that halves when the nodes double. So the last
// change of the scores is about all that more nodes can still take off the error, and unlike the
// fall of the error itself, it is not blurred by noise in the targets. Scores that hardly vary may
// only be waiting for enough nodes.
bool settled(const HeldOut& before, const HeldOut& now, bool classify) {
  const RowVector<double> mean =
      now.weights.transpose().lazyProduct(now.scores) / now.weights.sum();
  const double scale = std::min(held_out_error(now), mean_square(now.scores.rowwise() - mean, now));
  const double change = std::max(mean_square(now.scores - before.scores, now),
                                 held_out_error(before) - held_out_error(now));
  // With many classes, each column of targets has a small variance.
  const double variance = mean_square(now.targets.rowwise() - mean, now);
  return change < kSettledShare * scale + (classify ? std::min(1e-3, 3e-3 * variance) : 1e-7);
}

bool surely_worse(const HeldOut& a, const HeldOut& b) {
  return is_surely_less(regression_loss(b.scores, b.targets, a.weights),
                        regression_loss(a.scores, a.targets, a.weights), a.weights);
}

double wrong_labels(const HeldOut& held) {
  const Index classes = std::max<Index>(held.scores.cols(), 2);
  return (decide(held.scores, classes).array() != decide(held.targets, classes).array())
      .cast<double>()
      .matrix()
      .dot(held.weights);
}

// On n rows, a standard error of the difference between two such errors is about 4/n of one.
bool as_good(const HeldOut& a, const HeldOut& best, bool classify) {
  if (classify) {  // whose users get labels and probabilities
    return held_out_error(a) <= 1.15 * held_out_error(best) &&
           wrong_labels(a) <= wrong_labels(best) &&
           !is_surely_less(classification_loss(best.scores, best.targets, a.weights),
                           classification_loss(a.scores, a.targets, a.weights), a.weights);
  }
  if (surely_worse(a, best)) return false;
  const double rows = std::pow(best.weights.sum(), 2) / best.weights.squaredNorm();
  return held_out_error(a) <= (1 + std::min(4 / rows, 0.05)) * held_out_error(best);
}

}  // namespace

double held_out_error(const HeldOut& held) { return mean_square(held.scores - held.targets, held); }

template <class T>
Grown<T> grow(const Chain<T>& widest, const Rows<T>& rows, const RowSampler& sampler,
              const AlphaRule& alpha_for, bool classify, const ReadoutOptions& options,
              const Enough& enough) {
  const std::vector<Index> sizes = doublings(widest.outputs());
  Stage stage("growing", static_cast<double>(widest.outputs()));
  std::optional<ReadoutSolver<T>> solver(std::in_place, widest, rows, sampler, options);
  const auto solve = [&](Index nodes, bool last) {
    return solver->solve(nodes, alpha_for(nodes, solver->least_alpha(nodes)), last);
  };
  std::vector<std::pair<Index, double>> curve;
  std::vector<HeldOut> tried;
  std::size_t best = 0;
  int rises = 0;  // of the error, in a row
  for (Index nodes : sizes) {
    const HeldOut& latest = tried.emplace_back(solve(nodes, nodes == sizes.back()));
    stage.advance(static_cast<double>(nodes - (curve.empty() ? 0 : curve.back().first)));
    curve.emplace_back(nodes, held_out_error(latest));
    if (held_out_error(latest) < held_out_error(tried[best])) best = tried.size() - 1;
    if (enough(nodes, latest)) break;
    if (tried.size() == 1) continue;
    const HeldOut& before = tried[tried.size() - 2];
    rises = held_out_error(latest) > (1 + kSettledShare) * held_out_error(before) ? rises + 1 : 0;
    // With too small an alpha, more nodes do harm.
    if (rises >= kMostRises && surely_worse(latest, tried[best])) break;
    if (settled(before, latest, classify)) break;
  }
  std::size_t least = 0;
  while (least < best && !as_good(tried[least], tried[best], classify)) ++least;
  if (least + 1 < tried.size()) {
    solver.emplace(widest, rows, sampler, options);
    solve(sizes[least], true);
  }
  stage.finish();
  const Index nodes = solver->features().outputs();
  return {solver->features(), solver->take(), alpha_for(nodes, solver->least_alpha(nodes)),
          std::move(curve)};
}

template Grown<float> grow(const Chain<float>&, const Rows<float>&, const RowSampler&,
                           const AlphaRule&, bool, const ReadoutOptions&, const Enough&);
template Grown<double> grow(const Chain<double>&, const Rows<double>&, const RowSampler&,
                            const AlphaRule&, bool, const ReadoutOptions&, const Enough&);

}  // namespace elmcore
