#include "training/features/whitening.hpp"

#include <cmath>
#include <stdexcept>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"

namespace elmcore {
namespace {

// The inverse Cholesky factor of a aᵀ, after damping. It differs from the symmetric root by a
// rotation, which nothing that follows can tell.
Matrix<float> inverse_root(Operand<float> a, double damping) {
  Matrix<float> products = Matrix<float>::Zero(a.rows, a.rows);
  multiply_lower<float>(a, a.transposed(), products);
  const double mean = products.diagonal().cast<double>().mean();
  if (!std::isfinite(mean)) throw std::invalid_argument("the images' features overflow");
  Matrix<double> lower, inverse = Matrix<double>::Identity(a.rows, a.rows);
  if (mean < 1e-20) return inverse.cast<float>();
  // Rounding can make the products indefinite by more than a small damping makes up for.
  do {
    lower = products.cast<double>();
    lower.diagonal().array() += damping * mean;
    damping *= 10;
  } while (!cholesky<double>(lower));
  solve_lower_transposed<double>(lower, inverse);
  return inverse.cast<float>();
}

// The same span, in rows that are about orthonormal.
Matrix<float> orthonormal_span(Matrix<float> rows) {
  rows.array().colwise() /= rows.rowwise().norm().array().max(1e-20f).eval();
  return product<float>(inverse_root(rows, 1e-5), rows);
}

}  // namespace

Matrix<float> whitener(const Matrix<float>& rows, double damping) {
  return inverse_root(rows.transpose(), damping) * std::sqrt(static_cast<float>(rows.rows()));
}

// One round of subspace iteration, from random mixtures of the rows.
Layer<double> principal_layer(Matrix<float> sample, Index count, Random random) {
  RowVector<double> mean = RowVector<double>::Zero(sample.cols());
  for (const auto& row : sample.rowwise()) mean += row.cast<double>();
  mean /= static_cast<double>(sample.rows());
  sample.rowwise() -= RowVector<float>(mean.cast<float>());
  Matrix<float> basis = Matrix<float>::Identity(std::min(count, sample.cols()), sample.cols());
  if (count < sample.cols()) {
    const Index some = std::min(sample.rows(), 4 * count);
    basis = orthonormal_span(
        product<float>(bell_matrix<float>(count, some, random), sample.topRows(some)));
    basis = orthonormal_span(product<float>(product<float>(basis, sample.transpose()), sample));
    basis = orthonormal_span(basis);  // once leaves the weakest directions short
  }
  const Matrix<double> weights = basis.transpose().cast<double>();
  return {weights, -product<double>(mean, weights), Activation::kIdentity};
}

}  // namespace elmcore
