// The search for the best penalty of a readout, along powers of 4.
#pragma once

#include <cmath>
#include <utility>

namespace elmcore::detail {

// Of the variance that a row has over all nodes.
inline double alpha_at_step(int step) { return std::pow(4.0, step); }
inline constexpr int kHighestAlphaStep = 3;

// Walks downhill from `start` or, if `thorough`, over every rise as well. try_step(step) gives a
// trial with a `loss` and an `alpha()`, which stops changing below the least that the precision
// allows.
template <class Try>
auto search_alpha(int start, bool thorough, const Try& try_step) {
  constexpr int kLongestStride = 4;
  auto best = try_step(start);
  int best_step = start;
  for (const int direction : {-1, 1}) {
    // The loss has plateaus, at both ends and between one polynomial degree and the next.
    double last = best.alpha();
    for (int stride = 1; thorough || stride <= kLongestStride;) {
      const int step = best_step + direction * stride;
      if (step > kHighestAlphaStep) break;
      auto next = try_step(step);
      if (std::exchange(last, next.alpha()) == next.alpha()) break;
      if (next.loss.beats(best.loss)) {
        best = std::move(next);
        best_step = step;
        stride = 1;
      } else if (thorough) {
        ++stride;
      } else if (best.loss.beats(next.loss)) {
        break;
      } else {
        stride *= 2;
      }
    }
    if (best_step != start) break;
  }
  return best;
}

}  // namespace elmcore::detail
