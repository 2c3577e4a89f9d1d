// The matrix of a least-squares problem, known by its products: dense, sparse or the caller's own.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "data/table.hpp"
#include "solvers/gram.hpp"
#include "solvers/moments.hpp"
#include "solvers/sparse_columns.hpp"

namespace elmcore {

// Vectors are rows: `times` maps each x to A x, and `transposed_times` each y to Aᵀ y.
struct Operator {
  Index rows, cols;
  std::function<Matrix<double>(const Matrix<double>&)> times, transposed_times;
};

using AnyMatrix = std::variant<Table, SparseColumns, Operator>;

// A times 2^exponent, less its columns' weighted means if there is an intercept, and with each row
// times the root of its weight. That turns the problem into plain least squares.
class LinearMap {
 public:
  // Throws std::invalid_argument for NaN, infinity or a sparse matrix that is not valid. The
  // scaling also keeps `penalty`, which is in the units of AᵀA, in range. It owns no argument.
  // If the pass that checks A can also multiply it by the row `y`, it sets `first_product`.
  LinearMap(const AnyMatrix& a, Weights weights, bool intercept, double penalty,
            const Matrix<double>& y = {});
  LinearMap(const LinearMap&) = delete;
  LinearMap& operator=(const LinearMap&) = delete;

  Index rows, cols;
  int exponent = 0;
  RowVector<double> means;       // zeros without an intercept
  Matrix<double> first_product;  // transposed_times(y), or empty
  double coarseness = 0;         // the relative error of an Operator that computes below double

  // Unless it is an Operator. Blocks are dense.
  const Source<double>* source() const { return source_; }
  // `times` and `squares` need this first. It copies a dense matrix that cannot be read in place.
  void hold();
  bool needs_copy() const { return dense_ && !held; }

  Matrix<double> times(const Matrix<double>& x) const;
  Matrix<double> transposed_times(const Matrix<double>& y) const;
  // Of each column. For an Operator, all are an estimate of their mean.
  const RowVector<double>& squares() const { return squares_; }
  // Not for an Operator. `b` may be null.
  NormalEquations<double> normal_equations(const Source<double>* b) const;
  // The lower triangle of A Aᵀ.
  Matrix<double> row_gram() const;

  // The map is `sparse` less rootsᵀ pending, or `held` times the `row_factors` less that. Each
  // vector is empty if it has no part to play.
  std::optional<SparseColumns> sparse;
  std::optional<Operand<double>> held;
  RowVector<double> roots, row_factors;
  RowVector<double> pending;  // what has yet to be taken of each mean

 private:
  void take_dense(const Table& a, Weights weights, bool intercept, double penalty,
                  const Matrix<double>& y);
  void take_sparse(SparseColumns a, Weights weights, bool intercept, double penalty);
  void centre_distant_columns(const SparseColumns& given, double total);
  void take_operator(const Operator& a, Weights weights, bool intercept);
  // Whether centring leaves each column this share of its squares, so that it can come last.
  bool centring_leaves(double share) const;

  bool dense_ = false;
  std::unique_ptr<Source<double>> plain_, centred_;
  const Source<double>* source_ = nullptr;
  const Operator* operator_ = nullptr;
  RowVector<double> squares_;
  Matrix<double> copy_;
  SparseCopy filled_;
};

}  // namespace elmcore
