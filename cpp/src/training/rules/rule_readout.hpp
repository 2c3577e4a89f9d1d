// The readout of a layer of rules: ridge regression or, for classes, its logistic form.
#pragma once

#include <vector>

#include "training/rules/trees.hpp"

namespace elmcore {

// The rows on which rules are trained.
struct RuleRows {
  Likelihood likelihood;
  Lines columns, truths;
  Line weights;
};

// It owns no argument. Weights have a row for the intercept, and then one for each node.
class RuleReadout {
 public:
  // `guess` has scores for all rows, from which Newton's method starts.
  RuleReadout(const RuleRows& rows, const std::vector<Tree>& trees, Lines guess);

  // Adds the rows [first, end) to those that it learns from.
  void learn(Index first, Index end);
  // Exact for the squared error. Otherwise up to `steps` steps of L-BFGS follow the last solution
  // or, at first, one Newton step from the guess.
  void solve(double alpha, int steps);
  Lines scores(Index first, Index end) const;

  // The same function as plain rules: appends them, and returns the intercept and their weights.
  Matrix<double> append_to(std::vector<Rule<float>>& rules) const;

 private:
  // Calls visit(first row, a line of ones and one for each node) for runs of rows, in order.
  template <class Visit>
  void for_runs(Index first, Index end, Index run, const Visit& visit) const;
  // The penalised loss, and minus its gradient.
  double descent(const Matrix<float>& weights, double alpha, Matrix<float>& downhill) const;

  const RuleRows& rows_;
  const std::vector<Tree>& trees_;
  Line curvatures_;
  Lines aims_;  // the guess plus a Newton step in each row, times its curvature
  Index size_ = 1;
  std::vector<std::pair<Index, Index>> parts_;  // of the rows learned; each is a thread's task
  Matrix<float> gram_, cross_, weights_;
};

}  // namespace elmcore
