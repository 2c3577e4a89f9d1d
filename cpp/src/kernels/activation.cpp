#include "elmcore/kernels/activation.hpp"

#include <stdexcept>
#include <string>

namespace elmcore {
namespace {

// Applies `function` to a fixed number of values at a time, padding the last ones. A value
// thus meets the same vector code wherever it lies, and never Eigen's scalar code.
template <class T, class Function>
void apply(const T* bias, View<T>& x, const Function& function) {
  constexpr Index kChunk = 64 / sizeof(T);
  using Chunk = Eigen::Array<T, kChunk, 1>;
  const Index whole = x.cols() / kChunk * kChunk;
  for (Index i = 0; i < x.rows(); ++i) {
    T* row = &x(i, 0);
    for (Index j = 0; j < whole; j += kChunk) {
      Chunk::Map(row + j) = function(Chunk(Chunk::Map(row + j) + Chunk::Map(bias + j)));
    }
    if (whole == x.cols()) continue;
    Chunk last = Chunk::Zero();
    for (Index j = whole; j < x.cols(); ++j) last[j - whole] = row[j] + bias[j];
    last = function(last);
    for (Index j = whole; j < x.cols(); ++j) row[j] = last[j - whole];
  }
}

}  // namespace

Activation activation_named(std::string_view name) {
  for (std::size_t i = 0; i < kActivationNames.size(); ++i) {
    if (kActivationNames[i] == name) return static_cast<Activation>(i);
  }
  throw std::invalid_argument("unknown activation '" + std::string(name) + "'");
}

template <class T>
void activate(Activation activation, const T* bias, View<T> x) {
  using Chunk = Eigen::Array<T, 64 / sizeof(T), 1>;
  // Subnormal outputs would slow every later product, so tails are cut at exp(-kTail).
  static constexpr T kTail = sizeof(T) == 4 ? 40 : 300;
  const auto capped = [](const Chunk& v) -> Chunk { return (v > kTail).select(kTail, v); };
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
  }
}

template void activate<float>(Activation, const float*, View<float>);
template void activate<double>(Activation, const double*, View<double>);

}  // namespace elmcore
