#include <utility>

#include "linalg/product.hpp"
#include "model/chain.hpp"

namespace elmcore {
namespace {

using Dense = Layer<double>;

// Each of these makes `first` do the work of both, or returns false.

bool absorb(Affine& first, const Affine& second) {
  first.scale.array() *= second.scale.array();
  first.shift = (first.shift - second.offset).cwiseProduct(second.scale) + second.shift;
  return true;
}

bool absorb(Dense& first, const Affine& second) {
  if (!first.linear()) return false;
  first.weights.array().rowwise() *= second.scale.array();
  first.bias = (first.bias - second.offset).cwiseProduct(second.scale) + second.shift;
  return true;
}

bool absorb(Dense& first, const Dense& second) {
  const Index outputs = second.weights.cols();
  // A bottleneck is cheaper than its product.
  if (!first.linear() || second.radial.size() > 0 ||
      first.weights.rows() * outputs > first.weights.size() + second.weights.size()) {
    return false;
  }
  first = {product<double>(first.weights, second.weights),
           product<double>(first.bias, second.weights) + second.bias,
           second.activation,
           {},
           second.mixed};
  return true;
}

// An offset that is large beside the spread would cancel in the layer's sums.
bool move_into(const Affine& first, Dense& second) {
  if (second.radial.size() > 0) return false;
  const RowVector<double> constant = first.shift - first.offset.cwiseProduct(first.scale);
  if (!(constant.cwiseAbs().maxCoeff() <= 16 && first.scale.cwiseAbs().maxCoeff() <= 1e9))
    return false;
  second.bias += product<double>(constant, second.weights);
  second.weights.array().colwise() *= first.scale.transpose().array();
  return true;
}

}  // namespace

// The first and last affine steps stay, since they alone see the user's units, which may need
// double. They cost next to nothing, as the numbers are converted there in any case.
Chain<double> folded(Chain<double> chain) {
  std::vector<Step<double>> given = std::exchange(chain.steps, {});
  std::vector<Step<double>>& steps = chain.steps;
  const auto last = [&](const auto& kind) {
    return steps.empty() ? nullptr : std::get_if<std::decay_t<decltype(kind)>>(&steps.back());
  };
  bool after_layer = false;
  for (Step<double>& step : given) {
    if (const auto* affine = std::get_if<Affine>(&step)) {
      if (last(Affine()) && absorb(*last(Affine()), *affine)) continue;
    } else if (auto* dense = std::get_if<Dense>(&step)) {
      if (after_layer && last(Affine())) {
        Dense* before = std::get_if<Dense>(&steps[steps.size() - 2]);
        if ((before && absorb(*before, *last(Affine()))) || move_into(*last(Affine()), *dense))
          steps.pop_back();
      }
      if (last(Dense()) && absorb(*last(Dense()), *dense)) continue;
    }
    after_layer = after_layer || is_layer(step);
    steps.push_back(std::move(step));
  }
  return chain;
}

}  // namespace elmcore
