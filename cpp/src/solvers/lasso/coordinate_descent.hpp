// Cyclic coordinate descent with Anderson's extrapolation (Bertrand and Massias, 2021).
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "platform/monitor.hpp"

namespace elmcore::detail {

struct Epochs {
  Index count;
  bool converged;
  bool extrapolated = false;  // which leaves larger rounding errors in the state
  double pace = 0;            // at which it gave up: the logarithm of an epoch's gain
};

// The problem is min smooth(z) + penalty(z), where the smooth part is quadratic. A `state` is
// affine in z, and a form tells from it:
//
//   double pull(j, state);        // minus the gradient
//   void move(j, change, state);  // follows a change of zⱼ
//   double smooth(z, state);      // up to a constant
//
// A penalty sweeps over z, and returns the largest violation that it met.

// Σ thresholdsⱼ |zⱼ|
struct OnSingles {
  const RowVector<double>&thresholds, &curvatures;
  bool positive;

  double value(const RowVector<double>& z) const { return z.cwiseAbs().dot(thresholds); }

  template <class Form>
  double sweep(const Form& form, RowVector<double>& z, RowVector<double>& state) const {
    double largest = 0;
    for (Index j = 0; j < z.size(); ++j) {
      const double aim = curvatures[j] * z[j] + form.pull(j, state.data()), cut = thresholds[j];
      const double left = aim > cut ? aim - cut : aim < -cut && !positive ? aim + cut : 0;
      const double next = curvatures[j] == 1 ? left : left / curvatures[j];
      if (next == z[j]) continue;
      largest = std::max(largest, curvatures[j] * std::abs(next - z[j]));
      form.move(j, next - z[j], state.data());
      z[j] = next;
    }
    return largest;
  }

  // An extrapolated point holds only while no sign changes.
  template <class Form>
  void confine(const Form& form, const RowVector<double>& z, RowVector<double>& point,
               RowVector<double>& state) const {
    for (Index j = 0; j < z.size(); ++j) {
      if (point[j] * z[j] <= 0 && point[j] != 0 && (positive || thresholds[j] > 0))
        form.move(j, -std::exchange(point[j], 0), state.data());
    }
  }
};

// Σ threshold · length, over runs of columns across all targets. z and the state hold one target
// after the other. A run has its first column's threshold, and a bound on its curvature.
struct OnGroups {
  const RowVector<double>&thresholds, &curvatures;
  bool positive;
  const std::vector<Index>& ends;

  double value(const RowVector<double>& z) const {
    const Index size = thresholds.size();
    const RowVector<double> squares =
        Matrix<double>::Map(z.data(), z.size() / size, size).colwise().squaredNorm();
    double sum = 0;
    for (Index first = 0, group = 0; first < size; first = ends[group++])
      sum += thresholds[first] * std::sqrt(squares.segment(first, ends[group] - first).sum());
    return sum;
  }

  template <class Form>
  double sweep(const Form& form, RowVector<double>& z, RowVector<double>& state) const {
    const Index size = thresholds.size();
    const Index targets = z.size() / size, stride = state.size() / targets;
    std::vector<double> aims;
    double largest = 0;
    for (Index first = 0, group = 0; first < size; first = ends[group++]) {
      const double curvature = curvatures[group];
      const auto each = [&](const auto& visit) {
        for (Index v = 0; v < targets; ++v) {
          for (Index j = first; j < ends[group]; ++j) visit(j, z[v * size + j], &state[v * stride]);
        }
      };
      double squares = 0, moved = 0;
      aims.clear();
      each([&](Index j, double value, const double* own) {
        const double aim = curvature * value + form.pull(j, own);
        aims.push_back(positive ? std::max(aim, 0.0) : aim);
        squares += aims.back() * aims.back();
      });
      const double length = std::sqrt(squares), cut = thresholds[first];
      const double factor = length > cut ? (1 - cut / length) / curvature : 0;
      const double* aim = aims.data();
      each([&](Index j, double& value, double* own) {
        const double next = factor * *aim++, change = next - std::exchange(value, next);
        if (change != 0) form.move(j, change, own);
        moved += change * change;
      });
      largest = std::max(largest, curvature * std::sqrt(moved));
    }
    return largest;
  }

  template <class Form>
  void confine(const Form& form, const RowVector<double>& z, RowVector<double>& point,
               RowVector<double>& state) const {
    const Index size = thresholds.size(), stride = state.size() / (z.size() / size);
    for (Index k = 0; k < z.size(); ++k) {
      if ((z[k] == 0 && point[k] != 0) || (positive && point[k] < 0))
        form.move(k % size, -std::exchange(point[k], 0), &state[k / size * stride]);
    }
  }
};

// It gives up where its pace promises far more epochs than it is `worth`. If `eager`, it spares the
// epoch that would only show that the last was enough.
template <class Form, class Rule>
Epochs descend(const Form& form, const Rule& penalty, double slack, Index most_epochs, double worth,
               bool eager, RowVector<double>& z, RowVector<double>& state) {
  constexpr Index kMemory = 5;
  Matrix<double> points(kMemory + 1, z.size()), states(kMemory + 1, state.size());
  const auto objective = [&](const RowVector<double>& at, const RowVector<double>& its_state) {
    return form.smooth(at, its_state) + penalty.value(at);
  };
  double recent[kMemory + 1];  // the largest move of each of the last epochs
  bool extrapolated = false;
  for (Index epoch = 0; epoch < most_epochs; ++epoch) {
    const double largest = penalty.sweep(form, z, state);
    const double before = epoch > 0 ? recent[(epoch - 1) % (kMemory + 1)] : 0;
    if (largest <= slack || (eager && 2 * largest < before && largest / before * largest <= slack))
      return {epoch + 1, true, extrapolated};
    checkpoint();
    const Index place = epoch % (kMemory + 1);
    if (const Index span = std::min(epoch - 1, kMemory); span >= 2) {
      const double pace =
          std::log(recent[(epoch - span) % (kMemory + 1)] / largest) / static_cast<double>(span);
      const auto spent = static_cast<double>(epoch);
      if (spent > 4 * worth || (spent > worth / 4 && std::log(largest / slack) > 2 * worth * pace))
        return {epoch + 1, false, extrapolated, pace};
    }
    recent[place] = largest;
    points.row(place) = z;
    if (place > 0) states.row(place) = state;
    if (place < kMemory) continue;
    const Matrix<double> moves = points.bottomRows(kMemory) - points.topRows(kMemory);
    Matrix<double> products = moves.lazyProduct(moves.transpose());
    products.diagonal().array() += 1e-12 * products.trace();
    if (!cholesky<double>(products)) continue;
    Matrix<double> shares = cholesky_solve<double>(products, Matrix<double>::Ones(kMemory, 1));
    shares /= shares.sum();
    RowVector<double> point = product<double>(shares.transpose(), points.bottomRows(kMemory));
    RowVector<double> its_state = product<double>(shares.transpose(), states.bottomRows(kMemory));
    penalty.confine(form, z, point, its_state);
    if (!(objective(point, its_state) < objective(z, state))) continue;
    z.swap(point);
    state.swap(its_state);
    extrapolated = true;
  }
  return {most_epochs, false, extrapolated};
}

}  // namespace elmcore::detail
