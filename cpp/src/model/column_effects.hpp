// How far a model's outputs move when one column of its input changes.
#pragma once

#include "model/chain.hpp"

namespace elmcore {

// For each group of inputs, the length of the change in all outputs when those inputs alone go from
// `base` to `other`. `groups` has each input's group, from 0 to `count` − 1. The first layer is
// only corrected for each change, so the time grows with the inputs and not with their square.
template <class T>
Vector<double> column_effects(const Chain<T>& chain, Matrix<double> base, Matrix<double> other,
                              const std::vector<Index>& groups, Index count);

}  // namespace elmcore
