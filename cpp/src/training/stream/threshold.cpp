#include "training/stream/threshold.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "training/rows/copies.hpp"

namespace elmcore {
namespace {

// It is estimated anew after this share of the rows that the model remembers.
constexpr double kStaleShare = 1.0 / 16;
// In the logarithm of the threshold: for a row, and at most for a chunk.
constexpr double kTrackingStep = 0.02, kMostTrackingStep = 0.2;

}  // namespace

void OutlierThreshold::track(const Vector<double>& leverages, Weights weights) {
  double excess = 0;
  for (Index i = 0; i < leverages.size(); ++i) {
    if (weights[i] > 0) excess += (leverages[i] > leverage) - contamination;
  }
  leverage *= std::exp(std::clamp(kTrackingStep * excess, -kMostTrackingStep, kMostTrackingStep));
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

}  // namespace elmcore
