#include "solvers/lasso/path.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "solvers/fista_iteration.hpp"

namespace elmcore::detail {
namespace {

class PathFollower {
 public:
  PathFollower(const LassoProblem& problem, Index first_target, Index targets,
               const Matrix<double>& start, double l2)
      : problem_(problem),
        penalty_(problem.penalty),
        first_target_(first_target),
        targets_(targets),
        tied_(penalty_.grouped() ? targets : 1),
        set_(problem, first_target, targets),
        pull_(problem.cross.middleRows(first_target, targets)),
        misfits_(problem.squares.segment(first_target, targets)),
        scales_(targets / tied_) {
    for (Index u = 0; u < scales_.size(); ++u)
      scales_[u] = pull_.middleRows(u * tied_, tied_).cwiseAbs().maxCoeff();
    if (start.size() > 0) start_from(start.middleRows(first_target, targets), l2);
  }

  void follow(const std::vector<PathStep>& steps, Index most_iterations,
              const std::function<void(const Solved&)>& take) {
    constexpr Index kMostStalls = 3;
    const std::size_t most_ahead =
        !problem_.plain && (problem_.a.held || set_.has_whole_gram()) ? 8 : 1;
    set_.on_a_path = steps.size() > 4;
    std::size_t ahead = 1, next = 0, last_count = 1;
    Index spent = 0, stalls = 0;
    double best = std::numeric_limits<double>::infinity();
    // Gives the next step's answer if it is final, and returns whether it was.
    const auto conclude = [&](const Matrix<double>& z, const ConstView<double>& pull,
                              const Vector<double>& misfits, bool tried) {
      const PathStep& step = steps[next];
      std::vector<LassoPoint> points;
      double objective = 0;
      bool converged = true;
      for (Index u = 0; u < scales_.size(); ++u) {
        points.push_back(judge(step, u, z, pull, misfits));
        objective += points.back().objective + misfits.segment(u * tied_, tied_).sum() / 2;
        converged = converged && points.back().converged;
      }
      stalls += tried && !(objective < best);
      best = std::min(best, objective);
      if (!converged && stalls < kMostStalls &&
          spent < (step.place < 0 ? most_iterations / 2 : most_iterations))
        return false;
      for (Index u = 0; step.place >= 0 && u < scales_.size(); ++u) {
        points[u].iterations = spent;
        take({step.place, first_target_ + u * tied_, set_.columns(), z.middleRows(u * tied_, tied_),
              points[u], misfits.segment(u * tied_, tied_).sum(), set_.has_whole_gram()});
      }
      if (step.place >= 0) spent = 0;
      stalls = 0;
      best = std::numeric_limits<double>::infinity();
      ++next;
      return true;
    };

    if (!conclude(set_.z, pull_, misfits_, false)) excess_ = excess_at(steps[0].l1, pull_);
    if (next == 0 && !set_.on_a_path && set_.size() == 0)
      spent = choose_route(steps[0], most_iterations);
    while (next < steps.size()) {
      std::size_t count = std::min(ahead, steps.size() - next);
      const bool fresh = excess_.size() == 0;
      if (fresh && set_.size() < problem_.a.cols)
        excess_ = excess_at(steps[next + count - 1].l1, foreseen(steps[next + count - 1].l1));
      const double left_out = widen(steps[next + count - 1].l1);
      // Precision would be wasted on a set that is sure to change.
      const double rough = fresh ? 0 : 0.3 * left_out;
      // Nor is it a stall if the columns of later steps took the room.
      const bool tried = rough == 0 || last_count == 1;
      if (rough > 0) count = 1;
      last_count = count;

      Matrix<double> stack(count * targets_, set_.size()), pulls;
      std::vector<Index> iterations;
      std::vector<double> l2s;
      for (std::size_t i = 0; i < count; ++i) {
        const PathStep& step = steps[next + i];
        const double slack = step.tolerance * scales_.maxCoeff() / (problem_.plain ? 1 : 2);
        const Index left = most_iterations - (i == 0 ? spent : 0);
        iterations.push_back(
            std::max<Index>(1, set_.solve(step.l1, step.l2, std::max(slack, rough),
                                          step.place < 0 ? left / 4 : left, i == 0 && stalls > 0)));
        stack.middleRows(i * targets_, targets_) = set_.z;
        l2s.push_back(step.l2);
      }
      Vector<double> misfits;
      set_.evaluate(stack, l2s, pulls, misfits);
      excess_.resize(0);
      for (std::size_t i = 0, first = next; i < count; ++i) {
        const auto rows = static_cast<Index>(i) * targets_;
        const double l1 = steps[first + i].l1;
        const ConstView<double> pull = pulls.middleRows(rows, targets_);
        if (first + i == next) {
          spent += iterations[i];
          if (conclude(stack.middleRows(rows, targets_), pull, misfits.segment(rows, targets_),
                       tried)) {
            earlier_pull_.swap(pull_);
            pull_ = pull;
            earlier_l1_ = std::exchange(last_l1_, l1);
            continue;
          }
        }
        RowVector<double> excess = excess_at(l1, pull);
        if (excess_.size() > 0) excess = excess.cwiseMax(excess_);
        excess_.swap(excess);
      }
      if (excess_.size() == 0 && set_.on_a_path) ahead = std::min(2 * ahead, most_ahead);
    }
  }

