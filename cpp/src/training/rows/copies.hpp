// Finding the rows of a table that are copies of each other.
#pragma once

#include <vector>

#include "training/rows/rows.hpp"

namespace elmcore::detail {

// These rows, with those of equal x in one group, in the order of their first members.
RowGroups equal_rows(const Table& x, const std::vector<Index>& rows);

// Whether a new row is likely to be a repeat too: rows recur five times on average, and they are
// separate measurements or fill the space of their columns' values.
bool is_discrete(const Table& x, const Table& y, const RowGroups& groups);

// Joins groups whose rows are equal but for rounding, if many are, and the rest lie far apart.
void join_near_copies(const Table& x, const Scaling& scaling, RowGroups& groups);

// Gives each group all its exact copies of positive weight in the table.
void add_all_copies(const Table& x, Weights weights, RowGroups& groups);

}  // namespace elmcore::detail
