#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <tuple>

#include "platform/monitor.hpp"
#include "training/rows/sums.hpp"
#include "training/tuning/sizing.hpp"

namespace elmcore {
namespace {

constexpr double kTolerance = 0.02, kToleranceInBudget = 0.002;  // of the least held-out error
constexpr Index kPivotPanel = 64;

// A Cholesky factorisation that picks its own pivots. The held-out rows' features are eliminated
// along with the equations, which gives their scores after every step.
class Selection {
 public:
  // A row of `table` is a node's row of the equations, then its values on the held-out rows.
  // The last nodes are rules, with these `parents` among all nodes, or −1.
  Selection(Matrix<double> table, Matrix<double> right, HeldOut start, std::vector<Index> parents)
      : parents_(std::move(parents)),
        table_(std::move(table)),
        right_(std::move(right)),
        panel_(kPivotPanel, table_.cols()),
        pivots_(table_.diagonal()),
        noise_(1e-12 * pivots_.maxCoeff() + 1e-300),
        taken_(table_.rows()),
        held_out_(std::move(start)) {}

  const HeldOut& held_out() const { return held_out_; }

  // Returns −1 if none is left that the room holds. The first may overdraw it.
  Index take_next(const NodeBytes& each, Index& room) {
    const Index nodes = table_.rows(), held = table_.cols() - nodes;
    const Index best = most_useful(each, room);
    if (best < 0) return best;
    taken_[best] = true;
    room -= best < nodes - static_cast<Index>(parents_.size()) ? each.node : each.rule;
    if (!(pivots_[best] > noise_)) return best;

    View<double> row = panel_.middleRows(used_, 1);
    row = table_.row(best);
    multiply<double>(panel_.block(0, best, used_, 1).transpose(), panel_.topRows(used_), row,
                     Update::kSubtract);
    row /= std::sqrt(pivots_[best]);
    const RowVector<double> step = right_.row(best) / std::sqrt(pivots_[best]);
    multiply<double>(row.leftCols(nodes).transpose(), step, right_, Update::kSubtract);
    multiply<double>(row.rightCols(held).transpose(), step, held_out_.scores, Update::kAdd);
    pivots_ -= row.leftCols(nodes).cwiseAbs2().transpose();
    held_out_.leverages += row.rightCols(held).cwiseAbs2().transpose();
    if (++used_ == kPivotPanel) {
      multiply<double>(panel_.leftCols(nodes).transpose(), panel_, table_, Update::kSubtract);
      used_ = 0;
    }
    return best;
  }

 private:
  // Or else the first rule that the most useful one lacks. A layer needs one node that is no rule.
  Index most_useful(const NodeBytes& each, Index room) const {
    const Index dense = table_.rows() - static_cast<Index>(parents_.size());
    const bool is_first = std::find(taken_.begin(), taken_.end(), true) == taken_.end();
    std::vector<Index> first_lacking(table_.rows()), lacking(table_.rows());
    Index best = -1;
    double most = -1;
    for (Index j = 0; j < (is_first ? dense : table_.rows()); ++j) {
      if (taken_[j]) continue;
      const Index parent = j < dense ? -1 : parents_[j - dense];
      const bool waits = parent >= 0 && !taken_[parent];
      first_lacking[j] = waits ? first_lacking[parent] : j;
      lacking[j] = (waits ? lacking[parent] : 0) + (j < dense ? each.node : each.rule);
      if (lacking[j] > room && !is_first) continue;
      const double cost = pivots_[j] * static_cast<double>(lacking[j]);
      const double gain = pivots_[j] > noise_ ? right_.row(j).squaredNorm() / cost : 0;
      // By a margin, so that rounding does not decide between equals.
      if (gain <= most * (1 + 1e-6)) continue;
      best = j;
      most = gain;
    }
    return best < 0 ? best : first_lacking[best];
  }

