#include "training/rules/grown_rules.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "platform/monitor.hpp"
#include "platform/threads.hpp"
#include "training/rows/judges.hpp"
#include "training/rules/rule_readout.hpp"

namespace elmcore {
namespace {

constexpr std::size_t kFolds = 4;
constexpr Index kMostRules = 800, kMostTrees = 300, kMostLinearTerms = 100;  // in a layer
// While a layer grows, each new node takes this share of the residual that it could explain.
constexpr float kRate = 0.2f;
// A penalty that suits one layer is too much for their average.
constexpr double kPenaltyOfAverage = 0.5;

struct RuleFold {
  Index first, end;  // of the rows that it leaves out
  Random random;
  Line weights;  // 0 for those rows
  Lines scores;
  std::vector<Tree> trees = {};
  Index nodes = 0;
  RowVector<double> gains = {};
};

// The sample's rows, fold after fold. Subjects stay whole, and classes are dealt out evenly. The
// shuffle goes by each row's bins, so that the rules do not depend on the order of the rows.
template <class T>
RowGroups deal(const Sample<T>& sample, const Bins& bins, bool classify, Random random) {
  const Index classes = std::max<Index>(sample.targets.cols(), 2);
  const std::uint64_t salt = random.bits();
  std::vector<std::tuple<Index, std::uint64_t, T>> keys;
  for (Index i = 0; i < sample.x.rows; ++i) {
    std::uint64_t hash = salt;
    for (const std::uint8_t bin : bins.of_rows.row(i)) hash = Random::mix(hash + bin);
    keys.emplace_back(classify ? best_class(&sample.targets(i, 0), classes) : 0, hash,
                      sample.targets(i, 0));
  }
  std::vector<Index> order(keys.size()), ranks(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return keys[a] < keys[b]; });
  for (Index rank = 0; rank < sample.x.rows; ++rank) ranks[order[rank]] = rank;
  return deal_into_folds(sample.subjects, ranks, kFolds);
}

// Adds a tree, and returns the loss on the rows that are left out.
double grow_one(RuleFold& fold, const RuleRows& rows, const Bins& bins,
                const Line& validation_weights) {
  Likelihood::Slopes slopes = rows.likelihood.at(fold.scores, rows.truths, fold.weights);
  Found found = find_tree(bins, slopes, fold.random);
  Matrix<float> nodes(found.tree.size(), fold.scores.cols());
  Tree unit = found.tree;
  for (Node& node : unit) node.size = 1;
  Lines gates;
  evaluate(unit, rows.columns, 0, nodes, gates);
  for (Index j = 0; j < nodes.rows(); ++j) {
    const auto node = Line::Map(&nodes(j, 0), nodes.cols());
    const Line pull = node * slopes.curvatures;
    const float stiffness = (pull * node).sum() + 1;
    for (Index k = 0; k < fold.scores.rows(); ++k) {
      const float weight = (slopes.residuals.row(k) * node).sum() / stiffness;
      slopes.residuals.row(k) -= weight * pull;
      fold.scores.row(k) += kRate * std::clamp(weight, -5.f, 5.f) * node;
    }
    fold.gains[found.tree[j].rule.column] += found.gains[j];
  }
  fold.nodes += nodes.rows();
  if (!found.tree.empty()) fold.trees.push_back(std::move(found.tree));
  const Index count = fold.end - fold.first;
  return rows.likelihood
      .at(fold.scores.middleCols(fold.first, count), rows.truths.middleCols(fold.first, count),
          validation_weights.segment(fold.first, count))
      .loss;
}

// It goes on for a while past the best held-out loss, as the readout can use more nodes than a
// greedy sum can.
void grow_layers(std::vector<RuleFold>& folds, const RuleRows& rows, const Bins& bins,
                 const Line& validation_weights) {
  double least = std::numeric_limits<double>::infinity();
  std::vector<double> losses(folds.size());
  std::vector<Lines> at_best(folds.size());
  for (Index round = 0, best = 0; round < std::min(best * 3 / 2 + 10, kMostTrees); ++round) {
    parallel_for(static_cast<Index>(folds.size()),
                 [&](Index f) { losses[f] = grow_one(folds[f], rows, bins, validation_weights); });
    Index nodes = 0;
    for (const RuleFold& fold : folds) nodes += fold.nodes;
    const double loss = std::accumulate(losses.begin(), losses.end(), 0.0);
    if (round == 0 || loss < least * (1 - 1e-4)) {
      least = loss;
      best = round;
      for (std::size_t f = 0; f < folds.size(); ++f) at_best[f] = folds[f].scores;
    }
    if (nodes >= kMostRules * static_cast<Index>(folds.size())) break;
  }
  for (std::size_t f = 0; f < folds.size(); ++f) folds[f].scores = std::move(at_best[f]);
}

// A node that gained more is penalised less. Ramps over whole columns stand for linear terms.
void finish_layer(RuleFold& fold, const Bins& bins, const Lines& columns) {
  const RowVector<double>& relevance = fold.gains;
  std::vector<float> gains;
  for (const Tree& tree : fold.trees) {
    for (const Node& node : tree) gains.push_back(node.size);
  }
  std::sort(gains.begin(), gains.end());
  for (Tree& tree : fold.trees) {
    for (Node& node : tree) node.size = std::sqrt(std::sqrt(node.size / gains[gains.size() / 2]));
  }
  std::vector<Index> order(relevance.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return relevance[a] > relevance[b]; });
  order.resize(std::min<std::size_t>(order.size(), kMostLinearTerms));
  for (const Index j : order) {
    const Bins::Column& column = bins.columns[j];
    if (column.size() < 2) continue;
    const Index edge = column.size() / 100;
    const float low = column.highs[edge], high = column.lows[column.size() - 1 - edge];
    const Rule<float> rule{static_cast<std::int32_t>(j), 0, low, 1 / (high - low)};
    const float centre = columns.row(j).unaryExpr([&](float x) { return rule.ramp(x); }).mean();
    fold.trees.push_back({{rule, centre, column.size() > 2 ? 3.f : 1.f}});
  }
}

