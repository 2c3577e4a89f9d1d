// Local receptive fields on one image.
#pragma once

#include "simd/activations.hpp"

namespace elmcore::simd::ELMCORE_ISA {

inline constexpr int kPlaces = 6;  // along a line, at once
template <class T>
inline constexpr int kFilterPanel = 2 * kLanes<T>;  // filters at once
template <class T>
using Panel = Eigen::Array<T, kFilterPanel<T>, 1>;

struct Field {
  Index lines, run;          // a field is `lines` runs of `run` numbers
  Index line_stride, pixel;  // in the image
  Index out_stride;
};

// Neighbouring fields overlap in the image, so they are read where they lie, and never copied.
template <int Places, class T>
void respond_at(const Field& field, const T* image, const T* weights, T* out) {
  using namespace Eigen::internal;
  Packet<T> low[Places], high[Places];
  ELMCORE_UNROLL
  for (int i = 0; i < Places; ++i) low[i] = high[i] = pset1<Packet<T>>(T(0));
  for (Index line = 0; line < field.lines; ++line, image += field.line_stride) {
    for (Index k = 0; k < field.run; ++k, weights += kFilterPanel<T>) {
      const Packet<T> first = ploadu<Packet<T>>(weights),
                      second = ploadu<Packet<T>>(weights + kLanes<T>);
      ELMCORE_UNROLL
      for (int i = 0; i < Places; ++i) {
        const Packet<T> value = pset1<Packet<T>>(image[i * field.pixel + k]);
        low[i] = pmadd(value, first, low[i]);
        high[i] = pmadd(value, second, high[i]);
      }
    }
  }
  ELMCORE_UNROLL
  for (int i = 0; i < Places; ++i) {
    pstoreu(out + i * field.out_stride, low[i]);
    pstoreu(out + i * field.out_stride + kLanes<T>, high[i]);
  }
}

template <class T>
void respond(const PackedFields<T>& fields, const T* line, T* responses) {
  const Index places = fields.across.cols, pixel = fields.channels, padded = fields.padded;
  const Field field{fields.field_height, fields.field_width * pixel, fields.width * pixel, pixel,
                    padded};
  const Index step = places >= kPlaces ? kPlaces : 1;
  const auto kernel = places >= kPlaces ? respond_at<kPlaces, T> : respond_at<1, T>;
  for (Index first = 0; first < padded; first += kFilterPanel<T>) {
    for (Index next = 0; next < places; next += step) {
      const Index place = std::min(next, places - step);  // the last tile overlaps its neighbour
      kernel(field, line + place * pixel, fields.weights + first * field.lines * field.run,
             responses + place * padded + first);
    }
  }
  activate<T>(fields.activation, fields.bias, {responses, places, padded, padded});
}

template <class T>
void pool(const PackedFields<T>& fields, Index line, const T* responses, T* sums) {
  const Span lines = fields.down_spans[line];
  const Index padded = fields.padded;
  for (Index col = 0; col < fields.across.rows; ++col) {
    const Span places = fields.across_spans[col];
    for (Index first = 0; first < padded; first += kFilterPanel<T>) {
      Panel<T> sum = Panel<T>::Zero();
      for (Index x = places.first; x < places.end; ++x)
        sum += row_of(fields.across, col)[x] * Panel<T>::Map(responses + x * padded + first);
      for (Index row = lines.first; row < lines.end; ++row) {
        Panel<T>::Map(sums + (row * fields.across.rows + col) * padded + first) +=
            row_of(fields.down, row)[line] * sum;
      }
    }
  }
}

template <class T>
void pool_filters(const PackedFields<T>& fields, const T* image, T* out, T* scratch) {
  const Index pools = fields.down.rows * fields.across.rows, padded = fields.padded;
  T* sums = scratch + fields.across.cols * padded;
  span(sums, pools * padded).setZero();
  for (Index line = 0; line < fields.down.cols; ++line) {
    respond(fields, image + line * fields.width * fields.channels, scratch);
    pool(fields, line, scratch, sums);
  }
  // By whole panels, since Eigen's scalar root rounds differently from its vector one.
  for (T* at = sums; at < sums + pools * padded; at += kFilterPanel<T>)
    Panel<T>::Map(at) = Panel<T>::Map(at).abs().sqrt();
  for (Index i = 0; i < pools; ++i)
    span(out + i * fields.count, fields.count) = span(sums + i * padded, fields.count);
}

}  // namespace elmcore::simd::ELMCORE_ISA
