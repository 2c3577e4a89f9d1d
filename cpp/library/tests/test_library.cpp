#include <algorithm>
#include <atomic>
#include <cmath>
#include <fstream>
#include <iterator>
#include <thread>

#include "saved_model.hpp"

namespace {

using elmcore::MatrixView;
using elmcore::Predictor;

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

TEST(threads_find_a_shared_predictor_right_or_busy_and_its_copies_right) {
  Predictor shared = load();
  const std::vector<double> expected = scores_of(shared);
  const std::vector<float> x = rows_for(shared);
  std::atomic<int> wrong{0};
  const auto work = [&] {
    std::vector<double> found(expected.size());
    for (int i = 0; i < 20; ++i) {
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

TEST(paths_on_a_diagonal_matrix_that_is_dense_or_sparse) {
  const double diagonal[] = {2, 0, 0, 1}, values[] = {2, 1}, right[] = {4, -3}, l1s[] = {4, 1};
  const std::int64_t starts[] = {0, 1, 2};
  std::int32_t rows[] = {0, 1};
  const MatrixView a(diagonal, 2, 2), b(right, 2, 1);
  const elmcore::SparseView sparse{2, 2, starts, rows, values};
  elmcore::PathOptions options{};
  options.l1s = l1s;
  options.count = 2;
  const elmcore::FistaPath path = elmcore::fista_path(a, b, options);
  CHECK(near(path.x, {1, 0, 1.75, -2}) && path.points[1].converged && path.points[1].gap < 1e-9);
  options.positive = 1;
  CHECK(near(elmcore::sparse_fista_path(sparse, b, options).x, {1, 0, 1.75, 0}));
  options.l1s = nullptr;
  CHECK(near(elmcore::sparse_fista_path(sparse, b, options).x, {0, 0, 1.998, 0}));
  CHECK(near(elmcore::sparse_ridge(sparse, b, 1), {8.0 / 5, -3.0 / 2}));
  rows[1] = 2;
  CHECK(throws<elmcore::Error>([&] { elmcore::sparse_fista_path(sparse, b, options); }));
  CHECK(throws<elmcore::Error>([&] { elmcore::sparse_ridge(sparse, b, 1); }));
}

TEST(a_learner_starts_from_nothing_and_answers_as_its_frozen_model) {
  const Curve curve(400);
  for (const double forgetting : {1.0, 0.98}) {
    elmcore::Learner learner(3, 1, {0, 37, 0.01, 1, "tanh", 0, forgetting, 40});
    double live = 0, frozen = 0, squares = 0;
    CHECK(learner.scores(curve.rows(0), &live) == ELMCORE_BAD_ARGUMENT);
    CHECK(throws<elmcore::Error>([&] { learner.freeze(); }));
    for (std::int64_t i = 0; i < 399; ++i) {
      learner.update(curve.rows(i), {&curve.y[i], 1, 1});
      CHECK(learner.scores(curve.rows(i + 1), &live) == ELMCORE_OK);
      if (i >= 299) squares += std::pow(live - curve.y[i + 1], 2);
    }
    CHECK(learner.freeze().scores(curve.rows(399), &frozen) == ELMCORE_OK);
    CHECK(squares < 2.5);  // a tenth of the targets'
    CHECK(std::abs(live - frozen) < (forgetting < 1 ? 0.03 : 1e-9));
  }
}

TEST(a_job_runs_on_another_thread_while_the_learner_goes_on) {
  const Curve curve(700);
  elmcore::Learner learner(3, 1, {0, 37, 0, 0, nullptr, 0, 0, 200});
  learner.defer();
  learner.update(curve.rows(0, 2), {curve.y.data(), 2, 1});
  learner.work();
  for (std::int64_t i = 2; i < 600;) {
    elmcore::Job job = learner.job();
    std::thread worker([&] { job.run(); });
    for (const std::int64_t end = i + 100; i < end; ++i)
      learner.update(curve.rows(i), {&curve.y[i], 1, 1});
    worker.join();
    learner.finish(job);
  }
  double scores[90], squares = 0;
  CHECK(learner.scores(curve.rows(610, 90), scores) == ELMCORE_OK);
  for (int i = 0; i < 90; ++i) squares += std::pow(scores[i] - curve.y[610 + i], 2);
  CHECK(squares < 0.2);  // a hundredth of the targets'
}

TEST(networks_are_fitted_on_rows_in_memory) {
  const Curve curve(150);
  const MatrixView labels(curve.labels.data(), 100, 1);
  const elmcore::ModelOptions options{3, 40, 0.01, 1, nullptr, 0, 0, 0};
  for (Predictor model : {Predictor::fit_elm(curve.rows(0, 100), labels, options),
                          Predictor::fit_helm(curve.rows(0, 100), labels, {5}, options)}) {
    std::int64_t found[50], right = 0;
    CHECK(model.classify(curve.rows(100, 50), found) == ELMCORE_OK);
    for (int i = 0; i < 50; ++i) right += found[i] == curve.labels[100 + i];
    CHECK(right >= 35 && std::string(model.label(2)) == "2");
  }
}
