#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace elmcore {

using Index = std::ptrdiff_t;

// The nearest integer, which must fit 16 bits. Adding 1.5 · 2²³ rounds, and leaves it in the low
// bits. Unlike a cast, that is defined for NaN.
template <class Integer>
Integer rounded_to(float value) {
  value += 12582912.f;
  std::uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return static_cast<Integer>(bits);
}

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace elmcore
