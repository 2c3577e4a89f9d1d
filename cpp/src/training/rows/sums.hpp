// The most common sums over all rows, taken by the table's engine.
#pragma once

#include <string>

#include "training/engine/engine.hpp"

namespace elmcore {

// Of the rows of positive weight. Throws std::invalid_argument, with `name`, if the table holds
// NaN or infinity, or numbers too large to subtract.
inline Extent column_extent(const Table& table, Weights weights, const std::string& name) {
  return engine_for(table)->extent(weights, name);
}

template <class T>
Moments output_moments(const Chain<T>& chain, const Table& x, Weights weights) {
  return engine_for<T>(x)->moments(chain, weights);
}

// Sum is T or double. The centres are rounded to it.
template <class Sum, class T>
NormalEquations<Sum> centred_equations(const EquationRequest<T>& request, const Table& x,
                                       Weights weights) {
  return engine_for<T, Sum>(x)->equations(request, weights);
}

}  // namespace elmcore
