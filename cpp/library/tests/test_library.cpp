// $ELMCORE_MODEL names a saved classifier.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <elmcore/elmcore.hpp>
#include <fstream>
#include <iterator>
#include <thread>

#include "../../tests/check.hpp"

extern "C" long allocations_so_far();
extern "C" long locks_so_far();

namespace {

using elmcore::MatrixView;
using elmcore::Predictor;

constexpr std::int64_t kRows = 500;

Predictor load() { return Predictor::load(std::getenv("ELMCORE_MODEL")); }

std::vector<float> rows_for(const Predictor& predictor) {
  std::vector<float> x(kRows * predictor.inputs());
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i * 37 % 100);
  return x;
}

std::vector<double> scores_of(Predictor predictor) {
  std::vector<double> scores(kRows * predictor.outputs());
  CHECK(predictor.scores({rows_for(predictor).data(), kRows, predictor.inputs()}, scores.data()) ==
        ELMCORE_OK);
  return scores;
}

bool near(const std::vector<double>& found, const std::vector<double>& expected) {
  const auto alike = [](double a, double b) { return std::abs(a - b) < 1e-6; };
  return std::equal(found.begin(), found.end(), expected.begin(), expected.end(), alike);
}

}  // namespace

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

TEST(a_shared_predictor_is_right_or_busy_and_copies_are_right) {
  Predictor shared = load();
  const std::vector<double> expected = scores_of(shared);
  const std::vector<float> x = rows_for(shared);
  std::atomic<int> wrong{0};
  const auto work = [&] {
    std::vector<double> found(expected.size());
    for (int i = 0; i < 50; ++i) {
      const elmcore::Status status =
          shared.scores({x.data(), kRows, shared.inputs()}, found.data());
      wrong += status != ELMCORE_BUSY && (status != ELMCORE_OK || found != expected);
      wrong += scores_of(shared) != expected;
    }
  };
  std::thread other(work);
  work();
  other.join();
  CHECK(wrong == 0);
}

TEST(a_model_loads_from_memory) {
  std::ifstream file(std::getenv("ELMCORE_MODEL"), std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  CHECK(scores_of(Predictor::from_memory(bytes.data(), bytes.size())) == scores_of(load()));
  CHECK(throws<elmcore::Error>([&] { Predictor::from_memory(bytes.data(), bytes.size() - 1); }));
}

TEST(solvers_on_a_diagonal_matrix) {
  const double diagonal[] = {2, 0, 0, 1}, right[] = {4, 3};
  const MatrixView a(diagonal, 2, 2), b(right, 2, 1);
  CHECK(near(elmcore::ridge(a, b, 1), {8.0 / 5, 3.0 / 2}));
  CHECK(near(elmcore::pinv(a), {0.5, 0, 0, 1}));
  const elmcore::FistaResult sparse = elmcore::fista(a, b, {4, 0, 0, 0});
  CHECK(sparse.converged && near(sparse.x, {1, 0}));
  elmcore::OnlineRidge first(2, 1, 1), second(2, 1, 1);
  first.update(a, b);
  second.update(a, b);
  first.merge(second);
  first.remove(a, b);
  CHECK(near(first.solve(), {8.0 / 5, 3.0 / 2}));
  CHECK(throws<elmcore::Error>([&] { elmcore::ridge(a, b, -1); }));
}
