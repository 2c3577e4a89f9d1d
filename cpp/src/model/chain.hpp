// A model, a part of one or a whole pipeline, as a list of steps. Trainers build it, and
// prediction, files and exporters know nothing else.
#pragma once

#include <variant>
#include <vector>

#include "model/steps/affine.hpp"
#include "model/steps/clip.hpp"
#include "model/steps/columns.hpp"
#include "model/steps/convolutions.hpp"
#include "model/steps/dense.hpp"
#include "model/steps/filters.hpp"
#include "model/steps/normalize.hpp"
#include "model/steps/rules.hpp"

namespace elmcore {

template <class T>
using Step = std::variant<Affine, Clip, ColumnPlan, Normalize, Layer<T>, RuleLayer<T>,
                          PooledFilters, Convolutions>;

inline constexpr std::size_t kMostSteps = 1000;

template <class T>
bool is_layer(const Step<T>& step) {
  return std::visit([](const auto& kind) { return kind.kLayer; }, step);
}

// Runs steps that are no layers on a row, in place. A `narrow` row came as float.
template <class Steps>
void apply_to_row(Steps first, Steps end, double* row, Index width, bool narrow) noexcept {
  const auto apply = [&](const auto& kind) {
    if constexpr (!std::decay_t<decltype(kind)>::kLayer) {
      kind.apply(row, width, narrow);
      if (kind.outputs() != kAnyWidth) width = kind.outputs();
    }
  };
  for (; first != end; ++first) std::visit(apply, *first);
}

// The steps with which a trainer opens a chain: (x − offset) * scale in each column; with
// `per_sample`, each row is then brought to mean 0 and variance 1.
struct Scaling {
  RowVector<double> offset, scale;
  bool per_sample = false;

  static Scaling none(Index width) {
    return {RowVector<double>::Zero(width), RowVector<double>::Ones(width)};
  }
};

// Those with which it closes a regressor's: y * scale + offset, kept within the envelope.
struct Units {
  RowVector<double> scale, offset;  // both empty for a classifier
  Envelope envelope = {};
};

// What asks for a part of a chain throws std::invalid_argument if there is no such part.
template <class T>
struct Chain {
  std::vector<Step<T>> steps;

  Chain() = default;
  explicit Chain(Scaling scaling);
  // Throws BadModelFile unless the steps fit each other.
  explicit Chain(std::vector<Record> records);
  std::vector<Record> records() const;

  // Returns the chain's own copy.
  Layer<T>& add(Layer<T> layer);
  void add_units(Units units);

  Index inputs() const;
  Index outputs() const;
  // The places of the layers among the steps.
  std::vector<std::size_t> layer_places() const;
  Index depth() const { return static_cast<Index>(layer_places().size()); }

  Scaling scaling() const;
  // Counted from the end if negative.
  const Layer<T>& layer(Index number) const;
  // The last step, which is a layer, or its dense part if it has rules.
  const Layer<T>& last_nodes() const;

  Units units() const;
  // The steps before that layer.
  Chain without_last_layer() const;
};

// The same function in fewer steps, where that costs neither time nor digits.
Chain<double> folded(Chain<double> chain);

}  // namespace elmcore
