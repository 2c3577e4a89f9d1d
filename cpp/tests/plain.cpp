#include "plain.hpp"

#include <cmath>

using elmcore::Index;
using elmcore::Matrix;
using elmcore::Operand;

template <class T>
static double entry(const Operand<T>& m, Index i, Index j) {
  return m.data[i * m.row_stride + j * m.col_stride];
}

template <class T>
Matrix<double> plain_product(Operand<T> a, Operand<T> b) {
  Matrix<double> c = Matrix<double>::Zero(a.rows, b.cols);
  for (Index i = 0; i < a.rows; ++i) {
    double* row = c.data() + i * b.cols;
    for (Index k = 0; k < a.cols; ++k) {
      for (Index j = 0; j < b.cols; ++j) row[j] += entry(a, i, k) * entry(b, k, j);
    }
  }
  return c;
}

template <class A, class B>
bool within(Operand<A> actual, Operand<B> expected, double tolerance) {
  if (actual.rows != expected.rows || actual.cols != expected.cols) return false;
  double error = 0, size = 0;
  for (Index i = 0; i < expected.rows; ++i) {
    for (Index j = 0; j < expected.cols; ++j) {
      const double value = entry(expected, i, j), gap = entry(actual, i, j) - value;
      error += gap * gap;
      size += value * value;
    }
  }
  return error <= tolerance * tolerance * size;
}

bool is_near_negative(Operand<float> actual, const Matrix<double>& expected,
                      const Matrix<double>& bounds) {
  const double *value = expected.data(), *bound = bounds.data();
  for (Index i = 0; i < actual.rows; ++i) {
    for (Index j = 0; j < actual.cols; ++j) {
      if (!(std::abs(entry(actual, i, j) + *value++) <= *bound++)) return false;
    }
  }
  return true;
}

template Matrix<double> plain_product(Operand<float>, Operand<float>);
template Matrix<double> plain_product(Operand<double>, Operand<double>);
template bool within(Operand<float>, Operand<float>, double);
template bool within(Operand<float>, Operand<double>, double);
template bool within(Operand<double>, Operand<double>, double);
