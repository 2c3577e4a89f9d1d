// Normal equations, summed over blocks.
#pragma once

#include "data/source.hpp"
#include "linalg/product.hpp"

namespace elmcore {

// A sum of products whose rounding error does not grow with the number of terms: a float sum
// that gets long is carried over into a double one.
template <class T>
class ProductSum {
 public:
  // With `lower`, only the lower triangle is summed, or its last `rows` rows.
  ProductSum(Index rows, Index cols, bool lower);
  void add(Operand<T> a, Operand<T> b);
  // Adds blockᵀ block to a lower sum. With Rounding::kAllowed it may round `block` first.
  void add_gram(View<T> block, Rounding rounding, double noise = 0);
  Matrix<T> take();

  // Bytes needed for each number of a sum of `terms` terms.
  static double bytes_per_number(Index terms);

 private:
  void make_room(Index terms);

  Matrix<T> recent_;
  Matrix<double> carried_;
  Index recent_terms_ = 0;
  bool lower_;
};

template <class T>
struct NormalEquations {
  Matrix<T> gram;   // the lower triangle of AᵀA
  Matrix<T> cross;  // AᵀB
};

// One pass over the rows. `b` may be null. The Gram matrix lacks its first `known` rows.
// For `noise`, see add_fixed_point_gram.
template <class T>
NormalEquations<T> normal_equations(const Source<T>& a, const Source<T>* b,
                                    Rounding rounding = Rounding::kNone, Index known = 0,
                                    double noise = 0);

// The lower triangle of A Aᵀ, in one pass over the columns.
template <class T>
Matrix<T> row_gram(const Source<T>& a);

}  // namespace elmcore
