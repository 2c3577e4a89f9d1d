// Local receptive fields: filters that slide over an image, and pools of their responses.
#pragma once

#include "model/steps/dense.hpp"

namespace elmcore {

// An image is a row of numbers, ordered by line, column and channel. With R the responses of one
// filter at every place where its field fits, the outputs are √|down R acrossᵀ|. They form an
// image too, with a channel for each filter.
struct PooledFilters {
  static constexpr bool kLayer = true;

  Index field_height, field_width, channels;
  Layer<double> filters;  // a column for each, ordered as an image is; neither radial nor mixed
  Matrix<double> down, across;

  // The most numbers in an image, a line of responses or the output. It bounds what a small file
  // can claim.
  static constexpr Index kMostNumbers = Index{1} << 22;

  static std::optional<PooledFilters> read(Record& record, Index given_width);
  Record record() const;
  template <class T>
  std::unique_ptr<const Packed<T>> packed() const;
  template <class T>
  void apply(ConstView<T> in, Index first, View<T> out, Rounding) const;

  Index height() const { return down.cols() + field_height - 1; }
  Index width() const { return across.cols() + field_width - 1; }
  Index inputs() const { return height() * width() * channels; }
  Index outputs() const { return down.rows() * across.rows() * filters.weights.cols(); }
  bool within_limits() const;
};

}  // namespace elmcore