 private:
  void start_from(Matrix<double> z, double l2) {
    for (Index v = 0; v < targets_; ++v) {
      if (scales_[v / tied_] == 0)
        z.row(v).setZero();  // the answer, which no relative test would accept
    }
    if (penalty_.positive) z = z.cwiseMax(0.0);
    set_.add(
        whole_groups(z.cols(), [&](Index j) { return (z.col(j).array() != 0).any() ? j : -1; }));
    for (Index i = 0; i < set_.size(); ++i) set_.z.col(i) = z.col(set_.columns()[i]);
    set_.evaluate(set_.z, {l2}, pull_, misfits_);
  }

  // Where most columns of a tall A want in, growing the set would only add passes. A few columns
  // show whether they have much in common. Returns the iterations of that trial.
  Index choose_route(const PathStep& step, Index most_iterations) {
    const LinearMap& a = problem_.a;
    const auto live = static_cast<double>((penalty_.scales.array() > 0).count());
    const double eager = static_cast<double>((excess_.array() > 0).count()) / live;
    if (a.rows < a.cols || eager < 0.5 || most_iterations < 100) return 0;
    if (a.held && a.cols <= 128 * targets_) {  // the Gram matrix then costs a few epochs
      set_.add_all(true);
      return 0;
    }
    if (penalty_.grouped()) return 0;
    const double left_out = widen(step.l1);
    if (left_out == 0) return 0;
    const Index spent =
        set_.solve(step.l1, step.l2, (a.held ? 1e-3 : 0.3) * left_out, most_iterations / 4, false);
    if (a.held && a.rows >= 2 * a.cols && eager > 0.95 && !set_.fills_up(0.9)) {
      set_.add_all(true);
    } else if (set_.fills_up(a.held ? 0.75 : 0.9)) {
      set_.add_all(false);
    } else {
      set_.evaluate(set_.z, {step.l2}, pull_, misfits_);
      excess_ = excess_at(step.l1, pull_);
    }
    return spent;
  }

  // The new columns among column(0) ... column(count − 1), with their fellows. −1 is none.
  template <class Column>
  std::vector<Index> whole_groups(Index count, const Column& column) const {
    std::vector<Index> found;
    for (Index i = 0; i < count; ++i) {
      const Index j = column(i);
      if (j >= 0 && !set_.has(j)) found.push_back(j);
    }
    std::sort(found.begin(), found.end());
    if (!penalty_.grouped()) return found;
    std::vector<Index> all;
    std::vector<bool> taken(problem_.a.cols);
    for (const Index j : found) {
      for (const Index fellow : taken[j] ? std::vector<Index>() : penalty_.fellows(j)) {
        all.push_back(fellow);
        taken[fellow] = true;
      }
    }
    return all;
  }

