// Local receptive fields on one image.
#pragma once

#include "simd/activations.hpp"

namespace elmcore::simd::ELMCORE_ISA {

struct Field {
  Index lines, run;         // a field is `lines` runs of `run` numbers
  Index line_stride, step;  // in the image: to the next line, and to the next place
  Index out_stride;
};

// Neighbouring fields overlap in the image, so they are read where they lie, and never copied.
template <int Places, int Packets, class T>
void respond_at(const Field& field, const T* image, const T* weights, T* out) {
  using namespace Eigen::internal;
  Packet<T> sums[Places][Packets];
  ELMCORE_UNROLL
  for (int i = 0; i < Places * Packets; ++i) sums[i / Packets][i % Packets] = pset1<Packet<T>>(0);
  for (Index line = 0; line < field.lines; ++line, image += field.line_stride) {
    for (Index k = 0; k < field.run; ++k, weights += Packets * kLanes<T>) {
      Packet<T> panel[Packets];
      ELMCORE_UNROLL
      for (int j = 0; j < Packets; ++j) panel[j] = ploadu<Packet<T>>(weights + j * kLanes<T>);
      ELMCORE_UNROLL
      for (int i = 0; i < Places; ++i) {
        const Packet<T> value = pset1<Packet<T>>(image[i * field.step + k]);
        ELMCORE_UNROLL
        for (int j = 0; j < Packets; ++j) sums[i][j] = pmadd(value, panel[j], sums[i][j]);
      }
    }
  }
  ELMCORE_UNROLL
  for (int i = 0; i < Places; ++i) {
    ELMCORE_UNROLL
    for (int j = 0; j < Packets; ++j)
      pstoreu(out + i * field.out_stride + j * kLanes<T>, sums[i][j]);
  }
}

template <int Packets, class T, int Most = kTileRows>
auto responder(Index places) -> void (*)(const Field&, const T*, const T*, T*) {
  if constexpr (Most > 1) {
    if (places < Most) return responder<Packets, T, Most - 1>(places);
  }
  return respond_at<Most, Packets, T>;
}

// A line is cut into tiles of nearly one size, since a short last one would wait for its own sums.
template <int Packets, class T>
void respond(const PackedFields<T>& fields, const T* line, T* responses) {
  const Index places = fields.across.cols, pixel = fields.channels, padded = fields.padded;
  const Field field{fields.field_height, fields.field_width * pixel, fields.width * pixel,
                    fields.stride * pixel, padded};
  const Index tiles = (places + kTileRows - 1) / kTileRows;
  const Index least = places / tiles, longer = places % tiles;
  for (Index first = 0; first < padded; first += Packets * kLanes<T>) {
    const T* weights = fields.weights + first * field.lines * field.run;
    for (Index tile = 0, place = 0; tile < tiles; ++tile) {
      const Index count = least + (tile < longer);
      responder<Packets, T>(count)(field, line + place * field.step, weights,
                                   responses + place * padded + first);
      place += count;
    }
  }
  activate<T>(fields.activation, fields.bias, {responses, places, padded, padded});
}

// With two parts, a pool holds the positive ones of all filters and then the negative ones.
template <int Parts, class T>
void pool(const PackedFields<T>& fields, Index line, const T* responses, T* sums) {
  using namespace Eigen::internal;
  const Span lines = fields.down_spans[line];
  const Index padded = fields.padded, cols = fields.across.rows;
  const Packet<T> zero = pset1<Packet<T>>(0), least = pset1<Packet<T>>(-fields.threshold);
  for (Index col = 0; col < cols; ++col) {
    const Span places = fields.across_spans[col];
    const T* shares = row_of(fields.across, col);
    for (Index first = 0; first < padded; first += kLanes<T>) {
      Packet<T> parts[2] = {zero, zero};
      for (Index x = places.first; x < places.end; ++x) {
        const Packet<T> value = ploadu<Packet<T>>(responses + x * padded + first);
        const Packet<T> share = pset1<Packet<T>>(shares[x]);
        const Packet<T> kept = Parts == 2 ? pmax(padd(least, value), zero) : value;
        parts[0] = pmadd(share, kept, parts[0]);
        if constexpr (Parts == 2) parts[1] = pmadd(share, pmax(psub(least, value), zero), parts[1]);
      }
      for (Index row = lines.first; row < lines.end; ++row) {
        const Packet<T> share = pset1<Packet<T>>(row_of(fields.down, row)[line]);
        T* to = sums + (row * cols + col) * Parts * padded + first;
        for (int i = 0; i < Parts; ++i, to += padded)
          pstoreu(to, pmadd(share, parts[i], ploadu<Packet<T>>(to)));
      }
    }
  }
}

template <class T>
void pool_filters(const PackedFields<T>& fields, const T* image, T* out, T* scratch) {
  using namespace Eigen::internal;
  const Index padded = fields.padded, places = fields.across.cols;
  const Index pools = fields.down.rows * fields.across.rows * (fields.split ? 2 : 1);
  T* sums = scratch + places * padded;
  span(sums, pools * padded).setZero();
  for (Index line = 0; line < fields.down.cols; ++line) {
    const T* top = image + line * fields.stride * fields.width * fields.channels;
    padded == kLanes<T> ? respond<1>(fields, top, scratch) : respond<2>(fields, top, scratch);
    fields.split ? pool<2>(fields, line, scratch, sums) : pool<1>(fields, line, scratch, sums);
  }
  // By whole packets, since Eigen's scalar root rounds differently from its vector one.
  const bool whole = fields.count == padded;
  for (Index at = 0; at < pools * padded; at += kLanes<T>)
    pstoreu((whole ? out : sums) + at, psqrt(pabs(ploadu<Packet<T>>(sums + at))));
  for (Index i = 0; !whole && i < pools; ++i)
    span(out + i * fields.count, fields.count) = span(sums + i * padded, fields.count);
}

}  // namespace elmcore::simd::ELMCORE_ISA
