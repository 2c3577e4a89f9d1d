#pragma once

#include "linalg/product.hpp"
#include "training/rows/rows.hpp"

namespace elmcore {

// The number of equally strong directions that would give rows as little in common as these have:
// (Σ λ)² / Σ λ² over the eigenvalues of their covariance.
template <class T>
double effective_directions(const Rows<T>& rows, const RowSampler& sampler,
                            const Scaling& scaling) {
  const Sample<T> sample = sampler.draw(rows, 128);
  const Chain<T> scale(scaling);
  const Matrix<T> x = read_all(ChainSource<T>(scale, sample.x), "X");
  Matrix<T> products = product<T>(x, x.transpose());
  const double variance = products.diagonal().mean();
  products.diagonal().setZero();
  return variance * variance * static_cast<double>(x.rows() * (x.rows() - 1)) /
         (products.squaredNorm() + 1e-300);
}

}  // namespace elmcore
