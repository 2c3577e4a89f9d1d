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
