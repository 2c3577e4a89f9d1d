// Chooses the numbers that stand for the columns of a table. docs/tables.md lists them.
#pragma once

#include "model/cells.hpp"
#include "model/steps/columns.hpp"

namespace elmcore {

// The outputs for numbers, dates and gaps. Numbers keep their places, so a table of numbers gives
// the model that an array does. A date gets the cycles that its span exceeds, or `every_cycle`.
ColumnPlan plan_numbers(const std::vector<CellType>& types, const Matrix<double>& cells,
                        bool every_cycle);

// For a stream. The commonest categories that recur get indicators, as do the next few codes, for
// those that come later. `crowded` gets the columns that have too many to rely on that.
ColumnPlan plan_stream_columns(std::vector<CellType> types, const Matrix<double>& cells,
                               bool takes_gaps, std::vector<Index>& crowded);

// The largest share of a column's cells that such a plan tells nothing of. Identifiers do not
// count.
double unread_share(const ColumnPlan& plan, const Matrix<double>& cells,
                    const Vector<double>& weights);

}  // namespace elmcore
