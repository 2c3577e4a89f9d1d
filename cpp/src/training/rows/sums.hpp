// The sums over all rows that training needs. Where a table lies in partitions on other machines,
// each partition's share is taken there, by these same functions. On a device, its back end takes
// them.
#pragma once

#include <string>
#include <variant>

#include "data/pager.hpp"
#include "model/blocks.hpp"
#include "solvers/gram.hpp"
#include "solvers/moments.hpp"
#include "training/rows/device.hpp"

namespace elmcore {

struct Extent {
  RowVector<double> low, high;
};

// Of the rows of positive weight. Throws std::invalid_argument, with `name`, if the table holds
// NaN or infinity, or numbers too large to subtract.
Extent column_extent(const Table& table, Weights weights, const std::string& name);

template <class T>
Moments output_moments(const Chain<T>& chain, const Table& x, Weights weights);

// With F the features less `centre`, Y the targets less `target_centre`, and W the weights, asks
// for gram = FᵀWF and cross = [F 1]ᵀW[Y 1]. Centres close to the means keep the sums from
// cancelling. Without targets, `cross` is empty.
template <class T>
struct EquationRequest {
  const Chain<T>& features;
  RowVector<double> centre;
  const Source<T>* targets = nullptr;
  RowVector<double> target_centre = {};
  Rounding rounding = Rounding::kNone;
  Index known = 0;   // see normal_equations
  double noise = 0;  // likewise; partitions and devices do without
};

// Sum is T or double. The centres are rounded to it.
template <class Sum, class T>
NormalEquations<Sum> centred_equations(const EquationRequest<T>& request, const Table& x,
                                       Weights weights);

bool lies_in_partitions(const Table& table);

// The pager of a table whose sums are taken elsewhere. Targets are then ScaledTargets, or
// Detrended, of a table with the same partitions.
class Partitions : public Pager {
 public:
  template <template <class> class Of>
  using Either = std::variant<const Of<float>*, const Of<double>*>;
  using Equations = std::variant<NormalEquations<float>, NormalEquations<double>>;

  virtual Extent extent(Weights weights, const std::string& name) const = 0;
  virtual Moments moments(Either<Chain> chain, Weights weights) const = 0;
  virtual Equations equations(Either<EquationRequest> request, Weights weights,
                              bool in_double) const = 0;
};

}  // namespace elmcore
