// Dilated kernels on one series, and pools of their responses.
#pragma once

#include <limits>

#include "simd/packets.hpp"

namespace elmcore::simd::ELMCORE_ISA {

// Writes whole packets, of which the places from `count` on are below any threshold.
template <class T>
void convolve(const SeriesTerm<T>* first, const SeriesTerm<T>* end, const T* lines, Index dilation,
              Index count, T* out) {
  using namespace Eigen::internal;
  for (const SeriesTerm<T>* term = first; term != end; ++term) {
    Packet<T> weights[kTaps];
    ELMCORE_UNROLL
    for (int k = 0; k < kTaps; ++k) weights[k] = pset1<Packet<T>>(term->weights[k]);
    for (Index t = 0; t < count; t += kLanes<T>) {
      const T* in = lines + term->start + t;
      Packet<T> sum = term == first ? pset1<Packet<T>>(T(0)) : ploadu<Packet<T>>(out + t);
      ELMCORE_UNROLL
      for (int k = 0; k < kTaps; ++k)
        sum = pmadd(weights[k], ploadu<Packet<T>>(in + k * dilation), sum);
      pstoreu(out + t, sum);
    }
  }
  for (int k = 0; k < kLanes<T>; ++k) out[count + k] = -std::numeric_limits<T>::infinity();
}

// The share of the responses above each of Count thresholds.
template <int Count, class T>
void shares_above(const T* responses, Index places, const T* thresholds, T* out) {
  using namespace Eigen::internal;
  const Packet<T> one = pset1<Packet<T>>(T(1));
  Packet<T> levels[Count], sums[Count];
  ELMCORE_UNROLL
  for (int k = 0; k < Count; ++k) {
    levels[k] = pset1<Packet<T>>(thresholds[k]);
    sums[k] = pzero(one);
  }
  for (Index t = 0; t < places; t += kLanes<T>) {
    const Packet<T> response = ploadu<Packet<T>>(responses + t);
    ELMCORE_UNROLL
    for (int k = 0; k < Count; ++k)
      sums[k] = padd(sums[k], pand(pcmp_lt(levels[k], response), one));
  }
  ELMCORE_UNROLL
  for (int k = 0; k < Count; ++k) out[k] = predux(sums[k]) / static_cast<T>(places);
}

template <class T>
void pool_series(const PackedSeries<T>& series, const T* lines, T* out, T* responses) {
  constexpr int kTogether = 6;
  Index term = 0, pool = 0;
  for (const SeriesKernel* kernel = series.kernels; kernel != series.end; ++kernel) {
    convolve(series.terms + term, series.terms + kernel->terms_end, lines, kernel->dilation,
             kernel->places, responses);
    term = kernel->terms_end;
    for (; pool + kTogether <= kernel->pools_end; pool += kTogether)
      shares_above<kTogether>(responses, kernel->places, series.thresholds + pool, out + pool);
    for (; pool < kernel->pools_end; ++pool)
      shares_above<1>(responses, kernel->places, series.thresholds + pool, out + pool);
  }
}

}  // namespace elmcore::simd::ELMCORE_ISA