// Climbs a ladder of penalties, and leaves the readouts' held-out scores for the best one.
double choose_alpha(std::vector<RuleReadout>& readouts, const std::vector<RuleFold>& folds,
                    const RuleRows& rows, const Line& validation_weights, Lines& held_out) {
  constexpr double kRung = 3;
  double least = std::numeric_limits<double>::infinity(), best = 0;
  const auto attempt = [&](double alpha) {
    Lines scores(rows.truths.rows(), rows.truths.cols());
    for (std::size_t f = 0; f < folds.size(); ++f) {
      readouts[f].solve(alpha, 8);
      scores.middleCols(folds[f].first, folds[f].end - folds[f].first) =
          readouts[f].scores(folds[f].first, folds[f].end);
    }
    const double loss = rows.likelihood.at(scores, rows.truths, validation_weights).loss;
    if (best > 0 && !(loss < least * (1 - 1e-4))) return false;
    least = loss;
    best = alpha;
    held_out = std::move(scores);
    return true;
  };
  constexpr double kFirst = 10;
  attempt(kFirst);
  while (best > 0.01 && attempt(best / kRung)) continue;
  while (best >= kFirst && best < 1e5 && attempt(best * kRung)) continue;
  return best;
}

// The root and the floor keep a column in play that the rules may have missed.
RowVector<double> relevance_of(const RowVector<double>& gains) {
  return (gains.array() / (gains.maxCoeff() + 1e-300) + 1e-3).pow(0.35);
}

// Layers share many rules. The result is in the order of its gates, in which it runs fastest.
void merge_equal_rules(GrownRules& grown) {
  const std::vector<Rule<float>> given = std::exchange(grown.rules, {});
  std::vector<std::vector<std::int32_t>> readers(2 * given.size() + 1);
  for (std::size_t j = 0; j < given.size(); ++j)
    readers[given[j].gate].push_back(static_cast<std::int32_t>(j));
  Matrix<double> weights = Matrix<double>::Zero(grown.readout.inputs(), grown.readout.outputs());
  std::vector<std::vector<std::int32_t>> waiting{readers[0]};  // at each of the new gates
  for (std::size_t gate = 0; gate < waiting.size(); ++gate) {
    std::map<std::tuple<std::int32_t, float, float>, std::size_t> known;
    for (const std::int32_t j : std::exchange(waiting[gate], {})) {
      Rule<float> rule = given[j];
      rule.gate = static_cast<std::int32_t>(gate);
      const auto [entry, is_new] =
          known.try_emplace({rule.column, rule.start, rule.slope}, grown.rules.size());
      if (is_new) grown.rules.push_back(rule);
      waiting.resize(2 * grown.rules.size() + 1);
      weights.row(static_cast<Index>(entry->second)) += grown.readout.weights.row(j);
      for (const std::size_t side : {1, 2}) {
        const std::vector<std::int32_t>& next = readers[2 * static_cast<std::size_t>(j) + side];
        std::vector<std::int32_t>& queue = waiting[2 * entry->second + side];
        queue.insert(queue.end(), next.begin(), next.end());
      }
    }
  }
  grown.readout.weights = weights.topRows(static_cast<Index>(grown.rules.size()));
}

}  // namespace

