// The passes of one FISTA iteration over one problem.
#pragma once

#include "simd/packets.hpp"

namespace elmcore::simd::ELMCORE_ISA {

template <class T>
FistaMeasures measure_fista(const FistaRow<T>& row) {
  const auto of = [&](const T* values) { return span(values, row.size); };
  const auto z = of(row.z), thresholds = of(row.thresholds);
  const auto pull = of(row.linear) - of(row.image), move = z - of(row.old_z);
  // The subdifferential of the penalty is the interval [low, high].
  const auto low = (z > T(0)).select(thresholds, -thresholds);
  const auto high = (z < T(0)).select(-thresholds, thresholds);
  return {(pull - high).max(low - pull).maxCoeff(), z.square().sum(), z.abs().maxCoeff(),
          move.square().sum(), (move * (of(row.image) - of(row.old_image))).sum()};
}

template <class T>
bool step_fista(const FistaRow<T>& row, T momentum, T rate) {
  const auto z = span(row.z, row.size), image = span(row.image, row.size);
  auto next = span(row.old_z, row.size);
  auto ahead = span(row.old_image, row.size);  // serves as scratch once it has been read
  const auto cut = rate * span(row.thresholds, row.size);
  ahead = rate * (span(row.linear, row.size) - image - momentum * (image - ahead));
  next = z + momentum * (z - next);
  ahead += next;
  ahead -= ahead.min(cut).max(-cut);
  const bool overshot = ((next - ahead) * (ahead - z)).sum() > 0;
  next = ahead;
  return overshot;
}

}  // namespace elmcore::simd::ELMCORE_ISA
