#pragma once

#include "model/blocks.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

// The weighted covariance matrix of a scaled table, which is all that a linear autoencoder needs
// of the data. It is held unless the table is very wide; then each product is a pass over the rows.
template <class T>
class Covariance {
 public:
  // Owns neither `x` nor the weights.
  Covariance(const Scaling& scaling, const Table& x, Weights weights);

  Scaling scaling() const { return scale_.scaling(); }
  const Moments& moments() const { return moments_; }
  const Matrix<T>& held() const { return held_; }  // or empty
  Index size() const { return x_.cols; }

  Matrix<T> times(const Matrix<T>& right) const;

  // The most columns for which work that grows with their square is thought affordable.
  static constexpr Index kMostHeld = 4096;

 private:
  Chain<T> scale_;
  Table x_;
  Weights weights_;
  T total_weight_;
  Moments moments_;
  Matrix<T> held_;
};

}  // namespace elmcore
