// Scaling by powers of two, which is exact, keeps the squares of any finite input in range.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "solvers/moments.hpp"

namespace elmcore::detail {

// The e for which magnitude * 2^e is moderate; 0 if it already is.
inline int moderating_exponent(double magnitude) {
  if (magnitude == 0 || (magnitude > 0x1p-12 && magnitude < 0x1p24)) return 0;
  return std::clamp(-std::ilogb(magnitude), -1020, 1020);
}

// x * 2^exponent. Throws std::overflow_error, naming `what`, if that exceeds T.
template <class T>
Matrix<T> times_power_of_two(Matrix<T> x, int exponent, const std::string& what) {
  if (exponent != 0) x = x.unaryExpr([exponent](T value) { return std::ldexp(value, exponent); });
  if (x.size() > 0 && !all_finite(x.data(), x.size())) {
    throw std::overflow_error(what + " is too large for " +
                              (sizeof(T) == 4 ? "float32" : "float64"));
  }
  return x;
}

// Weights over the largest of them, which must be positive. `given` may be null.
struct ModerateWeights {
  ModerateWeights(const double* given, Index rows) {
    if (!given) return;
    divisor = *std::max_element(given, given + rows);
    values = Vector<double>::Map(given, rows).unaryExpr([this](double weight) {
      return weight / divisor;
    });
  }
  Weights view() const { return {values.size() > 0 ? values.data() : nullptr}; }

  Vector<double> values;
  double divisor = 1;
};

}  // namespace elmcore::detail
