// The solvers that Python cannot reach directly.
#include <cmath>

#include "check.hpp"
#include "data/random.hpp"
#include "linalg/polar.hpp"
#include "linalg/qr.hpp"
#include "plain.hpp"
#include "solvers/gram.hpp"
#include "solvers/leave_one_out.hpp"
#include "solvers/ridge.hpp"
#include "training/features/receptive_fields.hpp"

using namespace elmcore;

TEST(qr_restores_the_matrix_and_finds_its_rank) {
  const Columns full = bell_matrix<double>(150, 110, Random(1));
  const Qr plain(full);
  CHECK(close(plain.expand(plain.r()), full, 1e-14));
  CHECK(close(plain.project(full), plain.r(), 1e-14));
  const Columns low = product<double>(full.leftCols(60), full.topRows(60));
  const Qr pivoted(low, 1e-9);
  CHECK(pivoted.rank() == 60);
  CHECK(close(pivoted.expand(pivoted.r()), Columns(low * pivoted.order()), 1e-13));
}

TEST(leave_one_out_equals_refitting) {
  for (Index cols : {5, 20, 45}) {
    const Index rows = 20;
    const Matrix<double> a = bell_matrix<double>(rows, cols, Random(1)).array() + 3;
    const Matrix<double> b = bell_matrix<double>(rows, 2, Random(2)).array() - 1;
    const Vector<double> weights = Vector<double>::LinSpaced(rows, 0.2, 3);
    const LeaveOneOut<double> solver(a, TableSource<double>(Table::of(b)), {weights.data()});
    const Matrix<double> predictions = solver.predictions(0.3).value();
    for (Index left_out = 0; left_out < rows; ++left_out) {
      Vector<double> others = weights;
      others[left_out] = 0;
      const RowVector<double> b_mean = product<double>(others.transpose(), b) / others.sum();
      const RowVector<double> a_mean = product<double>(others.transpose(), a) / others.sum();
      const Matrix<double> a_centred = a.rowwise() - a_mean, b_centred = b.rowwise() - b_mean;
      const Matrix<double> x =
          ridge<double>(Table::of(a_centred), Table::of(b_centred), 0.3, others.data());
      const RowVector<double> expected = product<double>(a_centred.row(left_out), x) + b_mean;
      CHECK(close(predictions.row(left_out), expected, 1e-10));
    }
  }
}

TEST(a_long_float_sum_does_not_drift) {
  const Matrix<float> block = Matrix<float>::Constant(100, 2, 0.1f);
  const double once = product<float>(block.transpose(), block)(0, 0);
  ProductSum<float> sum(2, 2, true);
  for (int i = 0; i < 60000; ++i) sum.add_gram(Matrix<float>(block).topRows(100), Rounding::kNone);
  CHECK(std::abs(sum.take()(1, 0) / (60000 * once) - 1) < 2e-5);
}

TEST(receptive_fields_of_a_shuffled_smooth_signal_are_intervals) {
  const Index inputs = 101, size = 15;
  const auto column_at = [&](Index position) { return position * 37 % inputs; };
  const Matrix<double> noise = bell_matrix<double>(2000, inputs + 12, Random(1));
  Matrix<double> x(noise.rows(), inputs), to_position = Matrix<double>::Zero(inputs, inputs);
  for (Index position = 0; position < inputs; ++position) {
    x.col(column_at(position)) = noise.middleCols(position, 12).rowwise().sum();
    to_position(column_at(position), position) = 1;
  }
  const Scaling none = Scaling::none(inputs);
  const ReceptiveFields fields(Covariance<double>(none, Table::of(x), {}), Table::of(x), {});
  const Matrix<double> patterns = fields.encoded_patterns(to_position, size, 50, Random(2));
  for (const auto& pattern : patterns.colwise()) {
    Index first = 0;
    while (pattern[first] == 0) ++first;
    CHECK((pattern.array() != 0).count() == size);
    CHECK((pattern.segment(first, std::min(size + 4, inputs - first)).array() != 0).count() ==
          size);
  }
}

TEST(the_polar_factor_is_that_of_the_singular_vectors) {
  const Matrix<double> u = Qr(bell_matrix<double>(70, 70, Random(1))).basis();
  const Matrix<double> v = Qr(bell_matrix<double>(70, 70, Random(2))).basis();
  const Vector<double> values = Eigen::ArrayXd::LinSpaced(70, 3, -12).exp();
  const Matrix<double> scaled = u * values.asDiagonal();
  CHECK(close(polar_factor(product<double>(scaled, v.transpose())),
              product<double>(u, v.transpose()), 1e-4));
}
