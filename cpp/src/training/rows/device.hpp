// Rows whose large products and solves are done by a back end, as on a GPU. The trainers make every
// choice and draw every random number, and this file is all that they ask of it.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "data/pager.hpp"
#include "linalg/square.hpp"
#include "model/chain.hpp"
#include "solvers/fista.hpp"
#include "solvers/moments.hpp"

namespace elmcore {

// Some numbers for each row, less `centre`: a chain's output, or values from the host.
struct Side {
  std::vector<Record> steps;
  bool single = false;
  RowVector<double> centre = {};  // empty for none
  Pager::Page values = {};

  template <class T>
  static Side of(const Chain<T>& chain, const RowVector<double>& centre = {}) {
    return {chain.records(), sizeof(T) == 4, centre};
  }
  template <class T>
  static Side of(Matrix<T> given, const RowVector<double>& centre = {}) {
    const auto held = std::make_shared<const Matrix<T>>(std::move(given));
    return {{}, sizeof(T) == 4, centre, {0, Table::of(*held), held}};
  }
};

// An object of the back end. A table without rows stands for none, and a method gives matrices.
class Backend {
 public:
  using Argument = std::variant<bool, Index, double, std::string, Table, const Side*>;
  using Arguments = std::vector<Argument>;

  virtual ~Backend() = default;
  virtual std::vector<Pager::Page> call(const char* method, const Arguments& arguments) const = 0;
  virtual std::shared_ptr<const Backend> make(const char* method,
                                              const Arguments& arguments) const = 0;
};

template <class T>
Matrix<T> matrix_of(const Pager::Page& page) {
  return read_all(TableSource<T>(page.rows), "a result");
}

// The pager of such rows. W stands for their weights.
class Device : public Pager, public Backend {
 public:
  // Null if the table is not on one.
  static const Device* of(const Table& table) {
    return dynamic_cast<const Device*>(table.pager.get());
  }

  virtual Index rows() const = 0;
  // These rows, which ascend.
  virtual Table subset(const std::vector<Index>& rows) const = 0;

  // As the function of this name does for the host.
  void require_memory(double bytes, const std::string& what) const;

  // As column_extent: the least values, and the greatest.
  Matrix<double> extent(Weights weights) const;
  Moments moments(const Side& a, Weights weights) const;
  Matrix<double> values(const Side& a) const;

  // [A 1]ᵀW[B 1], where B is A if it is null.
  template <class Sum>
  Matrix<Sum> products(const Side& a, const Side* b, Weights weights) const {
    return matrix_of<Sum>(
        call("products", {&a, b, Table{}, table_of(weights), sizeof(Sum) == 4})[0]);
  }
  // AᵀWA right
  template <class T>
  Matrix<T> gram_times(const Side& a, const Matrix<T>& right, Weights weights) const {
    const Side* same = nullptr;
    const auto all =
        call("products", {&a, same, Table::of(right), table_of(weights), sizeof(T) == 4});
    return matrix_of<T>(all[0]).topLeftCorner(right.rows(), right.cols());
  }
  // As `ridge` of two sources, at any alpha and rank.
  Matrix<double> ridge(const Side& a, const Side& b, Weights weights, double alpha) const;

  Table table_of(Weights weights) const;
};

// FISTA's iteration, by this object's method "iterate". It must outlive the result.
template <class T>
Iteration<T> iteration_of(const Backend& backend);

template <class T>
class DeviceSquare final : public Square<T> {
 public:
  explicit DeviceSquare(const Device& device)
      : device_(device), square_(device.make("square", {sizeof(T) == 4})) {}

  // Adds the rows of AᵀWA that it lacks, and returns [A 1]ᵀW[B 1]. Tensor cores may round A for the
  // former, if that is allowed.
  Matrix<T> add_columns(const Side& a, const Side& b, Weights weights, Rounding rounding);
  // With C the centred and weighted columns of A from `first` on, adds C Cᵀ. Returns their means,
  // and adds C prior to `sketched`, unless `prior` is empty.
  RowVector<double> add_rows(const Side& a, Index first, Weights weights, ConstView<T> prior,
                             Matrix<T>& sketched);
  // Becomes what CentredKernel makes of A, and returns its mean.
  RowVector<double> set_kernel(const Side& a, Weights weights);
  // The factor's rows, one after another in one column.
  Pager::Page packed() const;

  double trace() const override;
  bool factor(const Vector<T>& u, const Vector<T>& v, double alpha, bool consume) override;
  void solve(View<T> rows, bool transposed) const override;

 private:
  const Device& device_;
  std::shared_ptr<const Backend> square_;
};

}  // namespace elmcore
