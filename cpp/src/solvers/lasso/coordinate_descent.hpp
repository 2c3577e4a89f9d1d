// Cyclic coordinate descent with Anderson's extrapolation (Bertrand and Massias, 2021).
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "platform/monitor.hpp"

namespace elmcore::detail {

struct Epochs {
  Index count;
  bool converged;
};

// For min smooth(z) + Σ thresholdsⱼ |zⱼ|, where the smooth part is a quadratic of unit diagonal.
// `state` is affine in z, and `form` tells from it:
//
//   double pull(j, state);        // minus the gradient
//   void move(j, change, state);  // follows a change of zⱼ
//   double smooth(z, state);      // up to a constant
//
// It gives up where its pace promises far more epochs than it is `worth`.
template <class Form>
Epochs descend(const Form& form, const RowVector<double>& thresholds, bool positive, double slack,
               Index most_epochs, double worth, RowVector<double>& z, RowVector<double> state) {
  constexpr Index kMemory = 5;
  Matrix<double> points(kMemory + 1, z.size()), states(kMemory + 1, state.size());
  const auto objective = [&](const RowVector<double>& at, const RowVector<double>& its_state) {
    return form.smooth(at, its_state) + at.cwiseAbs().dot(thresholds);
  };
  double recent[kMemory + 1];  // the largest move of each of the last epochs
  for (Index epoch = 0; epoch < most_epochs; ++epoch) {
    double largest = 0;
    for (Index j = 0; j < z.size(); ++j) {
      const double aim = z[j] + form.pull(j, state.data()), cut = thresholds[j];
      const double next = aim > cut ? aim - cut : aim < -cut && !positive ? aim + cut : 0;
      if (next == z[j]) continue;
      largest = std::max(largest, std::abs(next - z[j]));
      form.move(j, next - z[j], state.data());
      z[j] = next;
    }
    if (largest <= slack) return {epoch + 1, true};
    checkpoint();
    const Index place = epoch % (kMemory + 1);
    if (const Index span = std::min(epoch - 1, kMemory); span >= 2) {
      const double pace =
          std::log(recent[(epoch - span) % (kMemory + 1)] / largest) / static_cast<double>(span);
      const auto spent = static_cast<double>(epoch);
      if (spent > 2 * worth || (spent > worth / 4 && std::log(largest / slack) > 2 * worth * pace))
        return {epoch + 1, false};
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
    for (Index j = 0; j < z.size(); ++j) {  // it holds only while no sign changes
      if (point[j] * z[j] <= 0 && point[j] != 0 && (positive || thresholds[j] > 0))
        form.move(j, -std::exchange(point[j], 0), its_state.data());
    }
    if (!(objective(point, its_state) < objective(z, state))) continue;
    z.swap(point);
    state.swap(its_state);
  }
  return {most_epochs, false};
}

}  // namespace elmcore::detail
