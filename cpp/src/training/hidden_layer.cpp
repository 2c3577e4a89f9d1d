// The random nodes of a network: their settings, their number and their readout.
#include <numeric>
#include <stdexcept>

#include "platform/monitor.hpp"
#include "training/fit.hpp"
#include "training/linear/sentinels.hpp"

namespace elmcore::detail {
namespace {

// Tunes the features, and builds them up to the hidden layer. Returns the tuning's optimism.
template <class T>
double build_features(const Fit<T>& fit, bool may_standardise_rows, Network<T>& network) {
  const Survey<T>& data = fit.data;
  const Architecture<T>& architecture = fit.architecture;
  const TuningProblem<T> problem{
      architecture,
      data.typical.statistics,
      fit.path.rows(),
      data.typical.weights(),
      data.sampler,
      fit.sizes.tuned_nodes,
      {data.targets.classify(), data.targets.signs() ? &data.targets.scaling() : nullptr},
      fit.rules.by_fold.empty() ? nullptr : &fit.rules.by_fold,
      fit.path.clocks(),
      fit.trial != nullptr};
  Choices choices = fit.trial ? fit.trial->choices : data.options.choices;
  if (const auto given = fit.given_alpha()) choices.alpha = given;
  choices.least_alpha /= data.weights.divisor();
  choices.per_sample = may_standardise_rows;
  const Tuning tuning = tune(problem, choices);
  const Settings& settings = network.settings = tuning.settings;
  Stage stage("features", 1);
  Front<T> front =
      FrontBuilder<T>(architecture, problem.statistics, problem.rows.x, problem.typical)
          .build(settings.front, fit.sizes.most_nodes);
  network.chain = with_hidden_layer(front, architecture, settings.activation, settings.gain);
  if (!settings.front.muted.empty() && !architecture.kernel)
    fold_muting(network.chain, settings.front.muted);
  network.encoder_betas = std::move(front.encoder_betas);
  network.encoder_alphas = std::move(front.encoder_alphas);
  if (architecture.kernel) {
    network.gamma = kernel_at(architecture, settings.gain, front.variance).gamma;
    network.row_weights = problem.rows.weights.copy(problem.rows.x.rows);
  }
  stage.finish();
  return tuning.optimism;
}

// A tuned alpha may be too small for the rounding errors of the whole kernel matrix.
template <class T>
Readout<T> kernel_readout(const Fit<T>& fit, Network<T>& network) {
  double& alpha = network.settings.alpha;
  for (int attempt = 0; attempt < (fit.given_alpha() ? 1 : 8); ++attempt, alpha *= 4) {
    if (auto readout = fit_kernel_readout(network.chain, fit.path.rows(), fit.data.sampler, alpha))
      return std::move(*readout);
  }
  throw std::invalid_argument(
      "the kernel matrix overflows, or alpha is lost in its rounding errors; raise alpha, lower "
      "gamma or degree, or use dtype='float64'");
}

template <class T>
Readout<T> grown_readout(const Fit<T>& fit, Network<T>& network) {
  const double per_node = network.settings.alpha / static_cast<double>(fit.sizes.tuned_nodes);
  const auto alpha_for = [&](Index nodes, double least) {
    return fit.given_alpha().value_or(std::max(per_node * static_cast<double>(nodes), least));
  };
  std::optional<Blend> last;
  const auto enough = [&](Index nodes, const HeldOut& held) {
    if (!fit.rules.grown) return false;
    const auto before = std::exchange(last, fit.blend_with_rules(held));
    const double factor =
        static_cast<double>(fit.trial ? fit.trial->most_nodes : network.chain.outputs()) /
        static_cast<double>(nodes);
    return network.outdone = before && rules_suffice(*before, *last, std::log2(factor));
  };
  Grown<T> grown = grow(network.chain, fit.path.rows(), fit.data.sampler, alpha_for,
                        fit.data.targets.classify(), fit.readout_options(), enough);
  network.chain = std::move(grown.features);
  network.settings.alpha = grown.alpha;
  network.growth = std::move(grown.curve);
  return std::move(grown.readout);
}

// Nothing, and the network stays as it was, if the last of the first nodes still help.
template <class T>
std::optional<Readout<T>> readout_of_few_nodes(const Fit<T>& fit, Network<T>& network) {
  constexpr Index kFew = 1000;
  std::vector<Index> first(kFew);
  std::iota(first.begin(), first.end(), 0);
  Network<T> trial = network;
  trial.chain = network.chain.without_last_layer();
  trial.chain.add(network.chain.layer(-1).chosen(first));
  Readout<T> readout = grown_readout(fit, trial);
  if (trial.chain.outputs() == kFew) return std::nullopt;
  network = std::move(trial);
  return readout;
}

// The final readout's own held-out scores would flatter it, since those rows helped to choose its
// nodes.
template <class T>
Readout<T> pruned_readout(const Fit<T>& fit, Network<T>& network) {
  const Rows<T>& rows = fit.path.rows();
  const RowSampler& sampler = fit.data.sampler;
  const double alpha = network.settings.alpha;
  Pruned<T> pruned = prune(network.chain, rows, sampler, alpha, pruning_limit(fit.data));
  network.chain = std::move(pruned.features);
  Readout<T> readout = fit_readout(network.chain, rows, sampler, alpha, fit.readout_options());
  readout.held_out = std::move(pruned.held_out);
  network.pruned = true;
  return readout;
}

// Growing and pruning also cut the network's hidden layer down.
template <class T>
Readout<T> solve_readout(const Fit<T>& fit, Network<T>& network) {
  const NetworkOptions& options = fit.data.options;
  if (options.design.kernel) return kernel_readout(fit, network);
  if (fit.sizes.leaps) {
    if (auto readout = readout_of_few_nodes(fit, network)) return std::move(*readout);
  }
  if (fit.sizes.grows) {
    const double tuned_alpha = network.settings.alpha;
    Readout<T> readout = grown_readout(fit, network);
    // Nodes that rules will join are pruned together with them.
    if (!is_over_limit(fit.data, network.chain) ||
        (fit.rules.grown && fit.blend_with_rules(readout.held_out).of_rival > 0))
      return readout;
    if (options.most_bytes || *options.pruned_nodes > 0) network.settings.alpha = tuned_alpha;
  }
  if (is_over_limit(fit.data, network.chain)) return pruned_readout(fit, network);
  ReadoutOptions once = fit.readout_options();
  once.may_iterate = true;
  return fit_readout(network.chain, fit.path.rows(), fit.data.sampler, network.settings.alpha,
                     once);
}

// Whether the linear path or the rules would get most of the scores.
template <class T>
bool is_outweighed(const Fit<T>& fit, const HeldOut& held) {
  return fit.path.share_beside(held) > 0.5 ||
         (fit.rules.grown && fit.blend_with_rules(held).of_rival > 0.5);
}

// Most tables leave the nodes a small part beside rules, for which a few roughly tuned ones do.
// Nothing if they have a large part, or more of them promise more.
template <class T>
std::optional<Draft<T>> nodes_beside_rules(const Fit<T>& fit, const Matrix<double>& profile) {
  constexpr Index kMost = 500, kUsual = 250;
  constexpr double kLeastShare = 0.6;  // of the rules
  if (fit.sizes.most_nodes <= kMost) return std::nullopt;
  const Sizes few{{}, kMost, kUsual, true, false};
  const QuickTrial trial{fit.data.options.choices, fit.sizes.most_nodes};
  Draft<T> draft =
      fit_nodes<T>({fit.data, few, fit.path, fit.rules, fit.architecture, &trial}, profile, false);
  if (!draft.network.outdone || fit.blend_with_rules(draft.readout.held_out).of_rival < kLeastShare)
    return std::nullopt;
  return draft;
}

}  // namespace

template <class T>
Draft<T> fit_nodes(const Fit<T>& fit, const Matrix<double>& profile, bool may_standardise_rows) {
  const NetworkOptions& options = fit.data.options;
  Network<T> network;
  network.profile = profile;
  const double optimism = build_features(fit, may_standardise_rows, network);
  if (options.sentinels)
    network.linear_nodes = add_sentinels(network.chain, profile, fit.data.sampler.population());
  Readout<T> readout = solve_readout(fit, network);
  network.solver = readout.solver;
  network.hinge = readout.hinge;
  readout.held_out.sober(optimism);
  fit.path.restore(readout);
  const bool chose = network.settings.front.scaling == ScalingKind::kSample &&
                     !scales_by(options, ScalingKind::kSample);
  return {std::move(network), std::move(readout), chose};
}

// The tuning may standardise rows only where that shuts out nothing that matters more.
template <class T>
Draft<T> fit_hidden_layer(const Fit<T>& fit, const Matrix<double>& profile) {
  const bool needs_columns =
      fit.path.has_trend() || (fit.rules.grown && may_prune(fit.data.options));
  if (fit.rules.grown && fit.sizes.grows) {
    if (auto draft = nodes_beside_rules(fit, profile)) return std::move(*draft);
  }
  if (!needs_columns) {
    Draft<T> draft = fit_nodes(fit, profile, true);
    if (!draft.chose_to_standardise_rows || !is_outweighed(fit, draft.readout.held_out))
      return draft;
  }
  return fit_nodes(fit, profile, false);
}

template Draft<float> fit_nodes(const Fit<float>&, const Matrix<double>&, bool);
template Draft<double> fit_nodes(const Fit<double>&, const Matrix<double>&, bool);
template Draft<float> fit_hidden_layer(const Fit<float>&, const Matrix<double>&);
template Draft<double> fit_hidden_layer(const Fit<double>&, const Matrix<double>&);

}  // namespace elmcore::detail
