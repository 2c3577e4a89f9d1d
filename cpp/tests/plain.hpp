// Answers by plain loops, which share no code with the core.
#pragma once

#include "linalg/product.hpp"

template <class T>
elmcore::Matrix<double> plain_product(elmcore::Operand<T> a, elmcore::Operand<T> b);

// Whether they differ by at most `tolerance` times the length of `expected`.
template <class A, class B>
bool within(elmcore::Operand<A> actual, elmcore::Operand<B> expected, double tolerance);

template <class A, class B>
bool close(const A& actual, const B& expected, double tolerance) {
  return within<typename A::Scalar, typename B::Scalar>(actual, expected, tolerance);
}

// Whether no number is further than its bound from the negative of `expected`.
bool is_near_negative(elmcore::Operand<float> actual, const elmcore::Matrix<double>& expected,
                      const elmcore::Matrix<double>& bounds);
