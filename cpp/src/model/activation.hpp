#pragma once

#include <array>
#include <string_view>

#include "data/matrix.hpp"

namespace elmcore {

// In the order of Activation.
inline constexpr std::array<std::string_view, 13> kActivationNames{
    "identity", "sigmoid", "tanh",   "relu", "sine",    "gaussian", "hardlim",
    "exp",      "matern",  "square", "cube", "quartic", "quintic"};
// How many of them, from the first, are for additive nodes.
inline constexpr std::size_t kAdditiveActivations = 7;

// Throws std::invalid_argument for an unknown one.
Activation activation_named(std::string_view name);

inline std::string_view name_of(Activation activation) {
  return kActivationNames[static_cast<std::size_t>(activation)];
}

// x = activation(x + bias) in each row, on the calling thread. NaN stays NaN.
template <class T>
void activate(Activation activation, const T* bias, View<T> x) {
  kernels<T>().activate(activation, bias, writable(x));
}

// The same with an activation for each column.
template <class T>
void activate_each(const Activation* activations, const T* bias, View<T> x);

}  // namespace elmcore
