// The kernels against plain products in double.
#include <cmath>
#include <limits>

#include "check.hpp"
#include "data/random.hpp"
#include "data/table.hpp"
#include "linalg/byte_matrix.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/fixed_point.hpp"
#include "linalg/narrow_gram.hpp"
#include "linalg/product.hpp"
#include "model/activation.hpp"
#include "model/blocks.hpp"
#include "plain.hpp"
#include "platform/cpu.hpp"
#include "solvers/gram.hpp"

using namespace elmcore;

template <class T>
bool is_framed_by_sevens(const Matrix<T>& m) {
  const auto sevens = [](const auto& line) { return (line.array() == T(7)).all(); };
  return sevens(m.row(0)) && sevens(m.row(m.rows() - 1)) && sevens(m.col(0)) &&
         sevens(m.col(m.cols() - 1));
}

template <class T>
void check_product(Index rows, Index depth, Index cols) {
  const double tolerance = 50 * std::numeric_limits<T>::epsilon();
  const Matrix<T> a = bell_matrix<T>(rows, depth, Random(1)),
                  b = bell_matrix<T>(depth, cols, Random(2));
  const Matrix<T> a_flipped = a.transpose(), b_flipped = b.transpose();
  const Matrix<double> expected = plain_product<T>(a, b);
  Matrix<T> frame = Matrix<T>::Constant(rows + 2, cols + 2, 7);
  View<T> c = frame.block(1, 1, rows, cols);
  multiply<T>(a, b, c);
  multiply<T>(a_flipped.transpose(), b, c, Update::kAdd);
  multiply<T>(a, b_flipped.transpose(), c, Update::kSubtract);
  CHECK(close(c, expected, tolerance));
  Matrix<T> seen(rows, cols);
  multiply<T>(a, b, c, Update::kAssign, [&](View<T> tile, Index row, Index col) {
    for (Index i = 0; i < tile.rows(); ++i)
      std::copy_n(&tile(i, 0), tile.cols(), &seen(row + i, col));
  });
  CHECK(close(seen, expected, tolerance));
  CHECK(is_framed_by_sevens(frame));
}

TEST(products_of_every_edge_size) {
  for (Index rows : {1, 2, 8, 13, 200}) {
    for (Index depth : {0, 1, 37, 800}) {
      for (Index cols : {1, 3, 16, 32, 49, 301}) {
        check_product<float>(rows, depth, cols);
        check_product<double>(rows, depth, cols);
      }
    }
  }
  check_product<float>(3100, 5, 3090);
}

TEST(lower_product_and_its_mirror) {
  for (Index size : {1, 7, 49, 500, 3200}) {
    const Matrix<double> a = bell_matrix<double>(9, size, Random(1));
    Matrix<double> gram = Matrix<double>::Zero(size, size);
    multiply_lower<double>(a.transpose(), a, gram);
    mirror_lower<double>(gram);
    CHECK(close(gram, plain_product<double>(a.transpose(), a), 1e-14));
  }
}

TEST(products_with_two_rows_or_few_columns) {
  check_product<float>(2, 700, 600);
  check_product<float>(301, 1700, 10);
  check_product<double>(259, 40, 3);
}

TEST(narrow_grams_of_every_edge_size) {
  for (Index cols : {1, 5, 24, 49, 131}) {
    for (Index rows : {1, 3, 97, 1000}) {
      const Matrix<float> both = bell_matrix<float>(rows, cols + 2, Random(1));
      const Matrix<float> flipped = both.transpose();
      const Matrix<double> wide = both.cast<double>();
      const Matrix<double> expected =
          product<double>(wide.transpose(), wide).triangularView<Eigen::Lower>();
      for (Operand<float> a : {Operand<float>(both.leftCols(cols)),
                               Operand<float>(flipped.topRows(cols).transpose())}) {
        const Matrix<float> found =
            narrow_gram<float>(a, both.rightCols(2)).triangularView<Eigen::Lower>();
        CHECK(close(found, expected, 1e-6));
      }
    }
  }
}

