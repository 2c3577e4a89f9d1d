// A hidden layer whose nodes can draw a threshold.
#pragma once

#include <cstdint>
#include <vector>

#include "model/steps/dense.hpp"

namespace elmcore {

// A gate times a ramp that rises from 0 to 1 along one column. Gate 0 is 1. Gate 2j + 1 is rule j,
// and gate 2j + 2 is what that rule leaves of its own gate.
template <class T>
struct Rule {
  std::int32_t column, gate;
  T start, slope;

  // The rule that its gate comes from, or −1.
  Index parent() const { return (gate + 1) / 2 - 1; }

  T ramp(T x) const noexcept { return std::min(std::max((x - start) * slope, T(0)), T(1)); }
};

inline constexpr int kDeepestRule = 24;

// The outputs of a dense layer, and then those of rules on the same input.
template <class T>
struct RuleLayer {
  static constexpr bool kLayer = true;

  Layer<T> dense;
  std::vector<Rule<T>> rules;

  static std::optional<RuleLayer> read(Record& record, Index width);
  Record record() const;
  template <class Precision>
  std::unique_ptr<const Packed<Precision>> packed() const;
  void apply(ConstView<T> in, Index first, View<T> out, Rounding) const;

  // A layer of these outputs alone. Those that are rules ascend, and come with their gates' rules.
  RuleLayer chosen(const std::vector<Index>& nodes) const;

  Index inputs() const { return dense.inputs(); }
  Index outputs() const { return dense.outputs() + static_cast<Index>(rules.size()); }
};

// A packed RuleLayer whose rules give one output, their weighted sum. It shares the memory of
// `layer`, and has no record of its own.
template <class T>
std::unique_ptr<const Packed<T>> with_rules_summed(const Packed<T>& layer,
                                                   const Vector<double>& weights);

}  // namespace elmcore
