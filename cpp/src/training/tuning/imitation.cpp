#include <algorithm>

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

// The pupil's targets are the teacher's scores, which have learned each row's own noise. The closer
// the imitation, the more of that optimism has passed on, and must be taken out.
HeldOut held_out_of_pupil(const HeldOut& pupil, const HeldOut& teacher) {
  const Index count = std::min(pupil.scores.rows(), teacher.scores.rows());
  HeldOut held{pupil.scores.topRows(count), teacher.targets.topRows(count),
               teacher.weights.head(count), pupil.leverages.head(count)};
  const Matrix<double> taught = pupil.targets.topRows(count),
                       honest = teacher.scores.topRows(count);
  const double optimism = regression_loss(honest, taught, held.weights).value,
               missed = regression_loss(held.scores, taught, held.weights).value;
  held.scores += optimism / (optimism + missed + 1e-300) * (honest - taught);
  return held;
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
  readout.held_out = held_out_of_pupil(readout.held_out, held);
  return readout;
}

#define ELMCORE_INSTANTIATE(T)                                                       \
  template Readout<T> imitate(const Chain<T>&, const HeldOut&, bool, const Rows<T>&, \
                              const RowSampler&, PruningLimit, const ReadoutOptions&, Chain<T>&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
