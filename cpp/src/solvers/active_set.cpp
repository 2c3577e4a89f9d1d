// Lawson and Hanson's scheme with signs: move towards the support's solution, and drop whichever
// unknown reaches zero first. Every move lowers the objective.
#include "solvers/active_set.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>
#include <vector>

#include "platform/monitor.hpp"

namespace elmcore::detail {
namespace {

template <class T>
class Support {
 public:
  explicit Support(const ActiveSetProblem<T>& problem) : problem_(problem) {}

  Index size() const { return static_cast<Index>(members_.size()); }
  bool exhausted() const { return work_ > problem_.budget; }

  // False if the column depends on the members'.
  bool add(Index unknown, double sign, double value) {
    const Index n = size();
    if (n == upper_.rows()) {
      upper_.conservativeResize(n + n / 2 + 36, n + n / 2 + 36);
      whitened_.conservativeResize(upper_.rows());
    }
    const RowVector<double> column = whitened_column(unknown);
    const double pivot = problem_.hessian(unknown, unknown) - column.squaredNorm();
    if (!(pivot > 100 * std::numeric_limits<T>::epsilon())) return false;
    upper_.col(n).head(n) = column;
    upper_(n, n) = std::sqrt(pivot);
    const double right = problem_.linear[unknown] - sign * problem_.thresholds[unknown];
    whitened_[n] = (right - column.dot(whitened_.head(n))) / upper_(n, n);
    members_.push_back({unknown, sign, value});
    return true;
  }

  // For a column that depends on the members'. Weight moves from them to it, which leaves the fit
  // as it is, until one of them reaches zero.
  void exchange(Index unknown, double sign) {
    const RowVector<double> shares = sign * solved(whitened_column(unknown));
    double step = std::numeric_limits<double>::infinity();
    Index blocker = -1;
    for (Index i = 0; i < size(); ++i) {
      const double reach = members_[i].value / shares[i];
      if (reach > 0 && reach < step) std::tie(step, blocker) = std::pair(reach, i);
    }
    if (blocker < 0) return;
    for (Index i = 0; i < size(); ++i) members_[i].value -= step * shares[i];
    remove(blocker);
    add(unknown, sign, sign * step);
  }

  // Ends at the solution of the members that are left, unless the budget runs out.
  void settle() {
    while (!exhausted()) {
      const Index n = size();
      const RowVector<double> goal = solved(whitened_.head(n));
      double step = 1;
      Index blocker = -1;
      for (Index i = n; i-- > 0;) {
        const Member& member = members_[i];
        if (goal[i] * member.sign > 0) continue;
        const double reach = member.value == 0 ? 0 : member.value / (member.value - goal[i]);
        if (blocker < 0 || reach < step) std::tie(step, blocker) = std::pair(reach, i);
      }
      for (Index i = 0; i < n; ++i) members_[i].value += step * (goal[i] - members_[i].value);
      if (blocker < 0) return;
      remove(blocker);
    }
  }

  // The negative gradient of the smooth part.
  RowVector<double> pull() {
    RowVector<double> found = problem_.linear;
    for (const Member& member : members_) {
      if constexpr (std::is_same_v<T, double>) {
        kernels<T>().add_scaled(-member.value, &problem_.hessian(member.unknown, 0), found.data(),
                                found.size());
      } else {
        found -= member.value * problem_.hessian.row(member.unknown).template cast<double>();
      }
    }
    work_ += static_cast<double>((size() + 8) * found.size());
    return found;
  }

  // Less its value at zero.
  double objective() const { return -whitened_.head(size()).squaredNorm() / 2; }

  RowVector<double> values() const {
    RowVector<double> z = RowVector<double>::Zero(problem_.linear.size());
    for (const Member& member : members_) z[member.unknown] = member.value;
    return z;
  }

 private:
  struct Member {
    Index unknown;
    double sign, value;
  };

  // R⁻ᵀ times the members' part of a column of the Hessian.
  RowVector<double> whitened_column(Index unknown) {
    const Index n = size();
    RowVector<double> column(n);
    for (Index i = 0; i < n; ++i) column[i] = problem_.hessian(unknown, members_[i].unknown);
    for (Index i = 0; i < n; ++i) {
      const double known = column[i] /= upper_(i, i);
      kernels<double>().add_scaled(-known, &upper_(i, i) + 1, &column[i] + 1, n - i - 1);
    }
    work_ += static_cast<double>(n * n) / 2;
    return column;
  }

  // R⁻¹ times a vector.
  RowVector<double> solved(RowVector<double> vector) {
    const Index n = size();
    for (Index i = n; i-- > 0;) {
      vector[i] -= kernels<double>().dot(&upper_(i, i) + 1, &vector[i] + 1, n - i - 1);
      vector[i] /= upper_(i, i);
    }
    work_ += static_cast<double>(n * n) / 2;
    return vector;
  }

  // Rotations restore the triangle.
  void remove(Index place) {
    const Index n = size() - 1;
    for (Index i = 0; i <= n; ++i) {
      double* row = &upper_(i, 0);
      const Index from = std::max(i, place + 1);
      std::copy(row + from, row + n + 1, row + from - 1);
    }
    for (Index i = place; i < n; ++i) {
      double *top = &upper_(i, 0), *bottom = &upper_(i + 1, 0);
      const double length = std::sqrt(top[i] * top[i] + bottom[i] * bottom[i]);
      const double cosine = top[i] / length, sine = bottom[i] / length;
      kernels().rotate(top + i, bottom + i, n - i, cosine, sine);
      kernels().rotate(&whitened_[i], &whitened_[i + 1], 1, cosine, sine);
    }
    work_ += static_cast<double>(n * (n - place));
    members_.erase(members_.begin() + place);
  }

  const ActiveSetProblem<T>& problem_;
  std::vector<Member> members_;
  Matrix<double> upper_;        // R, where RᵀR is the members' Hessian
  RowVector<double> whitened_;  // R⁻ᵀ times their right side
  double work_ = 0;
};

}  // namespace

template <class T>
Index solve_by_active_set(const ActiveSetProblem<T>& problem, View<T> z) {
  Support<T> support(problem);
  for (Index j = 0; j < z.cols() && !support.exhausted(); ++j) {
    if (z(0, j) != 0) support.add(j, std::copysign(1.0, z(0, j)), z(0, j));
  }
  double last = std::numeric_limits<double>::infinity();
  for (Index round = 1;; ++round) {
    checkpoint();
    support.settle();
    if (support.exhausted() || !(support.objective() < last)) return 0;
    last = support.objective();
    const RowVector<double> pull = support.pull(), values = support.values();
    std::vector<std::pair<double, Index>> violators;
    for (Index j = 0; j < pull.size(); ++j) {
      const double margin = problem.thresholds[j] - std::abs(pull[j]);
      if (values[j] == 0 && margin < -problem.slack) violators.emplace_back(margin, j);
    }
    if (violators.empty()) {
      z = values.cast<T>();
      return round;
    }
    std::sort(violators.begin(), violators.end());
    violators.resize(std::min<std::size_t>(violators.size(), 8 + support.size() / 4));
    for (const auto& [margin, j] : violators) {
      const double sign = std::copysign(1.0, pull[j]);
      if (support.exhausted() || support.add(j, sign, 0)) continue;
      if (j == violators.front().second) support.exchange(j, sign);
      break;
    }
  }
}

template Index solve_by_active_set(const ActiveSetProblem<float>&, View<float>);
template Index solve_by_active_set(const ActiveSetProblem<double>&, View<double>);

}  // namespace elmcore::detail