Index rows_for_rules(Index population, Index columns, Index scores) {
  constexpr Index kFewest = 150, kMostCells = Index{1} << 22;
  const Index rows = std::min({population, kMostCells / (columns + 16 * scores), Index{1} << 17});
  return rows >= std::max(kFewest, 8 * scores) ? rows : 0;
}

template <class T>
std::optional<GrownRules> grow_rules(const Sample<T>& sample, const Scaling& scaling, bool classify,
                                     Random random) {
  Stage stage("rules", 3);
  const Index count = sample.x.rows, scores = sample.targets.cols();
  const Chain<float> scale(scaling);
  const Lines x = read_all(ChainSource<float>(scale, sample.x), "the rules' rows")
                      .transpose()
                      .array()
                      .max(-1e15f)
                      .min(1e15f);
  Bins bins(x);
  std::vector<Index> order;
  std::vector<RuleFold> folds;
  for (const std::vector<Index>& members : deal(sample, bins, classify, random.spawn(kFolds))) {
    const auto first = static_cast<Index>(order.size());
    order.insert(order.end(), members.begin(), members.end());
    folds.push_back({first, static_cast<Index>(order.size()), random.spawn(folds.size()), {}, {}});
  }
  bins.of_rows = bins.of_rows(order, Eigen::indexing::all).eval();
  RuleRows rows{{classify}, x(Eigen::indexing::all, order), Lines(scores, count), Line(count)};
  Line validation_weights(count);
  const double unit = sample.validation_weights.mean();
  for (Index i = 0; i < count; ++i) {
    const Index row = order[i];
    for (Index k = 0; k < scores; ++k) {
      const auto target = static_cast<float>(sample.targets(row, k));
      rows.truths(k, i) = classify ? (target + 1) / 2 : target;
    }
    validation_weights[i] = static_cast<float>(sample.validation_weights[row] / unit);
    rows.weights[i] = static_cast<float>(std::min(sample.weights[row] / unit, 1e4));
  }
  for (RuleFold& fold : folds) {
    fold.weights = validation_weights;
    fold.weights.segment(fold.first, fold.end - fold.first) = 0;
    fold.scores = rows.likelihood.prior(rows.truths, fold.weights).replicate(1, count);
    fold.gains.setZero(x.rows());
  }
  grow_layers(folds, rows, bins, validation_weights);
  stage.advance(1);

  GrownRules grown{{}, {}, Matrix<double>(count, scores), RowVector<double>::Zero(x.rows())};
  for (const RuleFold& fold : folds) grown.relevance += fold.gains;
  grown.relevance = relevance_of(grown.relevance);
  std::vector<RuleReadout> readouts;
  for (RuleFold& fold : folds) {
    grown.by_fold.push_back(
        {relevance_of(fold.gains), {order.begin() + fold.first, order.begin() + fold.end}});
    finish_layer(fold, bins, rows.columns);
    RuleReadout& readout = readouts.emplace_back(rows, fold.trees, std::move(fold.scores));
    readout.learn(0, fold.first);
    readout.learn(fold.end, count);
  }
  Lines held_out;
  const double alpha = choose_alpha(readouts, folds, rows, validation_weights, held_out);
  stage.advance(1);

  const double half = classify && scores == 1 ? 0.5 : 1,
               share = half / static_cast<double>(folds.size());
  for (Index i = 0; i < count; ++i)
    grown.held_out.row(order[i]) = half * held_out.col(i).cast<double>().transpose();
  grown.readout = {Matrix<double>(0, scores), RowVector<double>::Zero(scores)};
  for (std::size_t f = 0; f < folds.size(); ++f) {
    readouts[f].learn(folds[f].first, folds[f].end);
    readouts[f].solve(alpha * kPenaltyOfAverage, 20);
    const Matrix<double> plain = share * readouts[f].append_to(grown.rules);
    grown.readout.bias += plain.row(0);
    grown.readout.weights.conservativeResize(static_cast<Index>(grown.rules.size()), scores);
    grown.readout.weights.bottomRows(plain.rows() - 1) = plain.bottomRows(plain.rows() - 1);
  }
  stage.finish();
  if (grown.rules.empty()) return std::nullopt;
  merge_equal_rules(grown);
  return grown;
}

template std::optional<GrownRules> grow_rules(const Sample<float>&, const Scaling&, bool, Random);
template std::optional<GrownRules> grow_rules(const Sample<double>&, const Scaling&, bool, Random);

}  // namespace elmcore