TEST(a_byte_matrix_multiplies_as_its_rounded_numbers_do) {
  const Index rows = 901, cols = 1200;
  Matrix<float> original = bell_matrix<float>(rows, cols, Random(1)), rounded(rows, cols);
  original.row(0).setConstant(5);  // with a constant vector, the largest sum
  original.row(1).setConstant(-5);
  original.col(cols - 1).setConstant(1000);
  const ByteMatrix bytes{TableSource<float>(Table::of(original))};
  for (Index i = 0; i < rows; ++i) bytes.read_row(i, &rounded(i, 0));
  CHECK(std::abs((rounded - original).squaredNorm() / cols / bytes.noise() - 1) < 0.05);
  CHECK((rounded - original).cwiseAbs().maxCoeff() < 5.01 / 254);
  for (Index count : {1, 4, 5, 8, 13}) {
    Matrix<float> right = bell_matrix<float>(count, cols, Random(2)), image(count, rows);
    right.row(0).setOnes();
    right.col(cols - 1).setZero();
    bytes.times(right, image);
    CHECK(close(image, product<float>(right, rounded.transpose()), 2e-4));
    bytes.transposed_times(image, right);
    CHECK(close(right.leftCols(cols - 1), product<float>(image, rounded.leftCols(cols - 1)), 3e-3));
    CHECK(close(right, product<float>(image, rounded), 3e-3));
  }
  original(900, 7) = std::numeric_limits<float>::quiet_NaN();
  CHECK(std::isnan(ByteMatrix(TableSource<float>(Table::of(original))).noise()));
}

TEST(fixed_point_gram_is_exact_for_the_rounded_block) {
  const Index cols = 1603;
  if (!has_fixed_point_gram()) return;
  Matrix<float> original = bell_matrix<float>(801, cols, Random(1));
  original.col(0).setConstant(3);  // the largest sums
  original.col(1).setConstant(-3);
  original.col(2).setZero();
  original(5, 3) = 1e4;  // the largest number
  original.col(4) *= 1e-6f;
  Matrix<float> rounded = original, gram = Matrix<float>::Zero(cols, cols);
  add_fixed_point_gram(rounded, gram);
  mirror_lower<float>(gram);
  const Matrix<double> wide = rounded.cast<double>();
  const Matrix<double> exact = product<double>(wide.transpose(), wide);
  for (Index j = 0; j < cols; ++j) {
    CHECK(close(original.col(j), wide.col(j), 4e-4));
    CHECK(close(gram.col(j), exact.col(j), 1e-6));
  }
}

TEST(bytes_serve_a_gram_matrix_only_within_the_noise_allowed) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>{1, 1}, {7, 49}, {1539, 401}}) {
    const Matrix<float> original = bell_matrix<float>(rows, cols, Random(1)).array() + 0.5f;
    const auto error_with = [&](double noise) {
      Matrix<float> rounded = original,
                    gram = Matrix<float>::Zero(original.cols(), original.cols());
      add_fixed_point_gram(rounded, gram, noise);
      mirror_lower<float>(gram);
      const Matrix<double> wide = rounded.cast<double>(), errors = wide - original.cast<double>();
      Matrix<double> exact = product<double>(wide.transpose(), wide);
      exact.diagonal() -= errors.colwise().squaredNorm().transpose();
      CHECK(close(gram, exact, 1e-6));
      return errors.squaredNorm() / static_cast<double>(errors.size());
    };
    if (!has_fixed_point_gram()) return;
    CHECK(error_with(1e-3) < 1e-3);
    CHECK(error_with(1e-6) < 1e-6);
    if (rows > 1) CHECK((error_with(1e-3) > 1e-6) == (kernels().of_quads.sweep != nullptr));
  }
}

TEST(normal_equations_are_rounded_where_that_is_allowed_and_the_processor_gains) {
  const Matrix<float> x = bell_matrix<float>(50, 400, Random(1));
  const auto gram = [&](Rounding rounding) {
    Matrix<float> lower =
        normal_equations<float>(TableSource<float>(Table::of(x)), nullptr, rounding).gram;
    mirror_lower<float>(lower);
    return lower;
  };
  CHECK(close(gram(Rounding::kAllowed), gram(Rounding::kNone), 1e-3));
  CHECK(close(gram(Rounding::kAllowed), gram(Rounding::kNone), 2e-6) != has_fixed_point_gram());
}

