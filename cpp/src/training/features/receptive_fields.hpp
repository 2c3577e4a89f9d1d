// Random patterns over small groups of related inputs. The groups come from correlations, not
// from the order of the columns: in images they turn out to be patches.
#pragma once

#include <vector>

#include "data/random.hpp"
#include "training/features/covariance.hpp"
#include "training/rows/distinct_rows.hpp"

namespace elmcore {

class ReceptiveFields {
 public:
  // `covariance` is that of `x`, which must outlive this.
  template <class T>
  ReceptiveFields(const Covariance<T>& covariance, const Table& x, Weights weights);

  // One column for each node: a pattern over up to `size` inputs, mapped by `encoder` (inputs by
  // features). A pattern's centre is drawn in proportion to its deviation, and it spreads from
  // there through each input's most correlated neighbours, fading as it goes. Its values are
  // the difference of two random rows, so it looks like the data.
  template <class T>
  Matrix<T> encoded_patterns(const Matrix<T>& encoder, Index size, Index nodes,
                             Random random) const;

 private:
  std::vector<Index> field_around(Index centre, Index size) const;

  Chain<double> scale_;
  Table x_;
  std::vector<WeightedRow> rows_;
  RowVector<double> deviation_;
  std::vector<std::vector<Index>> neighbours_;
  std::vector<double> cumulative_deviation_, cumulative_weight_;
};

}  // namespace elmcore
