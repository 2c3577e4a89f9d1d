#include "linalg/square.hpp"

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "platform/resources.hpp"

namespace elmcore {

template <class T>
Matrix<T> Square<T>::inverse_times(ConstView<T> b) const {
  Matrix<T> rows = b.transpose();
  solve(rows, false);
  solve(rows, true);
  return rows.transpose();
}

template <class T>
bool HeldSquare<T>::factor(const Vector<T>& u, const Vector<T>& v, double alpha, bool consume) {
  if (!consume)
    require_memory(sizeof(T) * static_cast<double>(sums.size()), "the normal equations");
  lower = consume ? std::move(sums) : Matrix<T>(sums);
  multiply_lower<T>(u, v.transpose(), lower, Update::kAdd);
  lower.diagonal().array() += static_cast<T>(alpha);
  return cholesky<T>(lower);
}

template <class T>
void HeldSquare<T>::solve(View<T> rows, bool transposed) const {
  if (transposed) return solve_lower_transposed<T>(lower, rows);
  solve_lower<T>(lower.bottomRightCorner(rows.cols(), rows.cols()), rows);
}

template class Square<float>;
template class Square<double>;
template struct HeldSquare<float>;
template struct HeldSquare<double>;

}  // namespace elmcore
