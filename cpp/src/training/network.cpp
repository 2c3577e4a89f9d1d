#include "elmcore/training/network.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "elmcore/kernels/monitor.hpp"

namespace elmcore {
namespace {

// More nodes are never worse under a tuned alpha, so time is what limits them.
Index default_nodes(Index rows) {
  constexpr double kOperations = 4e11;
  const auto count = static_cast<double>(rows);
  const double nodes =
      std::clamp(std::min(2 * count, std::sqrt(kOperations / count)), 1000.0, 4000.0);
  return std::llround(nodes / 100) * 100;
}

std::vector<Index> default_encoder_widths(Index rows, Index inputs) {
  const Index width = std::min({inputs, 4 * rows, Index{700}});
  return {width, width};
}

}  // namespace

template <class T>
Network<T> train_network(const Table& x, const Targets& given, const double* row_weights,
                         const NetworkOptions& options) {
  const UnitWeights weights(row_weights, x.rows);
  const ScaledTargets<T> targets(given, weights.view());
  const Random random(options.seed);
  const Rows<T> rows{x, targets, weights.view()};
  const RowSampler sampler(x, rows.weights, random.stream(0));
  const Index nodes = options.nodes.value_or(default_nodes(sampler.population()));
  const std::vector<Index> widths =
      options.encoder_widths.value_or(default_encoder_widths(sampler.population(), x.cols));
  require_readout_memory<T>(x.rows, widths.empty() ? x.cols : widths.back(), nodes, targets.cols());
  ColumnStatistics statistics(x, rows.weights, "X");
  if (options.opens_stream) statistics.guess_constant_columns();
  Architecture<T> architecture(x.cols, widths, options.l1, x.rows, nodes, random.stream(1));
  architecture.thins = options.opens_stream;

  Choices choices = options.choices;
  choices.alpha = weights.alpha(choices.alpha);
  Network<T> network;
  network.nodes = nodes;
  network.settings =
      tune<T>({architecture, statistics, rows, sampler, nodes, targets.classify()}, choices);
  {
    Stage stage("features", 1);
    Front<T> front = FrontBuilder<T>(architecture, statistics, x, rows.weights)
                         .build(network.settings.front, nodes);
    network.chain =
        with_hidden_layer(front, architecture, network.settings.activation, network.settings.gain);
    network.encoder_betas = std::move(front.encoder_betas);
    stage.finish();
  }
  Layer<T> readout = fit_readout(network.chain, rows, sampler, network.settings.alpha,
                                 options.resumable ? &network.readout_seed : nullptr);
  network.readout_seed.weight_divisor = weights.divisor();
  if (!readout.weights.allFinite() || !readout.bias.allFinite()) {
    throw std::invalid_argument("the hidden layer overflowed: lower gain");
  }
  network.chain.layers.push_back(std::move(readout));
  targets.restore_units(network.chain);
  network.settings.alpha =
      options.choices.alpha.value_or(network.settings.alpha * weights.divisor());
  return network;
}

#define ELMCORE_INSTANTIATE(T)                                                      \
  template Network<T> train_network<T>(const Table&, const Targets&, const double*, \
                                       const NetworkOptions&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)

}  // namespace elmcore
