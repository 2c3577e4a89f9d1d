// Judging a stream's readout by a sample of its rows.
#include "training/readout/stream_calibration.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "training/rows/copies.hpp"

namespace elmcore {
namespace {

// However fast the readout forgets, judging it takes about 100 rows.
constexpr double kFastestJudging = 0.98;
constexpr double kLeastJudges = 30;
// The share of the readout's weight that the sample must stand for. After a fit it starts at none.
// A tilt rests on the shares of the classes, and needs nearly all.
constexpr double kLeastCover = 0.2, kLeastCoverToTilt = 0.8;
// More copies than this are an idle stream, whose next row will be one too.
constexpr std::size_t kMostCopies = 10;

// Of ±1 in a column of the readout. The intercept's row of the factor holds their means.
double plus_share(const OnlineRidge& ridge, const Targets& kind, const Scaling& scaling,
                  Index k) noexcept {
  double mean = ridge.factor().row(0)[ridge.features() + k];
  if (kind.signs) mean = (scaling.scale[k] > 0 ? mean / scaling.scale[k] : 0) + scaling.offset[k];
  return (1 + mean) / 2;
}

// The oldest rows, which together have next to no say.
void drop_faded(Recalled& rows) {
  Index first = 0;
  for (double spare = 0.005 * rows.say.sum(); (spare -= rows.say[first]) > 0;) ++first;
  const Index count = rows.say.size() - first;
  for (Matrix<double>* part : {&rows.x, &rows.y}) *part = part->bottomRows(count).eval();
  for (Vector<double>* part : {&rows.stand_for, &rows.say, &rows.held, &rows.replay})
    *part = part->tail(count).eval();
}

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

}  // namespace

Recalled OnlineReadout::recall(Index columns) const {
  const Matrix<double> all = sample.entries();
  const double now = ridge.rows() - 1, forgetting = ridge.options().forgetting;
  const Vector<double> stand_for = sample.stands_for(all, now);
  std::vector<Index> kept;
  for (Index i = 0; i < all.rows(); ++i) {
    if (stand_for[i] > 1e-12 * stand_for.maxCoeff()) kept.push_back(i);
  }
  if (kept.empty()) return {};
  if (columns < 1 || all.cols() <= StreamSample::kFields + columns)
    throw std::invalid_argument("the online state does not fit the model");
  const Matrix<double> entries = all(kept, Eigen::indexing::all);
  const Eigen::ArrayXd ages = now - entries.col(StreamSample::kTime).array();
  const Eigen::ArrayXd own = entries.col(StreamSample::kWeight), shares = stand_for(kept);
  const auto faded = [&](double factor) { return (std::log(factor) * ages).exp().eval(); };
  const Eigen::ArrayXd ranks =
      Eigen::ArrayXd::LinSpaced(ages.size(), static_cast<double>(ages.size() - 1), 0);
  const double thinning = (own * faded(sample.fading())).sum() / shares.sum();
  const Eigen::ArrayXd undone =
      std::log(forgetting) * (ages - ranks) - std::log(sample.fading()) * ages;
  return {entries.rightCols(entries.cols() - StreamSample::kFields - columns),
          entries.middleCols(StreamSample::kFields, columns),
          shares,
          shares * faded(std::max(forgetting, kFastestJudging) / sample.fading()),
          own * faded(forgetting),
          thinning * shares * undone.max(-200).exp()};
}

template <class T>
HeldOut OnlineReadout::leave_out(const Chain<T>& features, const Units& units, const Recalled& rows,
                                 Targets kind) const {
  kind.values = Table::of(rows.y);
  const Table x = Table::of(rows.x);
  const Matrix<double> solution = ridge.solution();
  HeldOut held{Matrix<double>(x.rows, ridge.targets()),
               read_all(ScaledTargets<double>(kind, target_scaling(units)), "y"), rows.say,
               Vector<double>(x.rows)};
  if (x.cols != features.inputs() || features.outputs() != ridge.features() ||
      held.targets.cols() != ridge.targets())
    throw std::invalid_argument("the online state does not fit the model");
  for_row_blocks(in_double(ChainSource<T>(features, x)), [&](Index row, View<double> block) {
    held.scores.middleRows(row, block.rows()) =
        product<double>(block, solution.bottomRows(ridge.features())).rowwise() + solution.row(0);
    held.leverages.segment(row, block.rows()) =
        ridge.leverages(TableSource<double>(Table::of(block)));
  });
  std::vector<Index> all(x.rows);
  std::iota(all.begin(), all.end(), 0);
  for (const std::vector<Index>& copies : detail::equal_rows(x, all)) {
    const bool together = copies.size() <= kMostCopies;
    double weight = 0;
    RowVector<double> pull = RowVector<double>::Zero(ridge.targets());
    for (Index i : copies) {
      weight += rows.held[i];
      pull += rows.held[i] * (held.targets.row(i) - held.scores.row(i));
    }
    for (Index i : copies) {
      if (!together) {
        weight = rows.held[i];
        pull = weight * (held.targets.row(i) - held.scores.row(i));
      }
      held.leverages[i] /= std::max(1 - weight * held.leverages[i], 1e-9);
      held.scores.row(i) -= held.leverages[i] * pull;
    }
  }
  return held;
}

template <class T>
std::optional<Calibration> detail::calibrate_stream(const OnlineReadout& readout,
                                                    const Chain<T>& features, const Units& units,
                                                    const Targets& kind) {
  Recalled rows = readout.recall(kind.values.cols);
  const double cover = rows.stand_for.sum() / readout.ridge.factor().pivots()[0];
  if (!(cover >= kLeastCover)) return std::nullopt;
  const Vector<double> shares = rows.say / rows.say.sum();
  const bool labels = kind.classes > 0 || kind.signs;
  if (!(shares.squaredNorm() * kLeastJudges < 1) ||
      (labels && (rows.y.rowwise() - rows.y.row(0)).isZero(0)))
    return std::nullopt;
  if (readout.ridge.options().forgetting < 1) drop_faded(rows);
  HeldOut held = readout.leave_out(features, units, rows, kind);
  if (!held.scores.allFinite()) return std::nullopt;
  // A class that is only declared must not count.
  const Scaling scaling = target_scaling(units);
  RowVector<double> plus(readout.ridge.targets());
  std::vector<Index> present;
  for (Index k = 0; k < plus.size(); ++k) {
    plus[k] = plus_share(readout.ridge, kind, scaling, k);
    if (kind.classes <= 2 || plus[k] > 1e-9) present.push_back(k);
  }
  if (present.size() < 2 && kind.classes > 2) return std::nullopt;
  const auto all = Eigen::indexing::all;
  held.scores = held.scores(all, present).eval();
  held.targets = held.targets(all, present).eval();
  if (kind.classes > 0 && cover >= kLeastCoverToTilt) match_shares(plus(present), held);
  Calibration found = calibrate(held, ScaledTargets<double>(kind, scaling));
  if (!labels) {
    const Matrix<double> solution = readout.ridge.solution();
    const Layer<T> last{solution.bottomRows(readout.ridge.features()).cast<T>(),
                        solution.row(0).cast<T>()};
    found.intervals = fit_intervals(features, last, Table::of(rows.x), held, units.scale);
  }
  if (cover < kLeastCoverToTilt) {
    found.tilt = readout.tilt;
  } else if (!found.tilt.empty()) {
    const Tilt of_present = std::exchange(found.tilt, Tilt::level(plus.size()));
    found.tilt.lines(all, present) = of_present.lines;
  }
  return found;
}

bool detail::keeps_line(const OnlineReadout& readout, const Targets& kind, const Scaling& scaling,
                        Index score) noexcept {
  if (readout.tilt.empty()) return false;
  const double plus = plus_share(readout.ridge, kind, scaling, score);
  return !(std::min(plus, 1 - plus) > 2 * readout.tilt.lines(Tilt::kShare, score));
}

Tilt detail::present_tilt(const OnlineReadout& readout, const Targets& kind,
                          const Scaling& scaling) {
  Tilt tilt = readout.tilt;
  for (Index k = 0; k < tilt.lines.cols(); ++k) {
    if (!keeps_line(readout, kind, scaling, k)) tilt.lines.col(k) << 1, 0, 0;
  }
  return tilt;
}

#define ELMCORE_INSTANTIATE(T)                                                              \
  template HeldOut OnlineReadout::leave_out(const Chain<T>&, const Units&, const Recalled&, \
                                            Targets) const;                                 \
  template std::optional<Calibration> detail::calibrate_stream(                             \
      const OnlineReadout&, const Chain<T>&, const Units&, const Targets&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
