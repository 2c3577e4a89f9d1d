// The dynamically weighted Halley iteration (Nakatsukasa, Bai and Gygi, 2010), in its Cholesky
// form.
#include "linalg/polar.hpp"

#include <cmath>
#include <stdexcept>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"

namespace elmcore {

Matrix<double> polar_factor(Matrix<double> x) {
  x.normalize();
  // `low` bounds the singular values from below, and 1 from above.
  for (double low = 1e-9; low < 1 - 1e-12;) {
    const double square = low * low, d = std::cbrt(4 * (1 - square) / (square * square));
    const double root = std::sqrt(1 + d);
    const double a = root + std::sqrt(2 - d + 2 * (2 - square) / (square * root));
    const double b = (a - 1) * (a - 1) / 4, c = a + b - 1;
    Matrix<double> lower = Matrix<double>::Identity(x.rows(), x.rows()) / c, solved = x;
    multiply_lower<double>(x.transpose(), x, lower, Update::kAdd);
    if (!cholesky<double>(lower)) throw std::invalid_argument("the encoders overflowed");
    solve_lower<double>(lower, solved);
    solve_lower_transposed<double>(lower, solved);
    x = b / c * x + (a - b / c) / c * solved;
    low *= (a + b * square) / (1 + c * square);
  }
  return x;
}

}  // namespace elmcore