  std::vector<Index> parents_;
  Matrix<double> table_, right_, panel_;  // the table has yet to lose the panel's products
  Vector<double> pivots_;
  double noise_;
  std::vector<bool> taken_;
  Index used_ = 0;
  HeldOut held_out_;
};

template <class T>
Selection selection_for(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler,
                        double alpha) {
  const Index nodes = features.outputs();
  const Split split(sampler, rows.weights);
  const Sample<T> held = sampler.draw(rows, split.factors.size());
  const auto width = static_cast<double>(nodes);
  require_memory(sizeof(double) * width * (2 * width + 2 * static_cast<double>(held.x.rows)),
                 "pruning " + std::to_string(nodes) + " nodes");
  const Vector<double> kept = split.kept(rows.weights, rows.x.rows);
  const Weights weights{kept.data()};
  const RowVector<double> mean = output_moments(features, rows.x, weights).mean;
  const RowVector<double> target_mean = column_moments(rows.targets, weights).mean;
  auto [gram, cross] =
      centred_equations<double, T>({features, mean, &rows.targets, target_mean}, rows.x, weights);
  mirror_lower<double>(gram);
  gram.diagonal().array() += alpha;
  const Matrix<double> values =
      read_all(ChainSource<T>(features, held.x), "pruning").template cast<double>().rowwise() -
      mean;
  Matrix<double> table(nodes, nodes + held.x.rows);
  table << gram, values.transpose();
  std::vector<Index> parents;
  if (const auto* both = std::get_if<RuleLayer<T>>(&features.steps.back())) {
    for (const Rule<T>& rule : both->rules)
      parents.push_back(rule.gate > 0 ? both->dense.outputs() + rule.parent() : -1);
  }
  return {std::move(table), cross.topLeftCorner(nodes, target_mean.size()),
          HeldOut{target_mean.replicate(held.x.rows, 1), held.targets.template cast<double>(),
                  held.validation_weights.cwiseProduct(split.factors),
                  Vector<double>::Constant(held.x.rows, 1 / kept.sum())},
          std::move(parents)};
}

}  // namespace

template <class T>
Pruned<T> prune(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler,
                double alpha, const PruningLimit& limit) {
  const Index count = limit.count, all = features.outputs();
  Index room = limit.bytes.value_or(std::numeric_limits<Index>::max());
  const Index affordable = room / std::min(limit.each.node, limit.each.rule);
  const Index by_default = limit.bytes ? all : all / 2, wanted = count > 0 ? count : by_default;
  const Index most = std::max<Index>(std::min({wanted, all, affordable}), 1);
  const double tolerance = limit.bytes ? kToleranceInBudget : kTolerance;
  Stage stage("pruning", static_cast<double>(most));
  Selection selection = selection_for(features, rows, sampler, alpha);
  std::vector<Index> order;
  // Each step that set a record, and is still close to the best.
  struct BestSoFar {
    Index count;
    double error;
    HeldOut held_out;
  };
  std::deque<BestSoFar> records;
  for (Index taken = 1; taken <= most; ++taken) {
    const Index next = selection.take_next(limit.each, room);
    if (next < 0) break;
    order.push_back(next);
    stage.advance(1);
    if (count > 0 && !limit.bytes && taken < most) continue;
    const HeldOut& held = selection.held_out();
    const double error =
        regression_loss(held.scores, held.targets, held.weights).value + limit.other_error + 1e-9;
    if (records.empty() || error < records.back().error * (1 - 1e-3))
      records.push_back({taken, error, held});
    while (records.front().error > (1 + tolerance) * records.back().error) records.pop_front();
    if (taken > 2 * records.back().count + kPivotPanel) break;
  }
  stage.finish();
  order.resize(records.front().count);
  // Nodes of one kind are fastest side by side.
  const Layer<T>& dense = features.last_nodes();
  const auto key = [&](Index j) {
    const bool is_rule = j >= dense.outputs();
    return std::tuple(is_rule, is_rule || dense.mixed.empty() ? Activation{} : dense.mixed[j], j);
  };
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return key(a) < key(b); });
  Pruned<T> pruned{features, std::move(records.front().held_out)};
  Step<T>& last = pruned.features.steps.back();
  if (order.back() < dense.outputs()) {
    last = dense.chosen(order);
  } else {
    last = std::get<RuleLayer<T>>(last).chosen(order);
  }
  return pruned;
}

template Pruned<float> prune(const Chain<float>&, const Rows<float>&, const RowSampler&, double,
                             const PruningLimit&);
template Pruned<double> prune(const Chain<double>&, const Rows<double>&, const RowSampler&, double,
                              const PruningLimit&);

}  // namespace elmcore
