#include "training/stream/threshold.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/allocate.hpp"
#include "training/rows/copies.hpp"

namespace elmcore {
namespace {

// It is estimated anew after this share of the rows that the model remembers.
constexpr double kStaleShare = 1.0 / 16;
// In the logarithm of the threshold: for a row, and at most for a chunk.
constexpr double kTrackingStep = 0.02, kMostTrackingStep = 0.2;

}  // namespace

void OutlierThreshold::track(const double* leverages, Index rows, Weights weights) noexcept {
  double excess = 0;
  for (Index i = 0; i < rows; ++i) {
    if (weights[i] > 0) excess += (leverages[i] > leverage) - contamination;
  }
  leverage *= std::exp(std::clamp(kTrackingStep * excess, -kMostTrackingStep, kMostTrackingStep));
}

void OutlierThreshold::note(Index rows, double of_positive_weight) noexcept {
  fresh_for -= static_cast<double>(rows);
  unsampled_for = std::max(unsampled_for - of_positive_weight, 0.0);
}

void OutlierThreshold::estimate(const OnlineNetwork& network, const StreamJudges& judges) {
  const Vector<double> shares = judges.weights / judges.weights.sum();
  if (shares.size() == 0 || !shares.allFinite()) return;
  const Matrix<double> x = network.features->encoded(judges.rows.x);
  const Vector<double> leverages =
      novelty ? leave_out(network, judges, x).leverages
              : network.ridge.leverages(HiddenRows(network.features->chain, Table::of(x)));
  std::vector<Index> all(x.rows());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::pair<double, double>> distinct;
  double new_share = 0;  // a new row counts as one more, which may lie above all of these
  for (const std::vector<Index>& copies : detail::equal_rows(Table::of(x), all)) {
    const double share = distinct.emplace_back(leverages[copies[0]], shares(copies).sum()).second;
    new_share += novelty ? share * share : 0;
  }
  std::sort(distinct.begin(), distinct.end());
  auto at = distinct.begin();
  for (double left = (1 - contamination) * (1 + new_share) - 1e-9;
       (left -= at->second) > 0 && at + 1 != distinct.end();)
    ++at;
  leverage = 1.00001 * at->first;  // a tie, but for rounding, is normal
  fresh_for = kStaleShare / shares.squaredNorm();
}

Table no_targets(Index rows) noexcept {
  static constexpr double kZero = 0;
  return {reinterpret_cast<const std::byte*>(&kZero), Element::kFloat64, rows, 1, 0, 0};
}

// With UᵀDU for the equations, the leverage of h is ‖[1 h] U⁻¹ / √D‖².
Model scoring_model(Model of_network, const RunningFactor& factor, double threshold) {
  const Index size = factor.size();
  Matrix<double> inverse = allocate<double>(size, size, "the detector's model");
  inverse.setIdentity();
  factor.inverse_forms<double>(inverse);        // which leaves U⁻¹
  const auto pivots = factor.pivots().array();  // that of the intercept is 0 without rows
  inverse *= (pivots > 0).select(pivots.rsqrt(), 0).matrix().asDiagonal();
  Chain<double> chain = of_network.chain.without_last_layer();
  chain.add({inverse.bottomRows(size - 1), inverse.row(0), Activation::kSquare});
  chain.add({Matrix<double>::Constant(size, 1, -1), RowVector<double>::Constant(1, threshold)});
  return {std::move(chain), {of_network.settings.single, 2}};
}

Model network_model(Model scoring) {
  if (scoring.chain.depth() < 3) refuse_damaged("its online state does not fit its steps");
  Chain<double> chain = scoring.chain.without_last_layer().without_last_layer();
  chain.add({Matrix<double>::Zero(chain.outputs(), 1), RowVector<double>::Zero(1)});
  chain.add_units({RowVector<double>::Ones(1), RowVector<double>::Zero(1)});
  return {std::move(chain), {scoring.settings.single}};
}

}  // namespace elmcore
