// Dilated kernels that slide along a series, and pools of their responses.
#pragma once

#include "model/steps/step.hpp"

namespace elmcore {

// A series is a row of numbers, channel after channel. docs/format.md describes the arrays.
struct Convolutions {
  static constexpr bool kLayer = true;
  static constexpr Index kMostNumbers = Index{1} << 22;  // in a series

  Index channels, length;
  Matrix<double> kernels;        // dilation, whether it is padded, its terms, its thresholds
  Matrix<double> terms;          // a line, and its weights
  RowVector<double> thresholds;  // an output is the share of the responses above one

  static std::optional<Convolutions> read(Record& record, Index width);
  Record record() const;
  template <class T>
  std::unique_ptr<const Packed<T>> packed() const;
  template <class T>
  void apply(ConstView<T> in, Index first, View<T> out, Rounding) const;

  Index inputs() const { return channels * length; }
  Index outputs() const { return thresholds.size(); }
};

}  // namespace elmcore
