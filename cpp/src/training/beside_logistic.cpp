// The model for embeddings: a logistic regression, and as many untuned nodes as are worth their
// time.
#include "training/fit.hpp"
#include "training/linear/logistic.hpp"

namespace elmcore::detail {
namespace {

// Among many columns, rows lie about equally far apart, so one Gaussian kernel suits most tables.
template <class T>
Choices usual_choices(const Survey<T>& data, ScalingKind scaling, Index nodes) {
  constexpr double kAlphaForEachNode = 0.05;
  const double copies =
      data.rows.weights.total(data.rows.x.rows) / static_cast<double>(data.sampler.population());
  Choices choices = data.options.choices;
  choices.scaling = choices.scaling.value_or(scaling);
  choices.activation = choices.activation.value_or(Activation::kSine);
  choices.gain = choices.gain.value_or(1);
  choices.alpha = kAlphaForEachNode * copies * static_cast<double>(nodes);
  return choices;
}

template <class T>
bool may_try_logistic(const Survey<T>& data, const Sizes& sizes) {
  const NetworkOptions& options = data.options;
  return options.rules && options.linear && data.targets.classify() && sizes.grows &&
         !options.opens_stream && !options.pruned_nodes &&
         !scales_by(options, ScalingKind::kSample) && !scales_by(options, ScalingKind::kRelevance);
}

}  // namespace

template <class T>
std::optional<Network<T>> train_beside_logistic(const Survey<T>& data, const Sizes& sizes,
                                                const Matrix<double>& profile) {
  constexpr Index kFew = 100, kFirst = 500, kMost = 2000;  // nodes
  constexpr double kHopeless = 1.4, kWinning = 0.8;        // their loss, over the line's
  constexpr double kUsualShare = 0.7;                      // of the line
  // Below this, nodes that had all rows would get too large a share beside a line that had not.
  constexpr Index kRowsForFairJudges = 5000;
  // The line takes as many bytes as a node for each class.
  const Index room = data.options.most_bytes
                         ? *data.options.most_bytes / node_bytes(data).node - data.targets.cols()
                         : kMost;
  if (!may_try_logistic(data, sizes) || room < 1) return std::nullopt;
  const ColumnStatistics& statistics = data.typical.statistics;
  const std::optional<ScalingKind> scaling = diffuse_scaling(data.rows, data.sampler, statistics);
  if (!scaling) return std::nullopt;
  const Split split(data.sampler, data.rows.weights);
  const std::optional<LinearFit> line =
      fit_logistic<T>({data.rows.x, data.targets, data.typical.calm()}, data.sampler, split,
                      statistics.scaling(*scaling), data.random.spawn(kForLogistic));
  if (!line) return std::nullopt;

  const LinearPath<T> path(data.rows, *line);
  const RuleSearch no_rules{};
  const Architecture<T> architecture = draw_architecture(data, sizes);
  const Index most = std::min({kMost, sizes.most_nodes, room});
  std::vector<std::pair<Index, double>> curve;
  std::optional<Draft<T>> draft;
  const auto attempt = [&](Index nodes) {
    const QuickTrial trial{
        usual_choices(data, *scaling, nodes), most,
        data.sampler.population() < kRowsForFairJudges ? &split.absent : nullptr};
    draft =
        fit_nodes<T>({data, {{}, nodes, nodes, false, false}, path, no_rules, architecture, &trial},
                     profile, false);
    HeldOut held = draft->readout.held_out, odds = line->held_out;
    curve.emplace_back(nodes, held_out_error(held));
    keep_common_judges(held, odds);
    return blend(held, odds.scores, true, kUsualShare);
  };
  const auto ratio = [](const Blend& both) {
    return both.decided ? both.of_random_alone.value / both.of_rival_alone.value : 1;
  };
  Blend both = attempt(std::min(kFirst, most));
  if (most > kFirst && ratio(both) >= kWinning && ratio(both) < kHopeless) both = attempt(most);
  if (ratio(both) < kWinning) return std::nullopt;  // the classes are far from linear
  if (both.of_rival == 1 && most > kFew) both = attempt(kFew);

  std::sort(curve.begin(), curve.end());
  draft->network.growth = std::move(curve);
  draft->readout.layer = both.of_random.into(std::move(draft->readout.layer));
  draft->readout.held_out = std::move(both.held_out);
  Network<T> network = conclude<T>({data, sizes, path, no_rules, architecture}, std::move(*draft),
                                   both.of_rival, RowVector<double>::Ones(data.targets.cols()));
  network.node_bytes += node_bytes(data).node * network.linear_nodes;
  return network;
}

template std::optional<Network<float>> train_beside_logistic(const Survey<float>&, const Sizes&,
                                                             const Matrix<double>&);
template std::optional<Network<double>> train_beside_logistic(const Survey<double>&, const Sizes&,
                                                              const Matrix<double>&);

}  // namespace elmcore::detail
