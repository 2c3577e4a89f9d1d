#include "model/plan.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "linalg/product.hpp"
#include "model/decision.hpp"

namespace elmcore {
namespace {

template <class Names>
std::optional<int> place_among(const Names& names, const std::string& kind,
                               const std::string& text) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (kind + " " + std::string(names[i]) == text) return static_cast<int>(i);
  }
  return std::nullopt;
}

PooledFilters read_filters(ModelFile& file, Activation activation, const std::string& prefix) {
  const RowVector<double> field = file.numbers(prefix + "field", 1, 3);
  Layer<double> filters{file.numbers(prefix + "weights"), {}, activation};
  filters.bias = file.numbers(prefix + "bias", 1, filters.weights.cols());
  if (field.minCoeff() < 1 || field != field.array().floor().matrix() ||
      field.prod() != static_cast<double>(filters.weights.rows())) {
    refuse_damaged("its filters do not fit their field");
  }
  const RowVector<Index> sizes = field.cast<Index>();
  PooledFilters pooled{sizes[0],
                       sizes[1],
                       sizes[2],
                       std::move(filters),
                       file.numbers(prefix + "down"),
                       file.numbers(prefix + "across")};
  if (!pooled.within_limits()) refuse_damaged("its images are too large");
  return pooled;
}

// `width` is that of the step's input, or negative while no step has told it.
Step read_step(ModelFile& file, const std::string& kind, const std::string& prefix, Index& width) {
  if (kind == "affine") {
    const Matrix<double> rows = file.numbers(prefix + "affine", 3, width);
    width = rows.cols();
    return Affine{rows.row(0), rows.row(1), rows.row(2)};
  }
  if (kind == "clip") {
    Clip clip{file.numbers(prefix + "bounds", -1, 2)};
    if (clip.bounds.rows() != 1 && clip.bounds.rows() != width)
      refuse_damaged("its bounds have the wrong shape");
    return clip;
  }
  if (const auto norm = place_among(kNormNames, "normalize", kind)) return static_cast<Norm>(*norm);
  if (const auto activation = place_among(kActivationNames, "filters", kind)) {
    PooledFilters pooled = read_filters(file, static_cast<Activation>(*activation), prefix);
    if (width >= 0 && width != pooled.inputs()) refuse_damaged("its images have the wrong shape");
    width = pooled.outputs();
    return pooled;
  }
  const auto activation = place_among(kActivationNames, "dense", kind);
  if (!activation && kind != "dense mixed") refuse_damaged("it has a step of an unknown kind");
  Dense dense{
      file.numbers(prefix + "weights", width), {}, static_cast<Activation>(activation.value_or(0))};
  width = dense.weights.cols();
  dense.bias = file.numbers(prefix + "bias", 1, width);
  if (file.has(prefix + "radial")) dense.radial = file.numbers(prefix + "radial", 1, width);
  if (activation) return dense;
  const RowVector<double> codes = file.numbers(prefix + "mixed", 1, width);
  try {
    for (double code : codes) dense.mixed.push_back(activation_numbered(code));
  } catch (const std::invalid_argument& error) {
    refuse_damaged(error.what());
  }
  return dense;
}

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

Index Plan::inputs() const {
  for (const Step& step : steps) {
    if (const auto* affine = std::get_if<Affine>(&step)) return affine->offset.size();
    if (const auto* dense = std::get_if<Dense>(&step)) return dense->weights.rows();
    if (const auto* pooled = std::get_if<PooledFilters>(&step)) return pooled->inputs();
  }
  return 0;
}

Index Plan::outputs() const {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (const auto* dense = std::get_if<Dense>(&*step)) return dense->weights.cols();
    if (const auto* pooled = std::get_if<PooledFilters>(&*step)) return pooled->outputs();
  }
  return inputs();
}

Plan read_plan(ModelFile& file) {
  const std::vector<std::string> kinds = file.strings("steps");
  if (kinds.size() > kMostSteps)
    refuse_damaged("it has more than " + std::to_string(kMostSteps) + " steps");
  Plan plan;
  Index width = -1;
  for (const std::string& kind : kinds)
    plan.steps.push_back(read_step(file, kind, std::to_string(plan.steps.size()) + ".", width));
  if (std::none_of(plan.steps.begin(), plan.steps.end(), is_layer))
    refuse_damaged("it has no layer");

  const Matrix<double> settings = file.numbers("settings", 1, 3);
  const double bits = settings(0, 0), classes = settings(0, 1);
  const auto has = [&](Index count) {
    return classes == static_cast<double>(count) && label_columns(count) == width;
  };
  const bool fits = classes == 0 || has(2) || has(width);
  if (!fits || (bits != 32 && bits != 64) || settings(0, 2) < 0)
    refuse_damaged("its settings do not fit its steps");
  plan.single = bits == 32;
  plan.classes = static_cast<Index>(classes);
  plan.sharpness = settings(0, 2);
  return plan;
}

// The first and last affine steps stay, since they alone see the user's units, which may need
// double. They cost next to nothing, as the numbers are converted there in any case.
Plan folded(Plan plan) {
  std::vector<Step> given = std::exchange(plan.steps, {});
  std::vector<Step>& steps = plan.steps;
  const auto last = [&](const auto& kind) {
    return steps.empty() ? nullptr : std::get_if<std::decay_t<decltype(kind)>>(&steps.back());
  };
  bool after_layer = false;
  for (Step& step : given) {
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
  return plan;
}

void apply_to_row(const Step& step, double* row, Index width, bool narrow) noexcept {
  auto values = Eigen::Array<double, 1, Eigen::Dynamic>::Map(row, width);
  if (const auto* affine = std::get_if<Affine>(&step)) {
    kernels<double>().affine(row, affine->offset.data(), affine->scale.data(), affine->shift.data(),
                             row, width);
  } else if (const auto* clip = std::get_if<Clip>(&step)) {
    const double* bounds = clip->bounds.data();
    const Index step_size = clip->bounds.rows() == 1 ? 0 : 2;
    for (Index j = 0; j < width; ++j, bounds += step_size)
      row[j] = std::min(std::max(row[j], bounds[0]), bounds[1]);  // NaN stays
  } else if (const auto* norm = std::get_if<Norm>(&step)) {
    if (*norm == Norm::kStandard) return standardize_row(row, width);
    const double size = *norm == Norm::kL1   ? values.abs().sum()
                        : *norm == Norm::kL2 ? std::sqrt(values.square().sum())
                                             : values.abs().maxCoeff();
    if (size >= (narrow ? kLeastNorm<float> : kLeastNorm<double>)) values /= size;
  }
}

}  // namespace elmcore
