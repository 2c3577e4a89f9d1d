// What the nodes of a layer compute.
#pragma once

#include "simd/packets.hpp"

namespace elmcore::simd::ELMCORE_ISA {

// Applies `function` to a fixed number of values at a time, padding the last ones. A value
// thus meets the same vector code wherever it lies, and never Eigen's scalar code.
template <class T, class Function>
void apply(const T* bias, Block<T> x, const Function& function) {
  constexpr Index kChunk = kLine<T>;
  using Chunk = Eigen::Array<T, kChunk, 1>;
  const Index whole = x.cols / kChunk * kChunk;
  for (Index i = 0; i < x.rows; ++i) {
    T* row = row_of(x, i);
    for (Index j = 0; j < whole; j += kChunk) {
      Chunk::Map(row + j) = function(Chunk(Chunk::Map(row + j) + Chunk::Map(bias + j)));
    }
    if (whole == x.cols) continue;
    Chunk last = Chunk::Zero();
    for (Index j = whole; j < x.cols; ++j) last[j - whole] = row[j] + bias[j];
    last = function(last);
    for (Index j = whole; j < x.cols; ++j) row[j] = last[j - whole];
  }
}

template <class T>
void activate(Activation activation, const T* bias, Block<T> x) {
  using Chunk = Eigen::Array<T, kLine<T>, 1>;
  // Subnormal outputs would slow every later product, so tails are cut at exp(-kTail).
  static constexpr T kTail = sizeof(T) == 4 ? 40 : 300;
  const auto capped = [](const Chunk& v) -> Chunk { return (v > kTail).select(kTail, v); };
  const auto distance = [](const Chunk& v) -> Chunk { return (v > T(0)).select(T(0), -v); };
  switch (activation) {
    case Activation::kIdentity:
      return apply(bias, x, [](const Chunk& v) -> Chunk { return v; });
    case Activation::kSigmoid:
      return apply(bias, x,
                   [&](const Chunk& v) -> Chunk { return (capped(-v).exp() + T(1)).inverse(); });
    case Activation::kTanh:
      return apply(bias, x, [](const Chunk& v) -> Chunk { return v.tanh(); });
    case Activation::kRelu:
      return apply(bias, x, [](const Chunk& v) -> Chunk { return (v < T(0)).select(T(0), v); });
    case Activation::kSine:
      return apply(bias, x, [](const Chunk& v) -> Chunk { return v.sin(); });
    case Activation::kGaussian:
      return apply(bias, x, [&](const Chunk& v) -> Chunk { return (-capped(v.square())).exp(); });
    case Activation::kHardLimit:
      return apply(bias, x, [](const Chunk& v) -> Chunk {
        return (v >= T(0)).select(T(1), Chunk((v < T(0)).select(T(0), v)));
      });
    case Activation::kExp:
      return apply(bias, x, [&](const Chunk& v) -> Chunk { return (-capped(distance(v))).exp(); });
    case Activation::kMatern:
      return apply(bias, x, [&](const Chunk& v) -> Chunk {
        const Chunk r = capped(distance(v).sqrt());
        return (r + T(1)) * (-r).exp();
      });
    case Activation::kSquare:
    case Activation::kCube:
    case Activation::kQuartic:
    case Activation::kQuintic:
      return apply(bias, x, [&](const Chunk& v) -> Chunk {
        Chunk power = v * v;
        for (int i = static_cast<int>(Activation::kSquare); i < static_cast<int>(activation); ++i)
          power *= v;
        return power;
      });
  }
}

}  // namespace elmcore::simd::ELMCORE_ISA
