#pragma once

#include <optional>
#include <vector>

#include "linalg/byte_matrix.hpp"

namespace elmcore::detail {

// A rough inverse of AᵀA + alpha I, where A has lost its part along the unit vector `constant`.
//
// On a sample of rows, every column is regressed on a few of them. That gives a low-rank part
// (Nyström's), and the variances that remain give a diagonal one.
class LowRankInverse {
 public:
  // The last `rank` columns are the regressors. The sample has a row from each of some equal runs.
  struct Plan {
    Plan(Index height, Index width);

    Index rank;
    std::vector<Index> rows;
    RowVector<float> scales;  // by which each row stands for its run
  };

  // Nothing if alpha is lost in rounding.
  static std::optional<LowRankInverse> of(const ByteMatrix& a, const RowVector<float>& constant,
                                          double alpha);

  void apply(View<float> rows) const;
  // What the regression leaves of a typical column's sum of squares, with alpha.
  double remainder() const { return remainder_; }

 private:
  // The inverse is S (I − U Uᵀ) S.
  RowVector<float> scales_;
  Matrix<float> u_;
  double remainder_ = 0;
};

}  // namespace elmcore::detail
