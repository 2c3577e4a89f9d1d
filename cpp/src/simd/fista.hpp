// The passes of one FISTA iteration over one problem. A penalty enters in two places: how far a
// pull lies from its subdifferential, and its proximal step.
#pragma once

#include "simd/packets.hpp"

namespace elmcore::simd::ELMCORE_ISA {

template <class T>
T violation_of_groups(const FistaRow<T>& row) {
  T worst = 0;
  for (Index first = 0, group = 0; first < row.size; first = row.group_ends[group++]) {
    const auto of = [&](const T* all) { return span(all + first, row.group_ends[group] - first); };
    const auto z = of(row.z);
    const T length = std::sqrt(z.square().sum()), threshold = row.thresholds[first];
    const auto left = of(row.linear) - of(row.image) - z * (length > 0 ? threshold / length : 0);
    const T squares =
        row.positive ? (z > T(0)).select(left, left.max(T(0))).square().sum() : left.square().sum();
    worst = std::max(worst, std::sqrt(squares) - (length > 0 ? 0 : threshold));
  }
  return worst;
}

template <class T>
T violation_of(const FistaRow<T>& row) {
  if (row.group_ends) return violation_of_groups(row);
  const auto of = [&](const T* values) { return span(values, row.size); };
  const auto z = of(row.z), thresholds = of(row.thresholds);
  const auto pull = of(row.linear) - of(row.image);
  if (row.positive)
    return (z > T(0)).select((pull - thresholds).abs(), pull - thresholds).maxCoeff();
  // The subdifferential of the penalty is the interval [low, high].
  const auto low = (z > T(0)).select(thresholds, -thresholds);
  const auto high = (z < T(0)).select(-thresholds, thresholds);
  return (pull - high).max(low - pull).maxCoeff();
}

template <class T>
void shrink(const FistaRow<T>& row, T rate, T* values) {
  auto all = span(values, row.size);
  if (row.positive) all = all.max(T(0));
  if (!row.group_ends) {
    const auto cut = rate * span(row.thresholds, row.size);
    all -= all.min(cut).max(-cut);
    return;
  }
  for (Index first = 0, group = 0; first < row.size; first = row.group_ends[group++]) {
    auto own = span(values + first, row.group_ends[group] - first);
    const T length = std::sqrt(own.square().sum()), cut = rate * row.thresholds[first];
    own *= length > cut ? 1 - cut / length : 0;
  }
}

template <class T>
FistaMeasures measure_fista(const FistaRow<T>& row) {
  const auto of = [&](const T* values) { return span(values, row.size); };
  const auto z = of(row.z);
  const auto move = z - of(row.old_z);
  return {violation_of(row), z.square().sum(), z.abs().maxCoeff(), move.square().sum(),
          (move * (of(row.image) - of(row.old_image))).sum()};
}

template <class T>
bool step_fista(const FistaRow<T>& row, T momentum, T rate) {
  const auto z = span(row.z, row.size), image = span(row.image, row.size);
  auto next = span(row.old_z, row.size);
  auto ahead = span(row.old_image, row.size);  // serves as scratch once it has been read
  ahead = rate * (span(row.linear, row.size) - image - momentum * (image - ahead));
  next = z + momentum * (z - next);
  ahead += next;
  shrink(row, rate, row.old_image);
  const bool overshot = ((next - ahead) * (ahead - z)).sum() > 0;
  next = ahead;
  return overshot;
}

}  // namespace elmcore::simd::ELMCORE_ISA
