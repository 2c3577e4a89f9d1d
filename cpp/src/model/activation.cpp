#include "model/activation.hpp"

#include <stdexcept>
#include <string>

namespace elmcore {

Activation activation_named(std::string_view name) {
  for (std::size_t i = 0; i < kActivationNames.size(); ++i) {
    if (kActivationNames[i] == name) return static_cast<Activation>(i);
  }
  throw std::invalid_argument("unknown activation '" + std::string(name) + "'");
}

template <class T>
void activate_each(const Activation* activations, const T* bias, View<T> x) {
  for (Index first = 0, end = 0; first < x.cols(); first = end) {
    while (end < x.cols() && activations[end] == activations[first]) ++end;
    activate<T>(activations[first], bias + first, x.middleCols(first, end - first));
  }
}

template void activate_each<float>(const Activation*, const float*, View<float>);
template void activate_each<double>(const Activation*, const double*, View<double>);

}  // namespace elmcore
