#include <algorithm>
#include <cmath>
#include <deque>

#include "platform/monitor.hpp"
#include "training/rows/sums.hpp"
#include "training/tuning/sizing.hpp"

namespace elmcore {
namespace {

constexpr double kTolerance = 0.02;  // of the least held-out error
constexpr Index kPivotPanel = 64;

// A Cholesky factorisation that picks its own pivots. The held-out rows' features are eliminated
// along with the equations, which gives their scores after every step.
class Selection {
 public:
  // A row of `table` is a node's row of the equations, then its values on the held-out rows.
  Selection(Matrix<double> table, Matrix<double> right, HeldOut start)
      : table_(std::move(table)),
        right_(std::move(right)),
        panel_(kPivotPanel, table_.cols()),
        pivots_(table_.diagonal()),
        noise_(1e-12 * pivots_.maxCoeff() + 1e-300),
        taken_(table_.rows()),
        held_out_(std::move(start)) {}

  const HeldOut& held_out() const { return held_out_; }

  Index take_next() {
    const Index nodes = table_.rows(), held = table_.cols() - nodes;
    Index best = 0;
    double most = -1;
    for (Index j = 0; j < nodes; ++j) {
      const double gain = pivots_[j] > noise_ ? right_.row(j).squaredNorm() / pivots_[j] : 0;
      // By a margin, so that rounding does not decide between equals.
      if (taken_[j] || gain <= most * (1 + 1e-6)) continue;
      best = j;
      most = gain;
    }
    taken_[best] = true;
    if (most == 0) return best;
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
  const Index nodes = features.outputs(), population = sampler.population();
  const Sample<T> held =
      sampler.draw(rows, std::clamp<Index>(population / 5, 1, held_out_rows(population)));
  const auto width = static_cast<double>(nodes);
  require_memory(sizeof(double) * width * (2 * width + 2 * static_cast<double>(held.x.rows)),
                 "pruning " + std::to_string(nodes) + " nodes");
  Vector<double> kept = rows.weights.copy(rows.x.rows);
  for (const std::vector<Index>& group : sampler.groups(held.x.rows)) {
    if (population > 1) kept(group).setZero();
  }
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
  return {std::move(table), cross.topLeftCorner(nodes, target_mean.size()),
          HeldOut{target_mean.replicate(held.x.rows, 1), held.targets.template cast<double>(),
                  held.say, Vector<double>::Constant(held.x.rows, 1 / kept.sum())}};
}

}  // namespace

template <class T>
Pruned prune(const Chain<T>& features, const Rows<T>& rows, const RowSampler& sampler, double alpha,
             Index count) {
  const Index most = count > 0 ? count : std::max<Index>(features.outputs() / 2, 1);
  Stage stage("pruning", static_cast<double>(most));
  Selection selection = selection_for(features, rows, sampler, alpha);
  std::vector<Index> order;
  // Each step that set a record, and is still close to the best.
  struct Milestone {
    Index count;
    double error;
    HeldOut held_out;
  };
  std::deque<Milestone> records;
  for (Index taken = 1; taken <= most; ++taken) {
    order.push_back(selection.take_next());
    stage.advance(1);
    if (count > 0 && taken < count) continue;
    const HeldOut& held = selection.held_out();
    const double error = regression_loss(held.scores, held.targets, held.weights).value + 1e-9;
    if (records.empty() || error < records.back().error * (1 - 1e-3))
      records.push_back({taken, error, held});
    while (records.front().error > (1 + kTolerance) * records.back().error) records.pop_front();
    if (taken > 2 * records.back().count + kPivotPanel) break;
  }
  stage.finish();
  order.resize(records.front().count);
  // Nodes of one kind are fastest side by side.
  const std::vector<Activation>& kinds = features.layer(-1).mixed;
  std::sort(order.begin(), order.end(), [&](Index a, Index b) {
    return kinds.empty() ? a < b : std::pair(kinds[a], a) < std::pair(kinds[b], b);
  });
  return {std::move(order), std::move(records.front().held_out)};
}

template Pruned prune(const Chain<float>&, const Rows<float>&, const RowSampler&, double, Index);
template Pruned prune(const Chain<double>&, const Rows<double>&, const RowSampler&, double, Index);

}  // namespace elmcore
