// Random patterns over small groups of related inputs. The groups come from correlations, not
// from the order of the columns: in images they turn out to be patches.
#pragma once

#include <vector>

#include "elmcore/kernels/random.hpp"
#include "elmcore/training/covariance.hpp"

namespace elmcore {

class ReceptiveFields {
 public:
  template <class T>
  explicit ReceptiveFields(const Covariance<T>& covariance);

  // One column for each node: a random pattern over up to `size` inputs, mapped by `encoder`
  // (inputs by features). A pattern's centre is drawn in proportion to its variance, and it
  // spreads from there through each input's most correlated neighbours.
  template <class T>
  Matrix<T> encoded_patterns(const Matrix<T>& encoder, Index size, Index nodes,
                             Random random) const;

 private:
  std::vector<Index> field_around(Index centre, Index size) const;

  std::vector<std::vector<Index>> neighbours_;
  std::vector<double> cumulative_variance_;
};

}  // namespace elmcore
