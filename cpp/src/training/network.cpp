#include "training/network.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "data/pager.hpp"
#include "training/fit.hpp"
#include "training/readout/huber.hpp"
#include "training/rows/directions.hpp"

namespace elmcore {
namespace {

using detail::Draft, detail::Fit, detail::RuleSearch, detail::Sizes, detail::Survey;
using detail::may_prune, detail::scales_by;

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

template <class T>
RuleSearch search_rules(const Survey<T>& data, const Rows<T>& rows) {
  const NetworkOptions& options = data.options;
  const bool per_sample = scales_by(options, ScalingKind::kSample);
  RuleSearch found{
      data.typical.statistics.scaling(per_sample ? ScalingKind::kSample : ScalingKind::kStandard)};
  if (const Index count = data.rule_rows(data.sampler.distinct())) {
    found.grown =
        grow_rules(sample_for_rules(rows, data.sampler, count, may_prune(options)), found.scaling,
                   data.targets.classify(), data.random.spawn(detail::kForRules));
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
  Blend both = blend(draft.readout.held_out, rules.held_out, fit.data.targets.classify());
  if (!(both.of_rival > 0)) return RowVector<double>::Ones(targets);
  add_rules(draft.network.chain, rules, fit.rules.scaling);
  draft.readout.layer = blended(std::move(draft.readout.layer), rules, both);
  draft.readout.held_out = std::move(both.held_out);
  return both.of_random.lines.row(PlattScaling::kSlope);
}

// A linear path that would take most of the bytes is imitated too, and `shrink` then shuts it.
template <class T>
void imitate_within_limit(const Fit<T>& fit, Draft<T>& draft, double of_linear,
                          RowVector<double>& shrink) {
  const Survey<T>& data = fit.data;
  const PruningLimit limit = pruning_limit(data);
  Chain<T> teacher = draft.network.chain;
  if (limit.bytes && !fit.path.has_trend() && limit.each.node * shrink.size() > *limit.bytes / 2) {
    fit.path.join(teacher, draft.readout, of_linear * shrink);
    shrink.setZero();
  }
  teacher.add(std::move(draft.readout.layer));
  draft.readout = imitate(teacher, draft.readout.held_out, data.targets.classify(), data.rows,
                          data.sampler, limit, fit.readout_options(), draft.network.chain);
  draft.network.pruned = true;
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
  if (auto network = train_beside_logistic(data, sizes, profile)) return std::move(*network);
  const LinearPath<T> path = fit_linear_path(data);
  const RuleSearch rules = search_rules(data, path.rows());
  statistics.relevance = rules.relevance;
  const Architecture<T> architecture = draw_architecture(data, sizes);

  const Fit<T> fit{data, sizes, path, rules, architecture};
  Draft<T> draft = fit_hidden_layer(fit, profile);
  const double of_linear = make_room_for_linear_path(path, options, draft);
  RowVector<double> shrink = join_rules(fit, draft);
  if (!draft.network.pruned && is_over_limit(data, draft.network.chain))
    imitate_within_limit(fit, draft, of_linear, shrink);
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
