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

TEST(a_deferred_learner_neither_allocates_nor_locks_in_its_warm_up) {
  const Curve curve(1500);
  elmcore::Learner learner(3, 1, {0, 40, 0, 0, nullptr, 0, 0, 0});
  learner.defer();
  learner.update(curve.rows(0), {curve.y.data(), 1, 1});
  learner.work();
  const long before = allocations_so_far() + locks_so_far();
  for (std::int64_t i = 1; i < 1500; ++i) learner.update(curve.rows(i), {&curve.y[i], 1, 1});
  CHECK(allocations_so_far() + locks_so_far() == before);
  CHECK(learner.rows_until_due() == 0);
}

TEST(a_warm_detector_neither_allocates_nor_locks) {
  const Curve curve(3100);
  elmcore::Learner detector =
      elmcore::Learner::detector(3, 0.1, {0, 40, 0, 0, nullptr, 0, 0.999, 100});
  detector.update(curve.rows(0, 100));
  const long before = allocations_so_far() + locks_so_far();
  for (std::int64_t i = 100, normal = 0; i < 3000; ++i) {
    CHECK(detector.classify(curve.rows(i), &normal) == ELMCORE_OK);
    detector.update(curve.rows(i));
  }
  CHECK(allocations_so_far() + locks_so_far() == before);
}

TEST(a_warm_learner_neither_allocates_nor_locks) {
  const Curve curve(3100);
  for (const double forgetting : {1.0, 0.999, 0.9}) {
    elmcore::Learner regressor(3, 1, {0, 40, 0, 0, nullptr, 0, forgetting, 100}),
        classifier(3, 1, {3, 40, 0, 0, nullptr, 0, forgetting, 100});
    regressor.update(curve.rows(0, 100), {curve.y.data(), 100, 1});
    classifier.update(curve.rows(0, 100), {curve.labels.data(), 100, 1});
    const long before = allocations_so_far() + locks_so_far();
    double out[3 * 16];
    for (std::int64_t i = 100, count = 1; i < 3000; i += count, count = i % 7 ? 1 : 16) {
      CHECK(regressor.intervals(curve.rows(i, count), 0.9, out) == ELMCORE_OK);
      CHECK(classifier.probabilities(curve.rows(i, count), out) == ELMCORE_OK);
      regressor.update(curve.rows(i, count), {&curve.y[i], count, 1});
      classifier.update(curve.rows(i, count), {&curve.labels[i], count, 1});
    }
    CHECK(allocations_so_far() + locks_so_far() == before);
  }
}
