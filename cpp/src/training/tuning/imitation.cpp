#include <algorithm>
#include <utility>

#include "model/decision.hpp"
#include "training/tuning/sizing.hpp"

namespace elmcore {
namespace {

// A row's scores matter as much as its class is in doubt.
Vector<double> doubts_of(const Matrix<double>& scores, double sharpness) {
  constexpr double kLeastDoubt = 0.02;
  const Matrix<double> shares = weigh(scores, std::max<Index>(scores.cols(), 2), sharpness);
  return 1 + kLeastDoubt - shares.rowwise().squaredNorm().array();
}

}  // namespace

template <class T>
Readout<T> imitate(const Chain<T>& teacher, const HeldOut& held, bool classify, const Rows<T>& rows,
                   const RowSampler& sampler, PruningLimit limit, const ReadoutOptions& options,
                   Chain<T>& features) {
  constexpr double kAlphaForEachRow = 0.3;
  // A squared error of this size in each score would double the log loss, at a sharpness of 1.
  constexpr double kErrorOfLogOdds = 1.5;
  const Matrix<double> scores = forward<double>(teacher, rows.x);
  Vector<double> weights = rows.weights.copy(rows.x.rows);
  limit.other_error = regression_loss(held.scores, held.targets, held.weights).value;
  if (classify) {
    const double sharpness = most_likely_sharpness(held.scores, held.targets, held.weights);
    weights.array() *= doubts_of(scores, sharpness).array();
    weights /= weights.mean();
    limit.other_error =
        kErrorOfLogOdds * static_cast<double>(scores.cols()) / (sharpness * sharpness);
  }
  const ScaledTargets<T> targets({engine_for(rows.x)->place_targets(scores)},
                                 Scaling::none(scores.cols()));
  const Rows<T> lesson{rows.x, targets, {weights.data()}};
  const double alpha = kAlphaForEachRow * weights.sum() / static_cast<double>(sampler.population());
  features = prune(features, lesson, sampler, alpha, limit).features;
  Readout<T> readout = fit_readout(features, lesson, sampler, alpha, options);
  // The model errs as its teacher does, and by what it misses of that one's scores.
  HeldOut own = std::exchange(readout.held_out, held);
  const Index count = std::min(own.scores.rows(), held.scores.rows());
  readout.held_out = {held.scores.topRows(count) + (own.scores - own.targets).topRows(count),
                      held.targets.topRows(count), held.weights.head(count),
                      own.leverages.head(count)};
  return readout;
}

#define ELMCORE_INSTANTIATE(T)                                                       \
  template Readout<T> imitate(const Chain<T>&, const HeldOut&, bool, const Rows<T>&, \
                              const RowSampler&, PruningLimit, const ReadoutOptions&, Chain<T>&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
