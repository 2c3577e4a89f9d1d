#include "training/network.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "data/pager.hpp"
#include "platform/monitor.hpp"
#include "training/linear/sentinels.hpp"
#include "training/readout/iterated_readout.hpp"
#include "training/rows/typical_rows.hpp"
#include "training/rules/blend.hpp"
#include "training/tuning/sizing.hpp"

namespace elmcore {
namespace {

constexpr Index kRowsForEachRelevance = 40;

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

// What the steps of one fit share.
template <class T>
struct Fit {
  const NetworkOptions& options;
  const Rows<T>& rows;
  const RowSampler& sampler;
  const ScaledTargets<T>& targets;
  std::optional<double> given_alpha;
  Network<T>& network;  // whose chain ends with the hidden layer
  const std::optional<GrownRules>& rules;
  const Scaling& of_rules;

  Extras extras() const {
    const bool labels = targets.classify() || targets.signs();
    return {options.resumable, !labels && !options.opens_stream, options.solver,
            labels && !options.opens_stream};
  }
};

// A tuned alpha may be too small for the rounding errors of the whole kernel matrix.
template <class T>
Readout<T> kernel_readout(const Fit<T>& fit) {
  double& alpha = fit.network.settings.alpha;
  for (int attempt = 0; attempt < (fit.given_alpha ? 1 : 8); ++attempt, alpha *= 4) {
    if (auto readout = fit_kernel_readout(fit.network.chain, fit.rows, fit.sampler, alpha))
      return std::move(*readout);
  }
  throw std::invalid_argument(
      "the kernel matrix overflows, or alpha is lost in its rounding errors; raise alpha, lower "
      "gamma or degree, or use dtype='float64'");
}

template <class T>
Readout<T> grown_readout(const Fit<T>& fit, Index tuned_for, Extras extras) {
  Network<T>& network = fit.network;
  const double per_node = network.settings.alpha / static_cast<double>(tuned_for);
  const auto alpha_for = [&](Index nodes, double least) {
    return fit.given_alpha.value_or(std::max(per_node * static_cast<double>(nodes), least));
  };
  std::optional<Blend> last;
  const auto enough = [&](Index nodes, const HeldOut& held) {
    if (!fit.rules) return false;
    const auto before = std::exchange(last, blend(held, *fit.rules, fit.targets.classify()));
    const double factor = static_cast<double>(network.chain.outputs()) / static_cast<double>(nodes);
    return before && rules_suffice(*before, *last, std::log2(factor));
  };
  Grown<T> grown =
      grow(network.chain, fit.rows, fit.sampler, alpha_for, fit.targets.classify(), extras, enough);
  network.chain = std::move(grown.features);
  network.settings.alpha = grown.alpha;
  network.growth = std::move(grown.curve);
  return std::move(grown.readout);
}

// The final readout's own held-out scores would flatter it, since those rows helped to choose its
// nodes.
template <class T>
Readout<T> pruned_readout(const Fit<T>& fit, Index count, bool with_rules) {
  Network<T>& network = fit.network;
  const double alpha = network.settings.alpha;
  if (with_rules) add_rules(network.chain, *fit.rules, fit.of_rules);
  Pruned<T> pruned = prune(network.chain, fit.rows, fit.sampler, alpha, count);
  network.chain = std::move(pruned.features);
  Readout<T> readout = fit_readout(network.chain, fit.rows, fit.sampler, alpha, fit.extras());
  readout.held_out = std::move(pruned.held_out);
  network.pruned = true;
  return readout;
}

template <class T>
Readout<T> final_readout(const Fit<T>& fit, Index tuned_for) {
  if (fit.options.design.kernel) return kernel_readout(fit);
  bool with_rules = fit.rules.has_value();
  const auto prunes = [&] {
    const auto rules = static_cast<Index>(with_rules ? fit.rules->rules.size() : 0);
    return fit.options.pruned_nodes &&
           *fit.options.pruned_nodes < fit.network.chain.outputs() + rules;
  };
  const double tuned_alpha = fit.network.settings.alpha;
  if (!fit.options.nodes && fit.options.solver != Solver::kIterative) {
    Readout<T> readout = grown_readout(fit, tuned_for, fit.extras());
    // Rules that add nothing to all the nodes would only fit noise beside a few.
    with_rules =
        with_rules && blend(readout.held_out, *fit.rules, fit.targets.classify()).of_rules > 0;
    if (!prunes()) return readout;
    if (*fit.options.pruned_nodes > 0) fit.network.settings.alpha = tuned_alpha;
  }
  if (prunes()) return pruned_readout(fit, *fit.options.pruned_nodes, with_rules);
  if constexpr (std::is_same_v<T, float>) {
    const Layer<T>& hidden = fit.network.chain.layer(-1);
    const ReadoutMethod method = choose_readout(
        {fit.options.solver, true, fit.rows.x.rows, hidden.weights.cols(), fit.extras().labels,
         false, true, fit.targets.cols(), fit.sampler.population(),
         engine_for(fit.rows.x)->remote(), fit.given_alpha || fit.targets.signs()});
    if (method.iterations > 0) {
      auto readout = iterated_readout(fit.network.chain, fit.rows, fit.sampler, tuned_alpha,
                                      fit.options.resumable, method);
      if (readout) return std::move(*readout);
    }
  }
  return fit_readout(fit.network.chain, fit.rows, fit.sampler, fit.network.settings.alpha,
                     fit.extras());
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
    if (kept[copies[i].front()] == 0) sample.weights[i] = sample.say[i] = 0;
  }
  return sample;
}

// Tunes the features, and builds them up to the hidden layer. Returns the tuning's optimism.
template <class T>
double build_features(Network<T>& network, const TuningProblem<T>& problem, const Choices& choices,
                      Index nodes) {
  const Architecture<T>& architecture = problem.architecture;
  const Tuning tuning = tune(problem, choices);
  const Settings& settings = network.settings = tuning.settings;
  Stage stage("features", 1);
  Front<T> front =
      FrontBuilder<T>(architecture, problem.statistics, problem.rows.x, problem.typical)
          .build(settings.front, nodes);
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

template <class T>
Network<T> train_on_all(const Table& x, const Targets& given, const double* row_weights,
                        const NetworkOptions& options) {
  const Design& design = options.design;
  if (design.kernel) require_kernel_memory<T>(x.rows, x.cols, x);
  if (options.nodes) require_readout_memory<T>(x.rows, 1, *options.nodes, 1, x);  // before any pass
  const UnitWeights weights(row_weights, x.rows);
  const ScaledTargets<T> targets(given, weights.view());
  const Random random(options.seed);
  const Rows<T> whole{x, targets, weights.view()};
  ColumnStatistics of_all(x, whole.weights, "X");
  const Scaling standard = of_all.scaling(ScalingKind::kStandard);
  // The search for near copies would be much of a small, plain fit that has no alpha to tune.
  const bool by_relevance = options.choices.scaling == ScalingKind::kRelevance;
  const auto for_rules = [&](Index population) {
    return options.rules || by_relevance ? rows_for_rules(population, x.cols, targets.cols()) : 0;
  };
  const RowSampler sampler(
      x, given, whole.weights, random.stream(0),
      options.choices.alpha && options.nodes && !options.linear ? nullptr : &standard,
      std::max(RowSampler::kMostRows, for_rules(x.rows)));
  TypicalRows typical(x, whole.weights, sampler, std::move(of_all));
  ColumnStatistics& statistics = typical.statistics;
  const Index population = sampler.population();
  const std::vector<Index> widths = options.encoder_widths
                                        ? *options.encoder_widths
                                        : std::vector(2, default_width(whole, sampler, statistics));
  const Index inputs = widths.empty() ? x.cols : widths.back();
  Index most = default_most_nodes(population, inputs);
  if (!design.has_additive_nodes()) most = std::min(most, population);
  most = design.kernel ? population : options.nodes.value_or(options.most_nodes.value_or(most));
  if (!design.kernel) require_readout_memory<T>(x.rows, inputs, most, targets.cols(), x);
  Index tuned_for = options.nodes || options.solver == Solver::kIterative
                        ? most
                        : std::min(most, nodes_to_tune_for(population));
  // The best few of many nodes want settings between those of the two sizes.
  if (const Index kept = options.pruned_nodes.value_or(0); kept > 0 && kept < tuned_for)
    tuned_for = std::llround(std::sqrt(static_cast<double>(kept * tuned_for)));
  const Matrix<double> profile = statistics.profile();
  if (options.opens_stream) statistics.guess_constant_columns();

  const bool per_sample = options.choices.scaling == ScalingKind::kSample;
  const LinearPath<T> path =
      options.linear ? LinearPath<T>(whole, targets, sampler, typical, per_sample, options.solver)
                     : LinearPath<T>(whole);
  const Rows<T>& rows = path.rows();
  const Scaling of_rules =
      statistics.scaling(per_sample ? ScalingKind::kSample : ScalingKind::kStandard);
  std::optional<GrownRules> rules;
  if (const Index count = for_rules(sampler.distinct())) {
    rules = grow_rules(sample_for_rules(rows, sampler, count, options.pruned_nodes.has_value()),
                       of_rules, targets.classify(), random.stream(2));
  }
  if (rules) statistics.relevance = rules->relevance;
  if (!rules && by_relevance) statistics.relevance.setOnes(x.cols);
  // A relevance is one number for each column. With many rows for each, it flatters them by under
  // 1%.
  std::vector<FoldRelevance> by_fold;
  if (rules && rules->held_out.rows() < kRowsForEachRelevance * x.cols) by_fold = rules->by_fold;
  if (!options.rules) rules.reset();

  Architecture<T> architecture(design, x.cols, widths, x.rows, most, random.stream(1));
  architecture.fista_iteration = engine_for<T>(x)->fista_iteration();
  architecture.thins = options.opens_stream;
  if (options.solver == Solver::kExact) architecture.prunes = false;
  const TuningProblem<T> problem{
      architecture,
      statistics,
      rows,
      typical.weights(),
      sampler,
      tuned_for,
      {targets.classify(), targets.signs() ? &targets.scaling() : nullptr},
      by_fold.empty() ? nullptr : &by_fold,
      path.clocks()};
  Choices choices = options.choices;
  choices.alpha = weights.alpha(choices.alpha);
  choices.least_alpha /= weights.divisor();
  // Rules and the linear path need each column as it is. If the tuning standardises rows, and they
  // prove to matter more, it runs again.
  choices.per_sample = !path.has_trend() && !(rules && options.pruned_nodes);
  for (;; choices.per_sample = false) {
    Network<T> network;
    network.profile = profile;
    const double optimism = build_features(network, problem, choices, most);
    if (options.sentinels) network.linear_nodes = add_sentinels(network.chain, profile, population);
    Readout<T> readout = final_readout<T>(
        {options, rows, sampler, targets, choices.alpha, network, rules, of_rules}, tuned_for);
    network.solver = readout.solver;
    network.hinge = readout.hinge;
    readout.held_out.sober(optimism);
    path.restore(readout);
    const bool fits_them = per_sample || network.settings.front.scaling != ScalingKind::kSample;
    double of_linear = path.share_beside(readout.held_out);
    if (!fits_them && of_linear > 0.5) continue;
    if (!fits_them) of_linear = 0;
    path.make_room(of_linear, readout);
    RowVector<double> shares = RowVector<double>::Constant(targets.cols(), of_linear);
    if (rules && !network.pruned) {
      path.restore(*rules);  // with a trend, this runs once
      Blend both = blend(readout.held_out, *rules, targets.classify());
      if (!fits_them && both.of_rules > 0.5) continue;
      if (fits_them && both.of_rules > 0) {
        add_rules(network.chain, *rules, of_rules);
        readout.layer = blended(std::move(readout.layer), *rules, both);
        readout.held_out = std::move(both.held_out);
        shares.array() *= both.of_random.lines.row(Tilt::kSlope).array();
      }
    }
    network.rules = network.chain.outputs() - network.chain.last_nodes().outputs();
    double& alpha = network.settings.alpha;
    // A stream learns both parts at once, so a smaller share must be a larger penalty.
    if (options.opens_stream && !choices.alpha) alpha /= std::pow(std::max(1 - of_linear, 0.2), 2);
    Conclusion<T>{given, targets, whole, sampler, path, weights.divisor(), alpha, !choices.alpha}
        .finish(network, std::move(readout), shares, options.opens_stream);
    alpha = options.choices.alpha.value_or(alpha * weights.divisor());
    return network;
  }
}

}  // namespace

template <class T>
Network<T> train_network(const Table& x, const Targets& targets, const double* weights,
                         const NetworkOptions& options) {
  if (!options.design.kernel || !weights) return train_on_all<T>(x, targets, weights, options);
  // A row of no weight must not become a node.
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

#define ELMCORE_INSTANTIATE(T)                                                      \
  template Network<T> train_network<T>(const Table&, const Targets&, const double*, \
                                       const NetworkOptions&);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
