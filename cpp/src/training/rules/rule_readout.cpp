#include "training/rules/rule_readout.hpp"

#include <stdexcept>
#include <utility>

#include "data/allocate.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/fixed_point.hpp"
#include "linalg/product.hpp"
#include "platform/threads.hpp"
#include "solvers/lbfgs.hpp"

namespace elmcore {
namespace {

// Rows whose nodes stay in the L2 cache; that keep a product at full speed; that make a task.
constexpr Index kShortRun = 128, kLongRun = 768, kRowsInPart = 1024;
constexpr double kSettledLoss = 3e-3;

}  // namespace

RuleReadout::RuleReadout(const RuleRows& rows, const std::vector<Tree>& trees, Lines guess)
    : rows_(rows), trees_(trees), aims_(std::move(guess)) {
  const Likelihood::Slopes slopes = rows.likelihood.at(aims_, rows.truths, rows.weights);
  curvatures_ = slopes.curvatures;
  for (Index k = 0; k < aims_.rows(); ++k)
    aims_.row(k) = aims_.row(k) * curvatures_ + slopes.residuals.row(k);
  for (const Tree& tree : trees) size_ += static_cast<Index>(tree.size());
  gram_ = allocate<float>(size_, size_, "the rules' equations");
  gram_.setZero();
  cross_.setZero(size_, aims_.rows());
}

template <class Visit>
void RuleReadout::for_runs(Index first, Index end, Index run, const Visit& visit) const {
  Matrix<float> nodes(size_, run + 16);  // a stride that spreads the lines over the cache
  Lines gates;
  for (; first < end; first += run) {
    View<float> block = nodes.leftCols(std::min(run, end - first));
    block.row(0).setOnes();
    Index place = 1;
    for (const Tree& tree : trees_) {
      const auto count = static_cast<Index>(tree.size());
      evaluate(tree, rows_.columns, first, block.middleRows(place, count), gates);
      place += count;
    }
    visit(first, block);
  }
}

void RuleReadout::learn(Index first, Index end) {
  for (Index row = first; row < end; row += kRowsInPart)
    parts_.emplace_back(row, std::min(row + kRowsInPart, end));
  Matrix<float> of_rows(kLongRun, size_);
  for_runs(first, end, kLongRun, [&](Index row, View<float> block) {
    const Operand<float> aims(aims_.data() + row, block.cols(), aims_.rows(), 1, aims_.cols());
    multiply<float>(block, aims, cross_, Update::kAdd);
    const Line roots = curvatures_.segment(row, block.cols()).sqrt();
    for (Index j = 0; j < size_; ++j) Line::Map(&block(j, 0), block.cols()) *= roots;
    if (size_ < kLeastFixedPointCols || !has_fixed_point_gram())
      return multiply_lower<float>(block, block.transpose(), gram_, Update::kAdd);
    kernels<float>().transpose(plain(block), of_rows.data(), size_);
    add_fixed_point_gram(of_rows.topRows(block.cols()), gram_);
  });
}

void RuleReadout::solve(double alpha, int steps) {
  Matrix<float> lower;
  // Rounding may call for a larger penalty than was asked.
  for (bool factored = false; !factored; alpha *= factored ? 1 : 4) {
    if (!(alpha < 1e30)) throw std::invalid_argument("the rules overflowed");
    lower = gram_;
    lower.diagonal().tail(size_ - 1).array() += static_cast<float>(alpha);
    lower(0, 0) += 1e-3f;
    factored = cholesky<float>(lower);
  }
  if (!rows_.likelihood.classify || weights_.size() == 0)
    weights_ = cholesky_solve<float>(lower, cross_);
  if (!rows_.likelihood.classify) return;
  // The equations at the guess stand in for the Hessian.
  minimise({[&](const auto& weights, auto& downhill) { return descent(weights, alpha, downhill); },
            [&](const auto& slope) { return cholesky_solve<float>(lower, slope); }},
           weights_, steps, kSettledLoss);
}

double RuleReadout::descent(const Matrix<float>& weights, double alpha,
                            Matrix<float>& downhill) const {
  const Matrix<float> across = weights.transpose();
  std::vector<Matrix<float>> sums(parts_.size(), Matrix<float>::Zero(size_, weights.cols()));
  std::vector<double> losses(parts_.size());
  parallel_for(static_cast<Index>(parts_.size()), [&](Index part) {
    for_runs(parts_[part].first, parts_[part].second, kShortRun, [&](Index row, View<float> block) {
      const Index count = block.cols();
      const Likelihood::Slopes slopes =
          rows_.likelihood.at(product<float>(across, block), rows_.truths.middleCols(row, count),
                              rows_.weights.segment(row, count));
      losses[part] += slopes.loss;
      multiply<float>(block, {slopes.residuals.data(), count, weights.cols(), 1, count}, sums[part],
                      Update::kAdd);
    });
  });
  downhill = static_cast<float>(-alpha) * weights;
  downhill.row(0).setZero();
  double loss = -kernels<float>().dot(downhill.data(), weights.data(), weights.size()) / 2;
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    downhill += sums[part];
    loss += losses[part];
  }
  return loss;
}

Lines RuleReadout::scores(Index first, Index end) const {
  Matrix<float> all(weights_.cols(), end - first);
  const Matrix<float> across = weights_.transpose();
  parallel_for(ceil_div(end - first, kRowsInPart), [&](Index part) {
    const Index from = first + part * kRowsInPart;
    for_runs(from, std::min(from + kRowsInPart, end), kShortRun, [&](Index row, View<float> block) {
      multiply<float>(across, block, all.middleCols(row - first, block.cols()));
    });
  });
  return all;
}

// A gate is the intercept, a rule, or a gate less a rule, so weights pass from the leaves upwards.
Matrix<double> RuleReadout::append_to(std::vector<Rule<float>>& rules) const {
  Matrix<double> plain = weights_.cast<double>();
  Index place = 1;
  for (const Tree& tree : trees_) {
    const auto count = static_cast<Index>(tree.size());
    Matrix<double> of_gates = Matrix<double>::Zero(2 * count + 1, plain.cols());
    for (Index j = count - 1; j >= 0; --j) {
      const auto [rule, centre, size] = tree[j];
      auto weight = plain.row(place + j);
      of_gates.row(rule.gate) += of_gates.row(2 * j + 2) - double{centre} * size * weight;
      weight = double{size} * weight + of_gates.row(2 * j + 1) - of_gates.row(2 * j + 2);
    }
    plain.row(0) += of_gates.row(0);
    const auto before = static_cast<std::int32_t>(rules.size());
    for (const Node& node : tree) {
      Rule<float>& rule = rules.emplace_back(node.rule);
      if (rule.gate > 0) rule.gate += 2 * before;
    }
    place += count;
  }
  return plain;
}

}  // namespace elmcore