void check_fixed_point_product(Index rows, Index depth, Index cols) {
  Matrix<float> a = bell_matrix<float>(rows, depth, Random(1)),
                b = bell_matrix<float>(depth, cols, Random(2));
  a.row(0).setConstant(3);  // the largest sum
  b.col(0).setConstant(-3);
  a(rows - 1, 0) = 1e4;  // the largest number
  a.row(rows / 2) *= 1e-6f;
  b.col(cols / 2).setZero();
  const Matrix<float> a_flipped = a.transpose(), b_flipped = b.transpose();
  const Matrix<double> exact = plain_product<float>(a, b);
  // Rounding moves a line of 832 steps by at most √832 / 64000 of its length.
  const Vector<float> heights = 1e-3f * a.rowwise().norm();
  const Matrix<double> bound = plain_product<float>(heights, RowVector<float>(b.colwise().norm()));
  for (const Operand<float>& left : {Operand<float>(a), Operand<float>(a_flipped.transpose())}) {
    for (const Operand<float>& right : {Operand<float>(b), Operand<float>(b_flipped.transpose())}) {
      Matrix<float> frame = Matrix<float>::Constant(rows + 2, cols + 2, 7);
      View<float> c = frame.block(1, 1, rows, cols);
      multiply_fixed_point(left, right, c, [](View<float> tile, Index, Index) { tile *= -1; });
      CHECK(is_near_negative(c, exact, bound));
      CHECK(is_framed_by_sevens(frame));
    }
  }
}

TEST(fixed_point_products_of_every_edge_size) {
  for (Index rows : {1, 8, 13, 200}) {
    for (Index depth : {1, 37, 832, 1701}) {
      for (Index cols : {1, 3, 48, 301}) check_fixed_point_product(rows, depth, cols);
    }
  }
  check_fixed_point_product(3100, 5, 3090);
}

TEST(a_hidden_layer_is_rounded_where_that_is_allowed_and_the_processor_gains) {
  const Matrix<float> x = bell_matrix<float>(400, 80, Random(1));
  Chain<float> chain(Scaling::none(80));
  chain.add(
      {bell_matrix<float>(80, 900, Random(2)) / 9, RowVector<float>::Zero(900), Activation::kTanh});
  const auto hidden = [&](Rounding rounding) {
    return read_all(ChainSource<float>(chain, Table::of(x), rounding), "x");
  };
  const Matrix<float> plain = hidden(Rounding::kNone), rounded = hidden(Rounding::kAllowed);
  CHECK((rounded != plain) == has_fixed_point_gram());
  CHECK(close(rounded, plain, 1e-3));
}

TEST(a_fixed_point_product_passes_nan_on) {
  Matrix<float> a = Matrix<float>::Ones(9, 9), c(9, 9);
  a(2, 3) = std::numeric_limits<float>::quiet_NaN();
  multiply_fixed_point(a, a, c, nullptr);
  CHECK(c.row(2).array().isNaN().all() && c.col(3).array().isNaN().all());
  CHECK(std::abs(c(0, 0) - 9) < 1e-2);
}

TEST(cholesky_solves_and_refuses) {
  for (Index size : {1, 48, 49, 333}) {
    const Matrix<double> a = bell_matrix<double>(2 * size + 3, size, Random(1));
    const Matrix<double> x = bell_matrix<double>(size, 70, Random(2));
    Matrix<double> gram = plain_product<double>(a.transpose(), a), lower = gram;
    lower.triangularView<Eigen::StrictlyUpper>().setConstant(std::nan(""));
    CHECK(cholesky<double>(lower));
    CHECK(close(cholesky_solve<double>(lower, plain_product<double>(gram, x)), x, 1e-12));
    gram(size - 1, size - 1) = -1;
    CHECK(!cholesky<double>(gram));
  }
}

TEST(activations_keep_nan_and_survive_huge_input) {
  const RowVector<float> bias = RowVector<float>::Zero(3);
  for (std::string_view name : kActivationNames) {
    Matrix<float> x(1, 3);
    x << std::nanf(""), 1e30f, -1e30f;
    activate<float>(activation_named(name), bias.data(), x);
    const bool power = activation_named(name) >= Activation::kSquare;
    CHECK(std::isnan(x(0)) && (power ? std::isinf(x(1)) : x.rightCols(2).allFinite()));
  }
}

TEST(generator_matches_the_published_splitmix64) { CHECK(Random(0).bits() == 0xe220a8397b1dcdaf); }
