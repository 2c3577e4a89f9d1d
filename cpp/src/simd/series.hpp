// Dilated kernels on one series, and pools of their responses.
#pragma once

#include <limits>

#include "simd/packets.hpp"

namespace elmcore::simd::ELMCORE_ISA {

// Writes whole pairs of packets, of which the places from `count` on are below any threshold.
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
  for (int k = 0; k < 2 * kLanes<T>; ++k) out[count + k] = -std::numeric_limits<T>::infinity();
}

template <class T, class Term>
T sum_along(Index count, const Term& term) {
  using namespace Eigen::internal;
  Packet<T> even = pset1<Packet<T>>(T(0)), odd = even;
  for (Index t = 0; t < count; t += 2 * kLanes<T>) {
    even = padd(even, term(t));
    odd = padd(odd, term(t + kLanes<T>));
  }
  return predux(padd(even, odd));
}

template <class T>
void pool_series(const PackedSeries<T>& series, const T* lines, T* out, T* responses) {
  using namespace Eigen::internal;
  const Packet<T> zero = pset1<Packet<T>>(T(0)), one = pset1<Packet<T>>(T(1));
  Index term = 0, pool = 0;
  for (const SeriesKernel* kernel = series.kernels; kernel != series.end; ++kernel) {
    convolve(series.terms + term, series.terms + kernel->terms_end, lines, kernel->dilation,
             kernel->places, responses);
    term = kernel->terms_end;
    const T share = 1 / static_cast<T>(kernel->places);
    for (; pool < kernel->pools_end; ++pool) {
      const Packet<T> threshold = pset1<Packet<T>>(series.thresholds[pool]);
      const auto at = [&](Index t) { return ploadu<Packet<T>>(responses + t); };
      const auto above = [&](Index t) { return pand(pcmp_lt(threshold, at(t)), one); };
      const auto excess = [&](Index t) { return pmax(psub(at(t), threshold), zero); };
      const auto place = [&](Index t) {
        return pand(pcmp_lt(threshold, at(t)), ploadu<Packet<T>>(series.ramp + t));
      };
      const Pool kind = series.kinds[pool];
      out[pool] = share * (kind == Pool::kShare    ? sum_along<T>(kernel->places, above)
                           : kind == Pool::kExcess ? sum_along<T>(kernel->places, excess)
                                                   : sum_along<T>(kernel->places, place) * share);
    }
  }
}

}  // namespace elmcore::simd::ELMCORE_ISA
