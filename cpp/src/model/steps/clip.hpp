#pragma once

#include <limits>
#include <tuple>

#include "model/steps/step.hpp"

namespace elmcore {

// Keeps each output within the range of its targets, plus `reach` times that range on either side.
// The weights of a readout cancel on rows like those of the fit, and may not on a far one.
struct Envelope {
  static constexpr double kMost = std::numeric_limits<double>::max();

  RowVector<double> low, high, reach;  // all empty if there is none
  // Unless empty, two rows: the least and the most that a target can be, as a count is never
  // negative. Each holds until a stream passes it.
  Matrix<double> given_limits = {};

  bool empty() const { return low.size() == 0; }

  std::pair<double, double> limits(Index j) const noexcept {
    if (given_limits.size() == 0) return {-kMost, kMost};
    return {low[j] < given_limits(0, j) ? -kMost : given_limits(0, j),
            high[j] > given_limits(1, j) ? kMost : given_limits(1, j)};
  }

  std::pair<double, double> bounds(Index j) const noexcept {
    const double margin = reach[j] * std::min(high[j] - low[j], kMost);
    const auto [least, most] = limits(j);
    return {std::max(low[j] - margin, least), std::min(high[j] + margin, most)};
  }
};

struct Clip {
  static constexpr bool kLayer = false;

  Matrix<double> bounds;   // the least and the most: in one row for all columns, or in one for each
  Envelope envelope = {};  // that gave them, so that a stream can widen it

  static Clip around(Envelope envelope) {
    Matrix<double> both(envelope.low.size(), 2);
    for (Index j = 0; j < both.rows(); ++j) std::tie(both(j, 0), both(j, 1)) = envelope.bounds(j);
    return {std::move(both), std::move(envelope)};
  }

  static std::optional<Clip> read(Record& record, Index width) {
    if (record.kind != "clip") return std::nullopt;
    Clip clip{record.take("bounds", kAnyWidth, 2)};
    if (clip.bounds.rows() != 1 && clip.bounds.rows() != width)
      refuse_damaged("its bounds have the wrong shape");
    if (!record.has("envelope")) return clip;
    const Matrix<double> rows = record.take("envelope", 3, clip.bounds.rows());
    clip.envelope = {rows.row(0), rows.row(1), rows.row(2)};
    if (record.has("limits")) clip.envelope.given_limits = record.take("limits", 2, rows.cols());
    return clip;
  }

  Record record() const {
    Record found = Record{"clip"}.add("bounds", bounds);
    if (envelope.empty()) return found;
    Matrix<double> rows(3, bounds.rows());
    rows << envelope.low, envelope.high, envelope.reach;
    if (envelope.given_limits.size() > 0) found.add("limits", envelope.given_limits);
    return found.add("envelope", rows);
  }

  Index inputs() const { return kAnyWidth; }
  Index outputs() const { return kAnyWidth; }

  void apply(double* row, Index width, bool) const noexcept {
    const double* pair = bounds.data();
    const Index step = bounds.rows() == 1 ? 0 : 2;
    for (Index j = 0; j < width; ++j, pair += step)
      row[j] = std::min(std::max(row[j], pair[0]), pair[1]);  // NaN stays
  }
};

}  // namespace elmcore
