// Linear nodes with which a detector watches the columns that have been constant.
//
// Such a column has no unit, so no random node can be scaled for it. These make any change beyond
// rounding an outlier. If the column goes on to vary, their leverage follows its spread.
#pragma once

#include "model/chain.hpp"

namespace elmcore {

// `profile` is that of ColumnStatistics, before any guess. Returns the number of nodes.
template <class T>
Index add_sentinels(Chain<T>& features, const Matrix<double>& profile, Index rows);

}  // namespace elmcore
