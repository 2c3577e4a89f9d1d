// Householder QR in double precision: threaded, and open to interruption.
#pragma once

#include <vector>

#include "data/matrix.hpp"

namespace elmcore {

// Column-major, because every step works on whole columns.
using Columns = Eigen::MatrixXd;
using Permutation = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, Index>;

class Qr {
 public:
  // a = Q R. Zeros at the end of the first columns cost nothing.
  explicit Qr(Columns a);
  // a P = Q R, taking the longest remaining column first. What is left of a column counts as zero
  // once it is no longer than its `noise`, or than the noise that the earlier ones brought into it.
  Qr(Columns a, Vector<double> noise);
  Qr(const Columns& a, double noise) : Qr(a, Vector<double>::Constant(a.cols(), noise)) {}

  Index rank() const { return tau_.size(); }
  // R, of rank() rows. Its rows descend in size, which a further factor needs to keep small ones.
  Columns r() const;
  // P
  const Permutation& order() const { return order_; }
  // The first rank() rows of Qᵀ b.
  Columns project(Columns b) const;
  // The first rank() columns of Q, times c.
  Columns expand(const Columns& c) const;
  // Those columns themselves. At rank 0 it is one column of zeros, so a layer made of it exists.
  Columns basis() const;

 private:
  void make_reflector(Index k);
  void reflect_column(Index k, Index col);
  void reflect_panel(Index first, Index count, Eigen::Ref<Columns> b, bool transposed) const;

  Columns factors_;  // R, with the reflectors below its diagonal
  Vector<double> tau_;
  std::vector<Index> ends_;  // the row at which each reflector ends
  Permutation order_;
};

}  // namespace elmcore
