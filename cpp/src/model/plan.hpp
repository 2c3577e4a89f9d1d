// A model or a whole pipeline as one list of steps: what files, predictors and exporters share.
#pragma once

#include <array>
#include <limits>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/chain.hpp"
#include "model/model_file.hpp"
#include "model/steps/pooled_filters.hpp"

namespace elmcore {

// (x − offset) * scale + shift in each column.
struct Affine {
  RowVector<double> offset, scale, shift;
};

struct Clip {
  Matrix<double> bounds;  // the least and the most: in one row for all columns, or in one for each
};

// Divides a row by its norm, or brings it to mean 0 and variance 1.
enum class Norm { kL1, kL2, kMax, kStandard };
inline constexpr std::array<std::string_view, 4> kNormNames{"l1", "l2", "max", "standard"};
// As in scikit-learn's Normalizer, smaller rows of this type stay as they are.
template <class T>
inline constexpr double kLeastNorm = 10.0 * std::numeric_limits<T>::epsilon();

using Dense = Layer<double>;
using Step = std::variant<Affine, Clip, Norm, Dense, PooledFilters>;

// Layers run in the plan's precision, and the other steps in double.
inline bool is_layer(const Step& step) {
  return std::holds_alternative<Dense>(step) || std::holds_alternative<PooledFilters>(step);
}

inline constexpr std::size_t kMostSteps = 1000;

struct Plan {
  std::vector<Step> steps;
  bool single = false;   // layers run in float
  Index classes = 0;     // or 0 if it does not classify
  double sharpness = 0;  // of the softmax that gives probabilities

  Index inputs() const;
  Index outputs() const;
};

// The steps as they were saved. Throws BadModelFile unless they fit each other.
Plan read_plan(ModelFile& file);

// The same function in fewer steps, where that costs neither time nor digits.
Plan folded(Plan plan);

// Any step but a layer, in place. A `narrow` row came as float.
void apply_to_row(const Step& step, double* row, Index width, bool narrow) noexcept;

}  // namespace elmcore
