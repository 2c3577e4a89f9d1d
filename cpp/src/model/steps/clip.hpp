#pragma once

#include <limits>
#include <tuple>

#include "model/steps/step.hpp"

namespace elmcore {

// Keeps each output within the range of its targets, plus `reach` times that range on either side.
// The weights of a readout cancel on rows like those of the fit, and may not on a far one.
struct Envelope {
  RowVector<double> low, high, reach;  // all empty if there is none

  bool empty() const { return low.size() == 0; }
  std::pair<double, double> bounds(Index j) const noexcept {
    constexpr double kMost = std::numeric_limits<double>::max();
    const double margin = reach[j] * std::min(high[j] - low[j], kMost);
    return {std::max(low[j] - margin, -kMost), std::min(high[j] + margin, kMost)};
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
    return clip;
  }

  Record record() const {
    Record found = Record{"clip"}.add("bounds", bounds);
    if (envelope.empty()) return found;
    Matrix<double> rows(3, bounds.rows());
    rows << envelope.low, envelope.high, envelope.reach;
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
