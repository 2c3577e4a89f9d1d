// Local receptive fields: filters that slide over an image, and pools of their responses.
#pragma once

#include "model/steps/dense.hpp"

namespace elmcore {

// The image that the fields see is cut from the given one, whose border is repeated without end.
struct FieldFrame {
  Index height, width;  // of the given image
  Index top, left;      // the margins that are added
  Index stride;         // between fields
};

// An image is a row of numbers, ordered by line, column and channel. With R the responses of one
// filter at every place where its field fits, the outputs are √|down R acrossᵀ|. They form an
// image too, with a channel for each filter.
struct PooledFilters {
  static constexpr bool kLayer = true;

  Index field_height, field_width, channels;
  Layer<double> filters;  // a column for each, ordered as an image is; neither radial nor mixed
  Matrix<double> down, across;
  std::optional<FieldFrame> frame = {};
  // The filters are linear, and what their responses have above the threshold, and then below its
  // negative, is pooled apart.
  bool split = false;
  double threshold = 0;

  // The most numbers in an image, a line of responses or the output. It bounds what a small file
  // can claim.
  static constexpr Index kMostNumbers = Index{1} << 22;

  static std::optional<PooledFilters> read(Record& record, Index given_width);
  Record record() const;
  template <class T>
  std::unique_ptr<const Packed<T>> packed() const;
  template <class T>
  void apply(ConstView<T> in, Index first, View<T> out, Rounding) const;

  Index stride() const { return frame ? frame->stride : 1; }
  // Of the image that the fields see.
  Index height() const { return (down.cols() - 1) * stride() + field_height; }
  Index width() const { return (across.cols() - 1) * stride() + field_width; }
  Index inputs() const {
    return (frame ? frame->height * frame->width : height() * width()) * channels;
  }
  Index pools() const { return down.rows() * across.rows() * (split ? 2 : 1); }
  Index outputs() const { return pools() * filters.weights.cols(); }
  bool within_limits() const;
};

}  // namespace elmcore
