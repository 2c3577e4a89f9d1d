// Ridge regression on a sparse matrix by a Cholesky factor of its smaller normal equations.
#pragma once

#include <optional>

#include "solvers/linear_map.hpp"

namespace elmcore::detail {

// Costs are in the time of one sparse multiply-add, which is about a nanosecond.
class SparseFactoring {
 public:
  // It does not own `a`, which must be sparse.
  explicit SparseFactoring(const LinearMap& a);

  // Of the cheapest factor that is known without a search for an order: a banded or a dense one.
  double known_cost() const { return std::min(banded_cost_, dense_cost_); }

  // Targets and solutions are rows. Nothing if every factor would take too long, or if refinement
  // cannot be trusted at the condition number.
  std::optional<Matrix<double>> solve(const Matrix<double>& targets, double alpha) const;

 private:
  const LinearMap& a_;
  const bool dual_;
  SparseCopy transposed_;
  SparseColumns lines_;  // whose products with each other are the equations
  double product_work_, banded_cost_, dense_cost_;
};

}  // namespace elmcore::detail
