// Householder QR in double precision: threaded, and open to interruption.
#pragma once

#include <vector>

#include "elmcore/kernels/matrix.hpp"

namespace elmcore {

// Column-major, because every step works on whole columns.
using Columns = Eigen::MatrixXd;

class Qr {
 public:
  // a = Q R
  explicit Qr(Columns a);
  // a P = Q R, taking the longest remaining column first and stopping once none is longer
  // than `cutoff`. The rest is treated as zero.
  Qr(Columns a, double cutoff);

  Index rank() const { return tau_.size(); }
  // R Pᵀ, of rank() rows. It is upper triangular if there was no pivoting.
  Columns r() const;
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
  std::vector<Index> order_;
};

}  // namespace elmcore
