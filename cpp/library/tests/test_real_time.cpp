// Apart from the other tests, since its counters and the sanitizers both replace malloc.
#include <cmath>

#include "saved_model.hpp"

extern "C" long allocations_so_far();
extern "C" long locks_so_far();

using elmcore::MatrixView;
using elmcore::Predictor;

TEST(prediction_neither_allocates_nor_locks_from_the_first_call_on) {
  const long at_start = allocations_so_far() + locks_so_far();
  Predictor predictor = load();
  std::vector<float> x = rows_for(predictor);
  std::vector<double> out(kRows * predictor.classes());
  std::vector<std::int64_t> classes(kRows);
  static_assert(noexcept(predictor.scores(x, out.data())));
  const long before = allocations_so_far() + locks_so_far();
  CHECK(before > at_start);
  for (const std::int64_t rows : {std::int64_t{1}, kRows}) {
    const MatrixView view(x.data(), rows, predictor.inputs());
    CHECK(predictor.scores(view, out.data()) == ELMCORE_OK);
    CHECK(predictor.classify(view, classes.data()) == ELMCORE_OK);
    CHECK(predictor.probabilities(view, out.data()) == ELMCORE_OK);
  }
  x[0] = NAN;
  CHECK(predictor.scores({x.data(), 1, predictor.inputs()}, out.data()) == ELMCORE_NOT_FINITE);
  CHECK(predictor.scores(x, out.data()) == ELMCORE_BAD_ARGUMENT);
  CHECK(allocations_so_far() + locks_so_far() == before);
}
