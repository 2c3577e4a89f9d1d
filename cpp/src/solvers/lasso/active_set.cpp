// Lawson and Hanson's scheme with signs: move towards the support's solution, and drop whichever
// unknown reaches zero first. Every move lowers the objective.
#include "solvers/lasso/active_set.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "data/allocate.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "platform/monitor.hpp"

namespace elmcore::detail {

ActiveSet::ActiveSet(const Matrix<double>& hessian, bool positive, const RowVector<double>& start)
    : hessian_(hessian), positive_(positive) {
  for (Index j = 0; j < start.size(); ++j) {
    if (start[j] != 0) waiting_.push_back({j, std::copysign(1.0, start[j]), start[j]});
  }
  // The small ones are the likeliest to leave, which costs least from the end.
  std::stable_sort(waiting_.begin(), waiting_.end(), [](const Member& a, const Member& b) {
    return std::abs(a.value) > std::abs(b.value);
  });
}

double ActiveSet::right_side(const Member& member) const {
  return (*linear_)[member.unknown] - member.sign * (*thresholds_)[member.unknown];
}

Matrix<double> ActiveSet::whitened_columns(const std::vector<Member>& others) {
  Matrix<double> columns(others.size(), size());
  for (Index k = 0; k < columns.rows(); ++k) {
    for (Index i = 0; i < size(); ++i)
      columns(k, i) = hessian_(others[k].unknown, members_[i].unknown);
  }
  if (size() > 0) solve_lower<double>(factor(), columns);
  budget_ -= static_cast<double>(columns.size() * size()) / 2;
  return columns;
}

RowVector<double> ActiveSet::solved(RowVector<double> vector) {
  if (size() > 0) solve_lower_transposed<double>(factor(), vector);
  budget_ -= static_cast<double>(size() * size()) / 2;
  return vector;
}

// A block at a time, so that most of the work is in products.
bool ActiveSet::add(const std::vector<Member>& entering) {
  constexpr std::size_t kBlock = 96;
  const Index before = size();
  for (std::size_t first = 0; first < entering.size() && budget_ > 0; first += kBlock) {
    const std::vector<Member> block(&entering[first],
                                    entering.data() + std::min(first + kBlock, entering.size()));
    const Index old = size(), count = static_cast<Index>(block.size());
    if (old + count > lower_.rows()) {
      const Index room = std::min(hessian_.rows(), old + old / 2) + count;
      Matrix<double> larger = allocate<double>(room, room | 1, "the support's factor");
      for (Index i = 0; i < old; ++i) std::copy_n(&lower_(i, 0), i + 1, &larger(i, 0));
      lower_.swap(larger);
      whitened_.conservativeResize(room);
    }
    const Matrix<double> columns = whitened_columns(block);
    const Matrix<double> known = product<double>(columns, columns.transpose());
    std::vector<Index> taken;
    for (Index k = 0; k < count; ++k) {
      Member member = block[k];
      const Index n = size(), j = member.unknown;
      double* row = &lower_(n, 0);
      double pivot = hessian_(j, j) - known(k, k);
      for (Index i = old; i < n; ++i) {
        const double inner = kernels<double>().dot(row + old, &lower_(i, old), i - old);
        row[i] =
            (hessian_(j, members_[i].unknown) - known(k, taken[i - old]) - inner) / lower_(i, i);
        pivot -= row[i] * row[i];
      }
      if (!(pivot > 100 * std::numeric_limits<double>::epsilon() * std::max(hessian_(j, j), 1.0)))
        continue;
      std::copy_n(columns.data() + k * old, old, row);
      row[n] = std::sqrt(pivot);
      if (!positive_ && (*thresholds_)[j] == 0) member.sign = 0;
      whitened_[n] =
          (right_side(member) - kernels<double>().dot(row, whitened_.data(), n)) / row[n];
      members_.push_back(member);
      taken.push_back(k);
    }
    checkpoint();
  }
  return size() > before && members_[before].unknown == entering[0].unknown;
}

// For a column that depends on the members'. Weight moves from them to it, which leaves the fit as
// it is, until one of them reaches zero.
void ActiveSet::exchange(Member entering) {
  const RowVector<double> shares = entering.sign * solved(whitened_columns({entering}));
  double step = std::numeric_limits<double>::infinity();
  Index blocker = -1;
  for (Index i = 0; i < size(); ++i) {
    const double reach = members_[i].value / shares[i];
    if (members_[i].sign != 0 && reach > 0 && reach < step)
      std::tie(step, blocker) = std::pair(reach, i);
  }
  if (blocker < 0) return;
  for (Index i = 0; i < size(); ++i) members_[i].value -= step * shares[i];
  remove(blocker);
  entering.value = entering.sign * step;
  add({entering});
}

// Rotations of columns restore the triangle. A few rows take them together, as each of its
// rotations must wait for the last.
void ActiveSet::remove(Index place) {
  constexpr Index kRows = 4;
  const Index n = size() - 1;
  std::vector<std::pair<double, double>> turns(n);  // cosine and sine
  for (Index first = place; first < n; first += kRows) {
    const Index count = std::min(kRows, n - first);
    const double* from[kRows];
    double *to[kRows], carried[kRows];
    for (Index k = 0; k < kRows; ++k) {  // a short last group repeats its last row
      to[k] = &lower_(first + std::min(k, count - 1), 0);
      from[k] = to[k] + lower_.cols();
      carried[k] = from[k][place];
    }
    for (Index k = 0; k < count; ++k) std::copy_n(from[k], place, to[k]);
    const auto turn = [&](Index k, Index i) {
      const auto [cosine, sine] = turns[i];
      const double next = from[k][i + 1];
      to[k][i] = cosine * carried[k] + sine * next;
      carried[k] = cosine * next - sine * carried[k];
    };
    for (Index i = place; i < first; ++i) {
      for (Index k = 0; k < kRows; ++k) turn(k, i);
    }
    for (Index i = first; i < first + count; ++i) {
      const double top = carried[i - first], next = from[i - first][i + 1];
      const double length = std::sqrt(top * top + next * next);
      turns[i] = {top / length, next / length};
      for (Index k = i - first; k < count; ++k) turn(k, i);
    }
  }
  for (Index i = place; i < n; ++i)
    kernels().rotate(&whitened_[i], &whitened_[i + 1], 1, turns[i].first, turns[i].second);
  budget_ -= static_cast<double>(n * (n - place));
  members_.erase(members_.begin() + place);
}

// Ends at the solution of the members that are left, unless the budget runs out.
void ActiveSet::settle() {
  while (budget_ > 0) {
    checkpoint();
    const RowVector<double> goal = solved(whitened_.head(size()));
    double step = 1;
    std::vector<Index> blockers;  // which descend
    for (Index i = size(); i-- > 0;) {
      const Member& member = members_[i];
      if (member.sign == 0 || goal[i] * member.sign > 0) continue;
      const double reach = member.value == 0 ? 0 : member.value / (member.value - goal[i]);
      if (reach < step) blockers.clear();
      step = std::min(step, reach);
      if (reach == step) blockers.push_back(i);
    }
    for (Index i = 0; i < size(); ++i) members_[i].value += step * (goal[i] - members_[i].value);
    if (blockers.empty()) return;
    // Newcomers that turn the wrong way leave together, but for the strongest, which alone cannot.
    if (blockers.size() > 1) blockers.pop_back();
    for (const Index blocker : blockers) remove(blocker);
  }
}

Index ActiveSet::solve(const RowVector<double>& linear, const RowVector<double>& thresholds,
                       double slack, double budget) {
  linear_ = &linear;
  thresholds_ = &thresholds;
  budget_ = budget;
  for (Index i = 0; i < size(); ++i) {
    Member& member = members_[i];
    if (member.sign == 0 && thresholds[member.unknown] > 0)
      member.sign = std::copysign(1.0, member.value);
    whitened_[i] = right_side(member);
  }
  if (size() > 0) solve_lower<double>(factor(), whitened_.head(size()));
  if (!waiting_.empty()) add(std::exchange(waiting_, {}));
  double last = std::numeric_limits<double>::infinity();
  for (Index round = 1;; ++round) {
    settle();
    const double objective = -whitened_.head(size()).squaredNorm() / 2;  // less its value at zero
    if (budget_ <= 0 || !(objective < last)) return 0;
    last = objective;
    RowVector<double> pull = linear;
    for (const Member& member : members_)
      kernels<double>().add_scaled(-member.value, &hessian_(member.unknown, 0), pull.data(),
                                   pull.size());
    for (const Member& member : members_) pull[member.unknown] = 0;
    budget_ -= static_cast<double>((size() + 8) * pull.size());
    std::vector<std::pair<double, Index>> violators;
    for (Index j = 0; j < pull.size(); ++j) {
      const double margin = thresholds[j] - (positive_ ? pull[j] : std::abs(pull[j]));
      if (margin < -slack) violators.emplace_back(margin, j);
    }
    if (violators.empty()) return round;
    std::sort(violators.begin(), violators.end());
    violators.resize(std::min<std::size_t>(violators.size(), 8 + size() / 4));
    std::vector<Member> entering;
    for (const auto& [margin, j] : violators)
      entering.push_back({j, std::copysign(1.0, pull[j]), 0});
    const Index before = size();
    if (add(entering)) continue;
    members_.resize(before);
    exchange(entering[0]);
  }
}

RowVector<double> ActiveSet::values() const {
  RowVector<double> z = RowVector<double>::Zero(hessian_.rows());
  for (const Member& member : members_) z[member.unknown] = member.value;
  return z;
}

void ActiveSet::renumber(const std::vector<Index>& places) {
  for (Member& member : members_) member.unknown = places[member.unknown];
}

}  // namespace elmcore::detail
