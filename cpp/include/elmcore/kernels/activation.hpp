#pragma once

#include <array>
#include <string_view>

#include "elmcore/kernels/matrix.hpp"

namespace elmcore {

// gaussian is exp(-x²); hardlim is 1 where x >= 0 and 0 elsewhere.
enum class Activation { kIdentity, kSigmoid, kTanh, kRelu, kSine, kGaussian, kHardLimit };

// In the order of the enumeration.
inline constexpr std::array<std::string_view, 7> kActivationNames{
    "identity", "sigmoid", "tanh", "relu", "sine", "gaussian", "hardlim"};

// Throws std::invalid_argument for an unknown name.
Activation activation_named(std::string_view name);

inline std::string_view name_of(Activation activation) {
  return kActivationNames[static_cast<std::size_t>(activation)];
}

// x = activation(x + bias) in each row, on the calling thread. NaN stays NaN.
template <class T>
void activate(Activation activation, const T* bias, View<T> x);

}  // namespace elmcore
