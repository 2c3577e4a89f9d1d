// Drawing rows so that the draw depends on the data, and not on how it is laid out.
#pragma once

#include <limits>
#include <vector>

#include "model/blocks.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

struct WeightedRow {
  Index row;
  double weight;
};

// One of each set of equal rows, with the set's total weight, in an order that follows from the
// scaled values alone. So shuffling the table, changing its units or replacing a weight of 2 by
// a copy leaves every draw from the result as it was. Of a table with more than `most` rows of
// positive weight, it looks at that many, evenly spaced.
std::vector<WeightedRow> distinct_rows(const Table& x, const Scaling& scaling, Weights weights,
                                       Index most = std::numeric_limits<Index>::max());

// The rows at `count` even steps of their total weight, or all if there are fewer. A heavy one
// comes only once, so that its copies cannot crowd out the others.
std::vector<Index> evenly_drawn(const std::vector<WeightedRow>& rows, Index count);

}  // namespace elmcore
