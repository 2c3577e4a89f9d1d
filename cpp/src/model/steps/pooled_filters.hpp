// Local receptive fields: filters that slide over an image, and pools of their responses.
#pragma once

#include "model/steps/layer.hpp"

namespace elmcore {

// An image is a row of numbers, ordered by line, column and channel. With R the responses of one
// filter at every place where its field fits, the outputs are √|down R acrossᵀ|. They form an
// image too, with a channel for each filter.
struct PooledFilters {
  Index field_height, field_width, channels;
  Layer<double> filters;  // a column for each, ordered as an image is; neither radial nor mixed
  Matrix<double> down, across;

  // The most numbers in an image, a line of responses or the output. It bounds what a small file
  // can claim.
  static constexpr Index kMostNumbers = Index{1} << 22;

  Index height() const { return down.cols() + field_height - 1; }
  Index width() const { return across.cols() + field_width - 1; }
  Index inputs() const { return height() * width() * channels; }
  Index outputs() const { return down.rows() * across.rows() * filters.weights.cols(); }
  bool within_limits() const;
};

// Those laid out for prediction, with the contracts of PackedLayer.
template <class T>
class PackedFilters {
 public:
  explicit PackedFilters(PooledFilters plain);

  // `scratch` holds scratch_size() numbers.
  void apply(const T* in, Index rows, T* out, T* scratch) const noexcept;

  Index inputs() const { return plain_.inputs(); }
  Index outputs() const { return plain_.outputs(); }
  Index scratch_size() const;
  // Multiply-adds for one image.
  Index work() const { return plain_.down.cols() * plain_.across.cols() * weights_.size(); }
  const PooledFilters& unpacked() const { return plain_; }

 private:
  PooledFilters plain_;
  Index padded_;       // filters, in whole panels
  Matrix<T> weights_;  // a row for each panel
  RowVector<T> bias_;
  Matrix<T> down_, across_;
  std::vector<simd::Span> across_spans_, down_spans_;
};

}  // namespace elmcore
