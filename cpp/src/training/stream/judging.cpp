#include "training/stream/judging.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "linalg/product.hpp"
#include "training/rows/copies.hpp"

namespace elmcore {
namespace {

// However fast the readout forgets, judging it takes about 100 rows.
constexpr double kFastestJudging = 0.98;
constexpr double kLeastJudges = 30;
// Platt scaling rests on the shares of the classes, so the sample must stand for nearly all rows.
constexpr double kLeastCoverForPlatt = 0.8;
// More copies than this are an idle stream, whose next row will be one too.
constexpr std::size_t kMostCopies = 10;

// Weighs the rows of each class so that it has its true share, which a sample of a rare one misses.
void match_shares(const RowVector<double>& shares, HeldOut& held) {
  const double total = held.weights.sum();
  for (Index k = 0; k < shares.size(); ++k) {
    const auto member = held.targets.col(k).array() > 0;
    const double found = member.select(held.weights, 0.0).sum() / total;
    if (found < 1e-12 || found > 1 - 1e-12) continue;
    const double rest = shares.size() == 1 ? (1 - shares[k]) / (1 - found) : 1;
    held.weights = member.select(shares[k] / found * held.weights, rest * held.weights);
  }
}

template <class T>
std::optional<Intervals> intervals_behind(const Chain<T>& features, const OnlineNetwork& network,
                                          const Matrix<double>& x, const HeldOut& held) {
  const Matrix<T> solution = network.ridge.solution().cast<T>();
  const Layer<T> last{solution.bottomRows(solution.rows() - 1), solution.row(0)};
  return fit_intervals(features, last, Table::of(x), held, network.units.scale);
}

}  // namespace

StreamJudges::StreamJudges(const StreamSample& sample, double time, double forgetting, Index most)
    : rows(sample.rows(time, most)),
      present(rows.faded(rows.represented, sample.fading())),
      weights(rows.faded(rows.represented, std::max(forgetting, kFastestJudging))) {
  const double least = rows.size() > 0 ? 1e-12 * present.maxCoeff() : 0;
  std::vector<Index> places;
  for (Index i = 0; i < rows.size(); ++i) {
    if (present[i] > least) places.push_back(i);
  }
  keep(places);
}

void StreamJudges::keep(const std::vector<Index>& places) {
  if (static_cast<Index>(places.size()) == rows.size()) return;
  rows = rows.pick(places);
  present = present(places).eval();
  weights = weights(places).eval();
}

void StreamJudges::drop_faded() {
  std::vector<Index> places;
  double spare = 0.005 * weights.sum();
  for (Index i = 0; i < rows.size(); ++i) {
    spare -= weights[i];
    if (spare <= 0) places.push_back(i);
  }
  keep(places);
}

bool StreamJudges::can_fit_platt(const OnlineNetwork& network) const {
  return present.sum() >= kLeastCoverForPlatt * network.total_weight();
}

Index calibrating_judges(const OnlineNetwork& network) {
  constexpr Index kLeast = 300, kOperations = 30'000'000'000;
  const Index nodes = network.ridge.features();
  if (network.kind.classes == 0) return kStreamJudges;
  return std::clamp(kOperations / (nodes * nodes), kLeast, kStreamJudges);
}

HeldOut leave_out(const OnlineNetwork& network, const StreamJudges& judges,
                  const Matrix<double>& x) {
  const OnlineRidge& ridge = network.ridge;
  const Table table = Table::of(x);
  const Matrix<double> solution = ridge.solution();
  const ScaledTargets<double> targets(network.kind.of(Table::of(judges.rows.y)), network.scaling());
  HeldOut held{Matrix<double>(x.rows(), ridge.targets()), read_all(targets, "y"),
               judges.weights / network.weight_divisor, Vector<double>(x.rows())};
  for_row_blocks(HiddenRows(network.features->chain, table), [&](Index row, View<double> block) {
    held.scores.middleRows(row, block.rows()) =
        product<double>(block, solution.bottomRows(ridge.features())).rowwise() + solution.row(0);
    held.leverages.segment(row, block.rows()) =
        ridge.leverages(TableSource<double>(Table::of(block)), network.rounding());
  });
  const Vector<double> own =
      judges.rows.faded(judges.rows.held, ridge.options().forgetting) / network.weight_divisor;
  std::vector<Index> all(x.rows());
  std::iota(all.begin(), all.end(), 0);
  for (const std::vector<Index>& copies : detail::equal_rows(table, all)) {
    const bool together = copies.size() <= kMostCopies;
    double weight = 0;
    RowVector<double> pull = RowVector<double>::Zero(ridge.targets());
    for (Index i : copies) {
      weight += own[i];
      pull += own[i] * (held.targets.row(i) - held.scores.row(i));
    }
    for (Index i : copies) {
      if (!together) {
        weight = own[i];
        pull = weight * (held.targets.row(i) - held.scores.row(i));
      }
      held.leverages[i] /= std::max(1 - weight * held.leverages[i], 1e-9);
      held.scores.row(i) -= held.leverages[i] * pull;
    }
  }
  return held;
}

bool repeats_rows(const OnlineNetwork& network, const StreamJudges& judges) {
  const Matrix<double> x = network.features->encoded(judges.rows.x);
  std::vector<Index> all(x.rows());
  std::iota(all.begin(), all.end(), 0);
  double pairs = 0;  // each counts twice
  for (const std::vector<Index>& copies : detail::equal_rows(Table::of(x), all))
    pairs += static_cast<double>(copies.size() * (copies.size() - 1));
  // A copy of a sampled row has this chance to be sampled too.
  const double chance = judges.rows.held.sum() / judges.rows.represented.sum();
  return pairs >= 10 && pairs > 0.5 * chance * static_cast<double>(x.rows());
}

std::optional<Calibration> calibrate_stream(const OnlineNetwork& network, StreamJudges judges,
                                            double least_cover) {
  const TargetKind& kind = network.kind;
  const double cover = judges.present.sum() / network.total_weight();
  if (!(cover > least_cover) ||
      !((judges.weights / judges.weights.sum()).squaredNorm() * kLeastJudges < 1) ||
      (kind.labels() && (judges.rows.y.rowwise() - judges.rows.y.row(0)).isZero(0)))
    return std::nullopt;
  const bool fits_platt = judges.can_fit_platt(network);
  if (network.ridge.options().forgetting < 1) judges.drop_faded();
  const Matrix<double> x = network.features->encoded(std::move(judges.rows.x));
  HeldOut held = leave_out(network, judges, x);
  if (!held.scores.allFinite()) return std::nullopt;
  // A class that is only declared must not count.
  RowVector<double> shares(kind.scores());
  std::vector<Index> present;
  for (Index k = 0; k < shares.size(); ++k) {
    shares[k] = network.positive_share(k);
    if (kind.classes <= 2 || shares[k] > 1e-9) present.push_back(k);
  }
  if (present.size() < 2 && kind.classes > 2) return std::nullopt;
  const auto all = Eigen::indexing::all;
  held.scores = held.scores(all, present).eval();
  held.targets = held.targets(all, present).eval();
  if (kind.classes > 0 && fits_platt) match_shares(shares(present), held);
  Calibration found =
      calibrate(held, ScaledTargets<double>(kind.of(Table::of(judges.rows.y)), network.scaling()));
  if (!kind.labels()) {
    found.intervals =
        std::visit([&](const auto& chain) { return intervals_behind(chain, network, x, held); },
                   network.features->chain);
  }
  if (!fits_platt) {
    found.platt = network.platt;
  } else if (!found.platt.empty()) {
    const PlattScaling of_present = std::exchange(found.platt, PlattScaling::level(shares.size()));
    found.platt.lines(all, present) = of_present.lines;
  }
  return found;
}

}  // namespace elmcore
