// What the stages of train_network share.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "training/network.hpp"
#include "training/rows/typical_rows.hpp"
#include "training/rules/blend.hpp"
#include "training/tuning/sizing.hpp"

namespace elmcore::detail {

enum NetworkDraw : std::uint64_t { kForSampler, kForFeatures, kForRules, kForLogistic };

inline bool scales_by(const NetworkOptions& options, ScalingKind kind) {
  return options.choices.scaling == kind;
}

// The rows of one fit, and what the first passes over them find. It owns no argument.
template <class T>
struct Survey {
  Survey(const Table& x, const Targets& y, const double* row_weights, const NetworkOptions& asked)
      : options(asked),
        given(y),
        weights(row_weights, x.rows),
        targets(y, weights.view()),
        rows{x, targets, weights.view()},
        random(options.seed),
        of_all(x, rows.weights, "X"),
        sampler(draw_sampler()),
        typical(x, y, rows.weights, sampler, of_all) {}
  Survey(const Survey&) = delete;

  // Of so many, or 0 if no rules are to be grown.
  Index rule_rows(Index population) const {
    const bool grows = options.rules || scales_by(options, ScalingKind::kRelevance);
    return grows ? rows_for_rules(population, rows.x.cols, targets.cols()) : 0;
  }

  RowSampler draw_sampler() const {
    // The search for near copies would be much of a small, plain fit that has no alpha to tune.
    const bool plain = options.choices.alpha && options.nodes && !options.linear;
    const Scaling standard = of_all.scaling(ScalingKind::kStandard);
    return RowSampler(rows.x, given, rows.weights, random.spawn(kForSampler),
                      plain ? nullptr : &standard,
                      std::max(RowSampler::kMostRows, rule_rows(rows.x.rows)));
  }

  const NetworkOptions& options;
  const Targets& given;
  const UnitWeights weights;
  const ScaledTargets<T> targets;
  const Rows<T> rows;
  const Random random;
  const ColumnStatistics of_all;
  const RowSampler sampler;
  TypicalRows typical;
};

inline bool may_prune(const NetworkOptions& options) {
  return options.pruned_nodes || options.most_bytes;
}

// A regressor's intervals have a readout of their own.
template <class T>
NodeBytes node_bytes(const Survey<T>& data) {
  const bool labels = data.targets.classify() || data.targets.signs();
  const Index readout = (labels ? 1 : 2) * data.targets.cols(), item = sizeof(T);
  return {item * (data.rows.x.cols + 1 + readout), item * (4 + readout)};
}

template <class T>
PruningLimit pruning_limit(const Survey<T>& data) {
  PruningLimit limit{data.options.pruned_nodes.value_or(0), data.options.most_bytes};
  if (limit.bytes) limit.each = node_bytes(data);
  return limit;
}

// Of a chain that ends with its hidden layer.
template <class T>
bool is_over_limit(const Survey<T>& data, const Chain<T>& chain) {
  const NetworkOptions& options = data.options;
  const Index nodes = chain.last_nodes().outputs(), rules = chain.outputs() - nodes;
  return (options.pruned_nodes && *options.pruned_nodes < nodes + rules) ||
         (options.most_bytes && *options.most_bytes < node_bytes(data).of(nodes, rules));
}

struct Sizes {
  std::vector<Index> encoder_widths;
  Index most_nodes;
  Index tuned_nodes;  // for which the settings are chosen
  bool grows;
  bool leaps;  // to most_nodes, unless a short growth shows that few nodes are enough
};

struct RuleSearch {
  Scaling scaling;                          // of their input
  std::optional<GrownRules> grown = {};     // if the model may keep them
  RowVector<double> relevance = {};         // see ColumnStatistics
  std::vector<FoldRelevance> by_fold = {};  // empty unless the relevance could flatter the rows
};

template <class T>
Architecture<T> draw_architecture(const Survey<T>& data, const Sizes& sizes) {
  const Table& x = data.rows.x;
  Architecture<T> architecture(data.options.design, x.cols, sizes.encoder_widths, x.rows,
                               sizes.most_nodes, data.random.spawn(kForFeatures));
  architecture.thins = data.options.opens_stream;
  if (data.options.solver == Solver::kExact) architecture.truncates = false;
  return architecture;
}

// A first try with few nodes, whose open choices are tuned only roughly.
struct QuickTrial {
  Choices choices;
  Index most_nodes;                 // that the fit could afford
  const Absence* absent = nullptr;  // see ReadoutOptions
};

// What the later stages of one fit share.
template <class T>
struct Fit {
  const Survey<T>& data;
  const Sizes& sizes;
  const LinearPath<T>& path;
  const RuleSearch& rules;
  const Architecture<T>& architecture;
  const QuickTrial* trial = nullptr;

  // For the survey's weights.
  std::optional<double> given_alpha() const {
    return data.weights.alpha(data.options.choices.alpha);
  }

  Blend blend_with_rules(const HeldOut& held) const {
    return blend(held, rules.grown->held_out, data.targets.classify());
  }

  ReadoutOptions readout_options() const {
    const bool labels = data.targets.classify() || data.targets.signs();
    ReadoutOptions options;
    options.solver = data.options.solver;
    options.labels = labels && !data.options.opens_stream;
    options.ridge = given_alpha() || data.targets.signs();
    options.spread = !labels && !data.options.opens_stream;
    options.resumable = data.options.resumable;
    if (trial) options.absent = trial->absent;
    return options;
  }
};

// A network whose chain ends with its hidden layer, and the readout that is to follow.
template <class T>
struct Draft {
  Network<T> network;
  Readout<T> readout;
  // Rules and the linear path then cannot join it, as they need each column as it is.
  bool chose_to_standardise_rows = false;
};

template <class T>
Network<T> conclude(const Fit<T>& fit, Draft<T> draft, double of_linear,
                    const RowVector<double>& shrink) {
  const Survey<T>& data = fit.data;
  const bool stream = data.options.opens_stream, tuned = !fit.given_alpha();
  const double divisor = data.weights.divisor();
  Network<T> network = std::move(draft.network);
  network.rules = network.chain.outputs() - network.chain.last_nodes().outputs();
  network.node_bytes = node_bytes(data).of(network.chain.outputs() - network.rules, network.rules);
  double& alpha = network.settings.alpha;
  // A stream learns both parts at once, so a smaller share must be a larger penalty.
  if (stream && tuned)
    alpha /= std::pow(std::max(1 - of_linear, data.options.least_share_of_nodes), 2);
  Conclusion<T>{data.given, data.targets, data.rows, data.sampler, fit.path, divisor, alpha, tuned}
      .finish(network, std::move(draft.readout), of_linear * shrink, stream);
  alpha = data.options.choices.alpha.value_or(alpha * divisor);
  return network;
}

// Tunes the features, sizes the hidden layer and solves its readout.
template <class T>
Draft<T> fit_nodes(const Fit<T>& fit, const Matrix<double>& profile, bool may_standardise_rows);

// The same, as often as it takes to suit the rules and the linear path.
template <class T>
Draft<T> fit_hidden_layer(const Fit<T>& fit, const Matrix<double>& profile);

// A whole model of a logistic regression and untuned nodes. Nothing unless that suits the table.
template <class T>
std::optional<Network<T>> train_beside_logistic(const Survey<T>& data, const Sizes& sizes,
                                                const Matrix<double>& profile);

}  // namespace elmcore::detail
