#include "elmcore/training/online_readout.hpp"

#include <cmath>
#include <stdexcept>
#include <type_traits>
#include <utility>

namespace elmcore {
namespace {

// The intercept's row of the factor holds the total weight and the means; the rest is the factor
// of the centred equations.
RunningFactor factor_of(const ReadoutSeed& seed, Index targets) {
  const Index nodes = seed.mean.size();
  RunningFactor factor(nodes + 1, targets);
  factor.pivots()[0] = seed.total_weight;
  factor.row(0).head(nodes) = seed.mean;
  Matrix<double> row(nodes, 1);
  for (Index i = 0; i < nodes; ++i) {
    seed.lower.read<double>(i * (i + 1) / 2, 0, row.topRows(i + 1));
    factor.pivots()[i + 1] = row(i, 0);
    for (Index j = 0; j < i; ++j) factor.row(j + 1)[i - j - 1] = row(j, 0) / factor.pivots()[j + 1];
  }
  factor.pivots().tail(nodes) = factor.pivots().tail(nodes).cwiseAbs2();
  return factor;
}

// A float readout must be able to hold the solution.
void require_float_range(const Source<double>& targets, Weights weights) {
  for_row_blocks(targets, [&](Index row, View<double> block) {
    for (Index i = 0; i < block.rows(); ++i) {
      if (weights[row + i] == 0 || block.row(i).cwiseAbs().maxCoeff() < 1e25) continue;
      throw std::overflow_error("row " + std::to_string(row + i) + " of y is too large");
    }
  });
}

}  // namespace

template <class T>
OnlineReadout OnlineReadout::resume(const Chain<T>& model, const ReadoutSeed& seed) {
  const Chain<T> features = model.without_last_layer();
  const Layer<T>& last = model.layers.back();
  const Index nodes = last.weights.rows(), targets = last.weights.cols();
  const OnlineOptions options{seed.alpha, 1, true};
  const bool factored = seed.x.rows == 0;
  if (factored ? seed.mean.size() != nodes || seed.lower.rows != nodes * (nodes + 1) / 2
               : seed.x.cols != model.inputs() || seed.weights.size() != seed.x.rows) {
    throw std::invalid_argument("the online state does not fit the model");
  }
  OnlineRidge ridge = factored ? OnlineRidge(factor_of(seed, targets), seed.alpha, 0, options)
                               : OnlineRidge(nodes, targets, options);
  if (!factored) {
    const Matrix<double> unknown = Matrix<double>::Zero(seed.x.rows, targets);
    ridge.update(in_double(ChainSource<T>(features, seed.x)),
                 TableSource<double>(Table::of(unknown)), {seed.weights.data()});
  }
  Matrix<double> solution(nodes + 1, targets);
  solution << last.bias.template cast<double>(), last.weights.template cast<double>();
  ridge.assume_solution(solution);
  return {std::move(ridge), seed.weight_divisor};
}

template <class T>
Chain<T> OnlineReadout::learn(const Chain<T>& model, const Table& x, const Targets& y,
                              const double* weights) {
  if (x.cols != model.inputs() || model.output_scale.size() != (y.classes ? 0 : y.values.cols))
    throw std::invalid_argument("the rows do not fit the model");
  largest_finite_magnitude(x, "X");
  if (y.classes == 0) largest_finite_magnitude(y.values, "y");
  Vector<double> divided;
  if (weights || weight_divisor != 1) {
    divided.resize(x.rows);
    for (Index i = 0; i < x.rows; ++i) divided[i] = Weights{weights}[i] / weight_divisor;
  }

  Chain<T> next = model.without_last_layer();
  // A target that has not varied yet has no unit, and its weights are zero in any.
  for (Index j = 0; j < next.output_scale.size(); ++j) {
    const double size = std::abs(next.output_offset[j]);
    if (next.output_scale[j] == 0) next.output_scale[j] = size > 1e-300 ? size : 1;
  }
  const ScaledTargets<double> targets(y, {next.output_offset, reciprocal(next.output_scale)});
  try {
    if (std::is_same_v<T, float> && y.classes == 0) require_float_range(targets, {divided.data()});
    ridge.update(in_double(ChainSource<T>(next, x)), targets, {divided.data()});
  } catch (const std::overflow_error& error) {
    throw std::invalid_argument(std::string("X, y or sample_weight lies so far from the first rows "
                                            "that the model overflows: ") +
                                error.what());
  }
  const Matrix<double> solution = ridge.solution();
  next.layers.push_back({solution.bottomRows(ridge.features()).cast<T>(), solution.row(0).cast<T>(),
                         Activation::kIdentity});
  return next;
}

template <class T>
Vector<double> OnlineReadout::leverages(const Chain<T>& model, const Table& x) const {
  const Chain<T> features = model.without_last_layer();
  if (x.cols != model.inputs() || features.outputs() != ridge.features())
    throw std::invalid_argument("the online state does not fit the model");
  return ridge.leverages(in_double(ChainSource<T>(features, x)));
}

OnlineReadout OnlineReadout::with_classes(const std::vector<Index>& places, Index classes) const {
  const auto known = static_cast<Index>(places.size());
  if (label_columns(known) != ridge.targets())
    throw std::invalid_argument("the classes do not fit the online state");
  // One column for each class, where a new one has been −1 in every row so far.
  Matrix<double> map = Matrix<double>::Zero(ridge.targets(), classes);
  RowVector<double> offset = RowVector<double>::Constant(classes, -1);
  for (Index i = 0; i < known; ++i) {
    if (places[i] < 0 || places[i] >= classes) throw std::invalid_argument("no such class");
    map(known == 2 ? 0 : i, places[i]) = known == 2 && i == 0 ? -1 : 1;
    offset[places[i]] = 0;
  }
  const Index columns = label_columns(classes);
  return {ridge.with_mapped_targets(map.rightCols(columns), offset.tail(columns)), weight_divisor};
}

#define ELMCORE_INSTANTIATE(T)                                                           \
  template OnlineReadout OnlineReadout::resume(const Chain<T>&, const ReadoutSeed&);     \
  template Vector<double> OnlineReadout::leverages(const Chain<T>&, const Table&) const; \
  template Chain<T> OnlineReadout::learn(const Chain<T>&, const Table&, const Targets&,  \
                                         const double*);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
