#include "training/stream/warm_start.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "training/readout/iterated_readout.hpp"

namespace elmcore {
namespace {

// The intercept's row of the factor holds the total weight and the means; the rest is the factor
// of the centred equations.
RunningFactor factor_of(const WarmStart& start, Index targets) {
  const Index nodes = start.mean.size();
  RunningFactor factor(nodes + 1, targets);
  factor.pivots()[0] = start.total_weight;
  factor.row(0).head(nodes) = start.mean;
  Matrix<double> row(nodes, 1);
  for (Index i = 0; i < nodes; ++i) {
    start.lower.read<double>(i * (i + 1) / 2, 0, row.topRows(i + 1));
    factor.pivots()[i + 1] = row(i, 0);
    for (Index j = 0; j < i; ++j) factor.row(j + 1)[i - j - 1] = row(j, 0) / factor.pivots()[j + 1];
  }
  factor.pivots().tail(nodes) = factor.pivots().tail(nodes).cwiseAbs2();
  return factor;
}

EitherChain features_of(const EitherChain& model) {
  return std::visit([](const auto& chain) { return EitherChain(chain.without_last_layer()); },
                    model);
}

// Its targets are all zero.
OnlineRidge ridge_of(const EitherChain& features, const WarmStart& start, Index targets) {
  const auto [inputs, nodes] = std::visit(
      [](const auto& chain) { return std::pair(chain.inputs(), chain.outputs()); }, features);
  const OnlineOptions options{start.alpha, 1, true};
  const bool factored = start.x.rows == 0;
  if (factored ? start.mean.size() != nodes || start.lower.rows != nodes * (nodes + 1) / 2
               : start.x.cols != inputs || start.weights.size() != start.x.rows) {
    throw std::invalid_argument("the online state does not fit the model");
  }
  if (factored) return {factor_of(start, targets), start.alpha, 0, options};
  OnlineRidge ridge(nodes, targets, options);
  const Matrix<double> unknown = Matrix<double>::Zero(start.x.rows, targets);
  ridge.update_in_place(HiddenRows(features, start.x), TableSource<double>(Table::of(unknown)),
                        {start.weights.data()});
  return ridge;
}

}  // namespace

OnlineNetwork resumed(const EitherChain& model, const WarmStart& start, TargetKind kind) {
  auto [last, units] = std::visit(
      [](const auto& chain) {
        const auto& own = chain.layer(-1);
        Layer<double> wide{own.weights.template cast<double>(), own.bias.template cast<double>()};
        return std::pair(std::move(wide), chain.units());
      },
      model);
  const auto features =
      std::make_shared<const StreamFeatures>(StreamFeatures{std::nullopt, features_of(model)});
  OnlineRidge ridge = ridge_of(features->chain, start, last.outputs());
  start.platt.check(last.outputs());
  ridge.assume_solution(start.platt.undone(last));
  OnlineNetwork network(features, std::move(ridge), start.weight_divisor, std::move(units), kind);
  network.platt = start.platt;
  network.assume_readout(std::move(last));
  return network;
}

// The way back from factor_of.
WarmStart summed(const EitherChain& model, const WarmStart& of_rows) {
  if (of_rows.deferred) return completed_warm_start(std::get<Chain<float>>(model), of_rows);
  const OnlineRidge ridge = ridge_of(features_of(model), of_rows, 1);
  const RunningFactor& factor = ridge.factor();
  const Index nodes = ridge.features();
  const auto lower =
      std::make_shared<Matrix<double>>(allocate<double>(nodes * (nodes + 1) / 2, 1, "the sums"));
  for (Index j = 0; j < nodes; ++j) {
    const double root = std::sqrt(factor.pivots()[j + 1]);
    for (Index i = j; i < nodes; ++i)
      (*lower)(i*(i + 1) / 2 + j) = root * (i == j ? 1 : factor.row(j + 1)[i - j - 1]);
  }
  WarmStart start = of_rows;
  start.x = {};
  start.lower = Table::of(*lower);
  start.owner = lower;
  start.mean = factor.row(0).head(nodes);
  start.total_weight = factor.pivots()[0];
  return start;
}

}  // namespace elmcore
