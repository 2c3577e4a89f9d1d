#include "training/network.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "data/pager.hpp"
#include "platform/monitor.hpp"
#include "training/linear/sentinels.hpp"
#include "training/readout/huber.hpp"
#include "training/rows/typical_rows.hpp"
#include "training/rules/blend.hpp"
#include "training/tuning/sizing.hpp"

namespace elmcore {
namespace {

constexpr Index kRowsForEachRelevance = 40;

enum NetworkDraw : std::uint64_t { kForSampler, kForFeatures, kForRules };

// More nodes are never worse under a tuned alpha, so time and the model's size are what limit them.
Index default_most_nodes(Index rows, Index inputs) {
  constexpr double kOperations = 4e11, kWeights = 1.6e7;
  const double nodes = std::min(std::sqrt(kOperations / static_cast<double>(rows)),
                                kWeights / static_cast<double>(inputs));
  return std::llround(std::clamp(nodes, 1000.0, 4000.0) / 100) * 100;
}

// Beyond this many, more nodes change no setting but alpha, which grows in proportion.
Index nodes_to_tune_for(Index rows) { return std::max<Index>(2 * rows, 1000); }

// The number of equally strong directions that would give rows as little in common as these have:
// (Σ λ)² / Σ λ² over the eigenvalues of their covariance.
template <class T>
double effective_directions(const Rows<T>& rows, const RowSampler& sampler,
                            const Scaling& scaling) {
  const Sample<T> sample = sampler.draw(rows, 128);
  const Chain<T> scale(scaling);
  const Matrix<T> x = read_all(ChainSource<T>(scale, sample.x), "X");
  Matrix<T> products = product<T>(x, x.transpose());
  const double variance = products.diagonal().mean();
  products.diagonal().setZero();
  return variance * variance * static_cast<double>(x.rows() * (x.rows() - 1)) /
         (products.squaredNorm() + 1e-300);
}

// An encoder that is narrower than its input drops directions at random. Where a few hold most of
// the variance, as in images, that loses nothing. Otherwise it is widened, while time allows.
template <class T>
Index default_width(const Rows<T>& rows, const RowSampler& sampler,
                    const ColumnStatistics& statistics) {
  constexpr Index kUsual = 700, kWidest = 2048;
  const Index inputs = rows.x.cols;
  if (std::min(inputs, sampler.population()) <= kUsual)
    return std::min({inputs, 4 * sampler.population(), kUsual});
  if (inputs > kWidest) return kUsual;
  const Scaling scaling = statistics.scaling(ScalingKind::kRange);
  return effective_directions(rows, sampler, scaling) < 0.5 * kUsual ? kUsual : inputs;
}

// So that a hopeless job fails before any pass over the rows.
template <class T>
void require_least_memory(const Table& x, const NetworkOptions& options) {
  if (options.design.kernel) require_kernel_memory<T>(x.rows, x.cols, x);
  if (options.nodes) require_readout_memory<T>(x.rows, 1, *options.nodes, 1, x);
}

bool scales_by(const NetworkOptions& options, ScalingKind kind) {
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
        typical(x, rows.weights, sampler, of_all) {}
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

bool may_prune(const NetworkOptions& options) { return options.pruned_nodes || options.most_bytes; }

// A regressor's intervals have a readout of their own.
template <class T>
NodeBytes node_bytes(const Survey<T>& data) {
  const bool labels = data.targets.classify() || data.targets.signs();
  const Index readout = (labels ? 1 : 2) * data.targets.cols(), item = sizeof(T);
  return {item * (data.rows.x.cols + 1 + readout), item * (4 + readout)};
}

struct Sizes {
  std::vector<Index> encoder_widths;
  Index most_nodes;
  Index tuned_nodes;  // for which the settings are chosen
  bool grows;
  bool leaps;  // to most_nodes, unless a short growth shows that few nodes are enough
};

// Encoders that narrow many inputs make each node cheap, and such data may gain from nodes far
// beyond what growth can afford. So a classifier may then take as many as it can solve by
// iterating. Returns 0 otherwise.
template <class T>
Index nodes_to_iterate(const Survey<T>& data, const std::vector<Index>& widths) {
  constexpr Index kRowsForEachNode = 5, kMostNodes = 10'000;
  const NetworkOptions& options = data.options;
  const Table& x = data.rows.x;
  if (widths.empty() || widths.back() >= x.cols || options.design.ridge_encoders ||
      options.encoder_widths || options.nodes || options.most_nodes)
    return 0;
  ReadoutProblem problem;
  problem.asked = options.solver;
  problem.single = std::is_same_v<T, float>;
  problem.rows = x.rows;
  problem.distinct_rows = data.sampler.population();
  problem.nodes = std::min(problem.distinct_rows / kRowsForEachNode / 100 * 100, kMostNodes);
  problem.labels = data.targets.classify();
  problem.one_solve = !options.pruned_nodes;
  problem.targets = data.targets.cols();
  problem.remote = engine_for(x)->remote();
  problem.ridge = options.choices.alpha.has_value();
  return choose_readout(problem).hinge ? problem.nodes : 0;
}

template <class T>
Sizes choose_sizes(const Survey<T>& data) {
  const NetworkOptions& options = data.options;
  const Table& x = data.rows.x;
  const Index population = data.sampler.population();
  std::vector<Index> widths =
      options.encoder_widths
          ? *options.encoder_widths
          : std::vector(2, default_width(data.rows, data.sampler, data.typical.statistics));
  const Index inputs = widths.empty() ? x.cols : widths.back();
  const Index iterated = nodes_to_iterate(data, widths);
  const bool grows = !options.nodes && options.solver != Solver::kIterative && iterated == 0;
  Index most = population;
  if (!options.design.kernel) {
    most = std::max(default_most_nodes(population, inputs), iterated);
    if (!options.design.has_additive_nodes()) most = std::min(most, population);
    most = options.nodes.value_or(options.most_nodes.value_or(most));
    require_readout_memory<T>(x.rows, inputs, most, data.targets.cols(), x);
  }
  Index tuned = grows ? std::min(most, nodes_to_tune_for(population)) : most;
  // The best few of many nodes want settings between those of the two sizes.
  Index kept = options.pruned_nodes.value_or(0);
  if (options.most_bytes && kept == 0)
    kept = std::max<Index>(*options.most_bytes / node_bytes(data).node, 1);
  if (kept > 0 && kept < tuned) tuned = std::llround(std::sqrt(static_cast<double>(kept * tuned)));
  return {std::move(widths), most, tuned, grows, iterated > 0};
}

template <class T>
LinearPath<T> fit_linear_path(const Survey<T>& data) {
  if (!data.options.linear) return LinearPath<T>(data.rows);
  return LinearPath<T>(data.rows, data.targets, data.sampler, data.typical,
                       scales_by(data.options, ScalingKind::kSample), data.options.solver);
}

// Pruning's judges must not have helped to grow its candidates.
template <class T>
Sample<T> sample_for_rules(const Rows<T>& rows, const RowSampler& sampler, Index count,
                           bool prunes) {
  Sample<T> sample = sampler.miniature(rows, count);
  if (!prunes) return sample;
  const Vector<double> kept = Split(sampler, rows.weights).kept(rows.weights, rows.x.rows);
  const RowGroups copies = sampler.groups(sample.x.rows);
  for (Index i = 0; i < sample.x.rows; ++i) {
    if (kept[copies[i].front()] == 0) sample.weights[i] = sample.validation_weights[i] = 0;
  }
  return sample;
}

struct RuleSearch {
  Scaling scaling;                          // of their input
  std::optional<GrownRules> grown = {};     // if the model may keep them
  RowVector<double> relevance = {};         // see ColumnStatistics
  std::vector<FoldRelevance> by_fold = {};  // empty unless the relevance could flatter the rows
};

template <class T>
RuleSearch search_rules(const Survey<T>& data, const Rows<T>& rows) {
  const NetworkOptions& options = data.options;
  const bool per_sample = scales_by(options, ScalingKind::kSample);
  RuleSearch found{
      data.typical.statistics.scaling(per_sample ? ScalingKind::kSample : ScalingKind::kStandard)};
  if (const Index count = data.rule_rows(data.sampler.distinct())) {
    found.grown = grow_rules(sample_for_rules(rows, data.sampler, count, may_prune(options)),
                             found.scaling, data.targets.classify(), data.random.spawn(kForRules));
  }
  if (!found.grown) {
    if (scales_by(options, ScalingKind::kRelevance)) found.relevance.setOnes(rows.x.cols);
    return found;
  }
  found.relevance = found.grown->relevance;
  // A relevance is one number for each column. With many rows for each, it flatters them by under
  // 1%.
  if (found.grown->held_out.rows() < kRowsForEachRelevance * rows.x.cols)
    found.by_fold = found.grown->by_fold;
  if (!options.rules) found.grown.reset();
  return found;
}

template <class T>
Architecture<T> draw_architecture(const Survey<T>& data, const Sizes& sizes) {
  const Table& x = data.rows.x;
  Architecture<T> architecture(data.options.design, x.cols, sizes.encoder_widths, x.rows,
                               sizes.most_nodes, data.random.spawn(kForFeatures));
  architecture.fista_iteration = engine_for<T>(x)->fista_iteration();
  architecture.thins = data.options.opens_stream;
  if (data.options.solver == Solver::kExact) architecture.truncates = false;
  return architecture;
}

// What the later stages of one fit share.
template <class T>
struct Fit {
  const Survey<T>& data;
  const Sizes& sizes;
  const LinearPath<T>& path;
  const RuleSearch& rules;
  const Architecture<T>& architecture;

  // For the survey's weights.
  std::optional<double> given_alpha() const {
    return data.weights.alpha(data.options.choices.alpha);
  }

  Blend blend_with_rules(const HeldOut& held) const {
    return blend(held, *rules.grown, data.targets.classify());
  }

  ReadoutOptions readout_options() const {
    const bool labels = data.targets.classify() || data.targets.signs();
    ReadoutOptions options;
    options.solver = data.options.solver;
    options.labels = labels && !data.options.opens_stream;
    options.ridge = given_alpha() || data.targets.signs();
    options.spread = !labels && !data.options.opens_stream;
    options.resumable = data.options.resumable;
    return options;
  }
};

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
      fit.path.clocks()};
  Choices choices = data.options.choices;
  choices.alpha = fit.given_alpha();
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
    const double factor = static_cast<double>(network.chain.outputs()) / static_cast<double>(nodes);
    return before && rules_suffice(*before, *last, std::log2(factor));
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
Readout<T> pruned_readout(const Fit<T>& fit, bool with_rules, Network<T>& network) {
  const Rows<T>& rows = fit.path.rows();
  const RowSampler& sampler = fit.data.sampler;
  const double alpha = network.settings.alpha;
  if (with_rules) add_rules(network.chain, *fit.rules.grown, fit.rules.scaling);
  const NetworkOptions& options = fit.data.options;
  PruningLimit limit{options.pruned_nodes.value_or(0), options.most_bytes};
  if (limit.bytes) limit.each = node_bytes(fit.data);
  Pruned<T> pruned = prune(network.chain, rows, sampler, alpha, limit);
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
  bool with_rules = fit.rules.grown.has_value();
  const auto prunes = [&] {
    const auto rules = static_cast<Index>(with_rules ? fit.rules.grown->rules.size() : 0);
    const Index nodes = network.chain.outputs();
    return (options.pruned_nodes && *options.pruned_nodes < nodes + rules) ||
           (options.most_bytes && *options.most_bytes < node_bytes(fit.data).of(nodes, rules));
  };
  if (fit.sizes.leaps) {
    if (auto readout = readout_of_few_nodes(fit, network)) return std::move(*readout);
  }
  if (fit.sizes.grows) {
    const double tuned_alpha = network.settings.alpha;
    Readout<T> readout = grown_readout(fit, network);
    // Rules that add nothing to all the nodes would only fit noise beside a few.
    with_rules = with_rules && fit.blend_with_rules(readout.held_out).of_rules > 0;
    if (!prunes()) return readout;
    if (options.most_bytes || *options.pruned_nodes > 0) network.settings.alpha = tuned_alpha;
  }
  if (prunes()) return pruned_readout(fit, with_rules, network);
  ReadoutOptions once = fit.readout_options();
  once.may_iterate = true;
  return fit_readout(network.chain, fit.path.rows(), fit.data.sampler, network.settings.alpha,
                     once);
}

// A network whose chain ends with its hidden layer, and the readout that is to follow.
template <class T>
struct Draft {
  Network<T> network;
  Readout<T> readout;
  // Rules and the linear path then cannot join it, as they need each column as it is.
  bool chose_to_standardise_rows = false;
};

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

// Whether the linear path or the rules would get most of the scores.
template <class T>
bool is_outweighed(const Fit<T>& fit, const HeldOut& held) {
  return fit.path.share_beside(held) > 0.5 ||
         (fit.rules.grown && fit.blend_with_rules(held).of_rules > 0.5);
}

// The tuning may standardise rows only where that shuts out nothing that matters more.
template <class T>
Draft<T> fit_hidden_layer(const Fit<T>& fit, const Matrix<double>& profile) {
  const bool needs_columns =
      fit.path.has_trend() || (fit.rules.grown && may_prune(fit.data.options));
  if (!needs_columns) {
    Draft<T> draft = fit_nodes(fit, profile, true);
    if (!draft.chose_to_standardise_rows || !is_outweighed(fit, draft.readout.held_out))
      return draft;
  }
  return fit_nodes(fit, profile, false);
}

// Returns the linear fit's share of the scores.
template <class T>
double make_room_for_linear_path(const LinearPath<T>& path, const NetworkOptions& options,
                                 Draft<T>& draft) {
  double share = draft.chose_to_standardise_rows ? 0 : path.share_beside(draft.readout.held_out);
  // Nodes of the least gain are a second linear fit, and what else they hold is noise.
  if (options.opens_stream && share >= 0.5 && draft.network.settings.gain < 0.1)
    share = std::max(share, 1 - options.least_share_of_nodes);
  path.make_room(share, draft.readout);
  return share;
}

// Returns the factor by which that shrinks the scores so far, for each target.
template <class T>
RowVector<double> join_rules(const Fit<T>& fit, Draft<T>& draft) {
  const Index targets = fit.data.targets.cols();
  if (!fit.rules.grown || draft.network.pruned || draft.chose_to_standardise_rows)
    return RowVector<double>::Ones(targets);
  GrownRules rules = *fit.rules.grown;
  fit.path.restore(rules);
  Blend both = blend(draft.readout.held_out, rules, fit.data.targets.classify());
  if (!(both.of_rules > 0)) return RowVector<double>::Ones(targets);
  add_rules(draft.network.chain, rules, fit.rules.scaling);
  draft.readout.layer = blended(std::move(draft.readout.layer), rules, both);
  draft.readout.held_out = std::move(both.held_out);
  return both.of_random.lines.row(PlattScaling::kSlope);
}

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

template <class T>
Network<T> train_on_all(const Table& x, const Targets& targets, const double* weights,
                        const NetworkOptions& options) {
  require_least_memory<T>(x, options);
  Survey<T> data(x, targets, weights, options);
  const Sizes sizes = choose_sizes(data);
  ColumnStatistics& statistics = data.typical.statistics;
  const Matrix<double> profile = statistics.profile();
  if (options.opens_stream) statistics.guess_constant_columns();
  const LinearPath<T> path = fit_linear_path(data);
  const RuleSearch rules = search_rules(data, path.rows());
  statistics.relevance = rules.relevance;
  const Architecture<T> architecture = draw_architecture(data, sizes);

  const Fit<T> fit{data, sizes, path, rules, architecture};
  Draft<T> draft = fit_hidden_layer(fit, profile);
  const double of_linear = make_room_for_linear_path(path, options, draft);
  const RowVector<double> shrink = join_rules(fit, draft);
  return conclude(fit, std::move(draft), of_linear, shrink);
}

// For a kernel, where a row of no weight must not become a node.
template <class T>
Network<T> train_on_weighted_rows(const Table& x, const Targets& targets, const double* weights,
                                  const NetworkOptions& options) {
  column_extent(x, {}, "X");  // which refuses NaN
  largest_finite_magnitude(targets.values, "y");
  const UnitWeights unit(weights, x.rows);
  std::vector<Index> present;
  std::vector<double> kept;
  std::vector<std::int64_t> subjects;
  for (Index row = 0; row < x.rows; ++row) {
    if (unit.view()[row] == 0) continue;
    present.push_back(row);
    kept.push_back(weights[row]);
    if (targets.subjects) subjects.push_back(targets.subjects[row]);
  }
  require_kernel_memory<T>(static_cast<Index>(present.size()), x.cols, x);
  const Pager::Page rows = engine_for(x)->subset(present);
  const Pager::Page values = copy_rows(targets.values, present);
  return train_on_all<T>(
      rows.rows,
      {values.rows, targets.classes, targets.signs, targets.subjects ? subjects.data() : nullptr},
      kept.data(), options);
}

// In the precision that the model will predict in.
template <class T>
Matrix<double> predictions_of(const Chain<T>& model, const Table& x) {
  if constexpr (std::is_same_v<T, float>) {
    if (drowns_in_rounding(model)) return forward<double>(Chain<double>(model.records()), x);
  }
  return forward<double>(model, x);
}

template <class T>
Network<T> train_by_huber(const Table& x, const Targets& given, const double* weights,
                          const NetworkOptions& options) {
  if (given.classes > 0 || given.signs || options.design.kernel)
    throw std::invalid_argument("Huber's loss is for real targets, and not for a kernel");
  // While the tuning is free to change the layer, the rounds cannot settle closely.
  const Choices& choices = options.choices;
  const bool fixed =
      options.nodes && choices.alpha && choices.gain && choices.activation && choices.scaling;
  const int most_rounds = fixed ? 100 : 8;
  const double tolerance = fixed ? 1e-5 : 0.1;
  HuberTargets tamed(given.values, {weights});
  Targets targets = given;
  targets.measured = given.values;
  for (int round = 1;; ++round) {
    targets.values = engine_for(x)->place_targets(tamed.values());
    Network<T> network = train_on_all<T>(x, targets, weights, options);
    if (round == most_rounds || tamed.update(predictions_of(network.chain, x), tolerance))
      return network;
  }
}

}  // namespace

template <class T>
Network<T> train_network(const Table& x, const Targets& targets, const double* weights,
                         const NetworkOptions& options) {
  if (options.huber) return train_by_huber<T>(x, targets, weights, options);
  if (options.design.kernel && weights)
    return train_on_weighted_rows<T>(x, targets, weights, options);
  return train_on_all<T>(x, targets, weights, options);
}

#define ELMCORE_INSTANTIATE(T)                                                      \
  template Network<T> train_network<T>(const Table&, const Targets&, const double*, \
                                       const NetworkOptions&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
