#include "solvers/lbfgs.hpp"

#include <deque>
#include <utility>

namespace elmcore {
namespace {

double inner(const Matrix<float>& a, const Matrix<float>& b) {
  return kernels<float>().dot(a.data(), b.data(), a.size());
}

void add_times(double factor, const Matrix<float>& from, Matrix<float>& to) {
  kernels<float>().add_scaled(static_cast<float>(factor), from.data(), to.data(), to.size());
}

}  // namespace

void minimise(const SmoothLoss& loss, Matrix<float>& weights, int steps, double settled) {
  constexpr std::size_t kRemembered = 20;
  struct Move {
    Matrix<float> step, change;
    double curvature, share;
  };
  std::deque<Move> moves;
  Matrix<float> downhill, next_downhill;
  double value = loss.descent(weights, downhill), size = 1;
  while (steps > 0) {
    Matrix<float> step = downhill;
    for (Move& move : moves) {
      move.share = inner(move.step, step) / move.curvature;
      add_times(-move.share, move.change, step);
    }
    step = static_cast<float>(size) * loss.precondition(step);
    for (auto move = moves.rbegin(); move != moves.rend(); ++move)
      add_times(move->share - inner(move->change, step) / move->curvature, move->step, step);
    if (!(inner(step, downhill) > settled * value)) return;
    double next = 0;
    while (!((next = loss.descent(weights + step, next_downhill)) < value)) {
      if (--steps == 0) return;
      step *= 0.3f;
    }
    --steps;
    weights += step;
    value = next;
    Matrix<float> change = downhill - next_downhill;
    downhill.swap(next_downhill);
    const double curvature = inner(step, change);
    if (!(curvature > 0)) continue;
    if (loss.rough) size = curvature / inner(change, loss.precondition(change));
    moves.push_front({std::move(step), std::move(change), curvature, 0});
    if (moves.size() > kRemembered) moves.pop_back();
  }
}

}  // namespace elmcore
