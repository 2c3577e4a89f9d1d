#pragma once

#include "model/steps/step.hpp"

namespace elmcore {

// (x − offset) * scale + shift in each column.
struct Affine {
  static constexpr bool kLayer = false;

  RowVector<double> offset, scale, shift;

  static std::optional<Affine> read(Record& record, Index width) {
    if (record.kind != "affine") return std::nullopt;
    const Matrix<double> rows = record.take("affine", 3, width);
    return Affine{rows.row(0), rows.row(1), rows.row(2)};
  }

  Record record() const {
    Matrix<double> rows(3, inputs());
    rows << offset, scale, shift;
    return Record{"affine"}.add("affine", rows);
  }

  Index inputs() const { return offset.size(); }
  Index outputs() const { return inputs(); }

  void apply(double* row, Index width, bool) const noexcept {
    kernels<double>().affine({row, 1, width, 0}, offset.data(), scale.data(), shift.data(), row, 0);
  }
};

}  // namespace elmcore
