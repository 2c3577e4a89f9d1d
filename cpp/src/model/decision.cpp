#include "model/decision.hpp"

#include <cmath>
#include <limits>

#include "data/allocate.hpp"
#include "platform/threads.hpp"

namespace elmcore {

void write_probabilities(const double* scores, Index count, Index classes, double sharpness,
                         double* out) noexcept {
  // The gap between two finite scores may be infinite, and the sharpness zero.
  const auto odds = [sharpness](double score, double other) {
    constexpr double kMost = std::numeric_limits<double>::max();
    return std::exp(sharpness * std::clamp(score - other, -kMost, kMost));
  };
  const auto of_yes = [&](double score) { return 1 / (1 + odds(-score, score)); };
  if (classes == 0) {
    std::transform(scores, scores + count, out, of_yes);
  } else if (classes == 2) {
    out[0] = of_yes(-scores[0]);
    out[1] = of_yes(scores[0]);
  } else {
    const double best = scores[best_class(scores, classes)];
    double total = 0;
    for (Index j = 0; j < classes; ++j) total += out[j] = odds(scores[j], best);
    for (Index j = 0; j < classes; ++j) out[j] /= total;
  }
}

Vector<Index> decide(const Matrix<double>& scores, Index classes) {
  Vector<Index> best(scores.rows());
  for (Index i = 0; i < scores.rows(); ++i) best[i] = best_class(&scores(i, 0), classes);
  return best;
}

Matrix<double> weigh(const Matrix<double>& scores, Index classes, double sharpness) {
  Matrix<double> all =
      allocate<double>(scores.rows(), probability_columns(scores.cols(), classes), "the output");
  parallel_ranges(all.rows(), 8 * all.cols(), [&](Index first, Index count) {
    for (Index i = first; i < first + count; ++i)
      write_probabilities(&scores(i, 0), scores.cols(), classes, sharpness, &all(i, 0));
  });
  return all;
}

}  // namespace elmcore