  // Of the targets that are tied together in unit u.
  LassoPoint judge(const PathStep& step, Index u, const Matrix<double>& all,
                   const ConstView<double>& pull, const Vector<double>& misfits) const {
    const Matrix<double> z = all.middleRows(u * tied_, tied_);
    const double misfit = misfits.segment(u * tied_, tied_).sum(),
                 scale = std::max(scales_[u], 1e-300);
    const Penalty::Verdict verdict =
        penalty_.judge(step.l1, step.l2, set_.columns(), z, pull.middleRows(u * tied_, tied_),
                       misfit, 1e-8 * scale + 2 * set_.noise());
    const double largest =
        z.size() > 0 ? z.cwiseAbs().maxCoeff() * static_cast<double>(z.cols()) : 0;
    const double beyond =
        verdict.violation - gradient_rounding(z.norm(), 1.1 * largest) - 2 * set_.noise();
    // Above 0, which is the tolerance that asks for all iterations.
    const double residual = verdict.violation > 0 ? std::max(beyond / scale, 1e-300) : 0;
    return {step.l1,        verdict.value,     verdict.gap, residual,
            step.tolerance, verdict.strongest, 0,           residual <= step.tolerance};
  }

  RowVector<double> excess_at(double l1, const ConstView<double>& pull) const {
    if (!penalty_.grouped() && !penalty_.positive)
      return pull.row(0).cwiseAbs() - l1 * penalty_.weights;
    return penalty_.strengths(pull) - l1 * penalty_.weights;
  }

  // While the support stays as it is, the pull is linear in l1.
  Matrix<double> foreseen(double l1) const {
    if (!(earlier_l1_ > last_l1_ && last_l1_ > l1)) return pull_;
    return pull_ + (last_l1_ - l1) / (earlier_l1_ - last_l1_) * (pull_ - earlier_pull_);
  }

  // Lets in the columns of most excess, and a few that are close to having any. Returns the largest
  // excess for which there was no room.
  double widen(double l1) {
    if (set_.size() == problem_.a.cols) return 0;
    const double near = l1 * (set_.on_a_path ? 0.15 : 0.1);
    const Index used = set_.used();
    const Index bold = set_.fills_up(0.9) ? std::min<Index>(16 * used, problem_.a.rows / 2) : 0;
    const auto room = static_cast<std::size_t>(std::max<Index>({64, used, bold}));
    std::vector<std::pair<double, Index>> ranked;
    double cut = -std::numeric_limits<double>::infinity();  // the best that has lost its place
    const auto trim = [&] {
      std::nth_element(ranked.begin(), ranked.begin() + room, ranked.end());
      cut = -ranked[room].first;
      ranked.resize(room);
    };
    for (Index j = 0; j < excess_.size(); ++j) {
      if (excess_[j] <= cut || !(excess_[j] > -near * penalty_.weights[j]) || set_.has(j)) continue;
      ranked.emplace_back(-excess_[j], j);
      if (ranked.size() == 4 * room) trim();
    }
    if (ranked.size() > room) trim();
    set_.add(
        whole_groups(static_cast<Index>(ranked.size()), [&](Index i) { return ranked[i].second; }));
    return std::max(cut, 0.0);
  }

  const LassoProblem& problem_;
  const Penalty& penalty_;
  const Index first_target_, targets_, tied_;  // the last is the targets in a unit
  WorkingSet set_;
  Matrix<double> pull_, earlier_pull_;  // at the last two answers
  double last_l1_ = 0, earlier_l1_ = 0;
  Vector<double> misfits_, scales_;  // at the start; each unit's largest gradient at zero
  RowVector<double> excess_;         // of each column over its threshold, after a failed attempt
};

}  // namespace

void follow_path(const LassoProblem& problem, Index first_target, Index targets,
                 const std::vector<PathStep>& steps, const Matrix<double>& start,
                 Index most_iterations, const std::function<void(const Solved&)>& take) {
  PathFollower(problem, first_target, targets, start, steps[0].l2)
      .follow(steps, most_iterations, take);
}

}  // namespace elmcore::detail
