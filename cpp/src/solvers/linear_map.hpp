// The matrix of a least-squares problem, known by its products: dense, sparse or the caller's own.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "data/table.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

// Column j has the entries from starts[j] to starts[j + 1], whose rows ascend. It owns nothing.
struct SparseColumns {
  Index rows, cols;
  const std::int64_t* starts;
  const std::int32_t* indices;
  const double* values;

  double dot(Index col, const double* x) const;
  void add_scaled(double factor, Index col, double* x) const;
  // The last rows of the lower triangle of these columns' Gram matrix.
  void lower_gram(const std::vector<Index>& columns, View<double> out) const;
};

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
  LinearMap(const AnyMatrix& a, Weights weights, bool intercept, double penalty);
  LinearMap(const LinearMap&) = delete;
  LinearMap& operator=(const LinearMap&) = delete;

  Index rows, cols;
  int exponent = 0;
  RowVector<double> means;  // zeros without an intercept

  // Unless it is an Operator. Blocks are dense.
  const Source<double>* source() const { return source_; }
  // The products need this first. It copies a dense matrix that they cannot read where it lies.
  void hold();
  bool needs_copy() const { return dense_ && !source_->held(); }
  std::optional<Operand<double>> held;

  Matrix<double> times(const Matrix<double>& x) const;
  Matrix<double> transposed_times(const Matrix<double>& y) const;
  // Of each column. For an Operator, all are an estimate of their mean.
  const RowVector<double>& squares() const { return squares_; }

  // A sparse map is `sparse` less rootsᵀ means. `roots` is empty without an intercept.
  std::optional<SparseColumns> sparse;
  RowVector<double> roots;

 private:
  void take_dense(const Table& a, Weights weights, bool intercept, double penalty);
  void take_sparse(SparseColumns a, Weights weights, bool intercept, double penalty);
  void take_operator(const Operator& a, Weights weights, bool intercept);

  bool dense_ = false;
  std::unique_ptr<Source<double>> plain_, centred_;
  const Source<double>* source_ = nullptr;
  const Operator* operator_ = nullptr;
  RowVector<double> squares_, row_factors_;
  Matrix<double> copy_;
};

}  // namespace elmcore
