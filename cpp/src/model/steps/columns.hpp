// From the cells of a table to the numbers that a network takes.
#pragma once

#include <cstdint>
#include <vector>

#include "model/steps/step.hpp"

namespace elmcore {

// A cell is a number, a date in days since 1970, the code of a category, or NaN for a gap.
struct ColumnPlan {
  static constexpr bool kLayer = false;

  enum Kind {
    kCopy,
    kEquals,  // 1 if the cell is a, and otherwise 0
    kLookUp,  // values[a + cell] if the cell is one of b codes, and otherwise 0
    kPhase,   // (cell + b) modulo a
    kMean,    // as kLookUp, but an unknown code counts as a gap
    kKinds
  };
  struct Output {
    std::int32_t column;
    Kind kind;
    double a, b, of_gap;
  };

  Index width;
  bool takes_gaps;  // otherwise one is a fault in the input
  std::vector<Output> plan;
  RowVector<double> values;

  static std::optional<ColumnPlan> read(Record& record, Index given_width);
  Record record() const;

  Index inputs() const { return width; }
  Index outputs() const { return static_cast<Index>(plan.size()); }

  void encode(const double* cells, double* out) const noexcept;
  void apply(double* row, Index, bool) const noexcept {
    encode(row, row + width);
    std::copy_n(row + width, outputs(), row);
  }
};

}  // namespace elmcore
