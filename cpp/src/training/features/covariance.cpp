#include "training/features/covariance.hpp"

#include "training/rows/sums.hpp"

namespace elmcore {

template <class T>
Covariance<T>::Covariance(const Scaling& scaling, const Table& x, Weights weights)
    : scale_(scaling),
      x_(x),
      weights_(weights),
      total_weight_(static_cast<T>(weights.total(x.rows))) {
  moments_ = output_moments(scale_, x_, weights);
  if (size() > kMostHeld || size() > 2 * x.rows) return;
  held_ = centred_equations<T, T>({scale_, moments_.mean}, x_, weights).gram;
  mirror_lower<T>(held_);
  held_ /= total_weight_;
}

template <class T>
Matrix<T> Covariance<T>::times(const Matrix<T>& right) const {
  if (held_.size() > 0) return product<T>(held_, right);
  return engine_for<T>(x_)->gram_times({scale_, moments_.mean}, right, weights_) / total_weight_;
}

template class Covariance<float>;
template class Covariance<double>;

}  // namespace elmcore
