#include "training/rows/device.hpp"

#include "data/random.hpp"

namespace elmcore {

Table Device::table_of(Weights weights) const {
  return weights.values ? Table::of(Vector<double>::Map(weights.values, rows())) : Table{};
}

void Device::require_memory(double bytes, const std::string& what) const {
  call("require", {bytes, what});
}

Matrix<double> Device::extent(Weights weights) const {
  return matrix_of<double>(call("extent", {table_of(weights)})[0]);
}

Moments Device::moments(const Side& a, Weights weights) const {
  const Matrix<double> both = matrix_of<double>(call("moments", {&a, table_of(weights)})[0]);
  return {both.row(0), both.row(1)};
}

Matrix<double> Device::values(const Side& a) const {
  return matrix_of<double>(call("values", {&a})[0]);
}

Matrix<double> Device::ridge(const Side& a, const Side& b, Weights weights, double alpha) const {
  return matrix_of<double>(call("ridge", {&a, &b, table_of(weights), alpha})[0]);
}

template <class T>
Iteration<T> iteration_of(const Backend& backend) {
  return [&backend](const UnitProblem<T>& problem, const Matrix<T>& rows,
                    const FistaOptions& options) {
    const Matrix<T> probe = bell_matrix<T>(1, rows.cols(), Random(0));
    const auto found =
        backend.call("iterate", {problem.hessian ? Table::of(*problem.hessian) : Table{},
                                 Table::of(problem.scales), Table::of(problem.linear),
                                 Table::of(problem.thresholds), Table::of(rows), Table::of(probe),
                                 options.max_iterations, options.tolerance});
    const Matrix<double> facts = matrix_of<double>(found[1]);
    return FistaSummary<T>{matrix_of<T>(found[0]), static_cast<Index>(facts(0)), facts(1),
                           facts(1) <= options.tolerance};
  };
}

template <class T>
Matrix<T> DeviceSquare<T>::add_columns(const Side& a, const Side& b, Weights weights,
                                       Rounding rounding) {
  return matrix_of<T>(square_->call(
      "add_columns", {&a, &b, device_.table_of(weights), rounding == Rounding::kAllowed})[0]);
}

template <class T>
RowVector<double> DeviceSquare<T>::add_rows(const Side& a, Index first, Weights weights,
                                            ConstView<T> prior, Matrix<T>& sketched) {
  const auto found =
      square_->call("add_rows", {&a, first, device_.table_of(weights), Table::of(prior)});
  if (prior.size() > 0) sketched += matrix_of<T>(found[1]);
  return matrix_of<double>(found[0]);
}

template <class T>
RowVector<double> DeviceSquare<T>::set_kernel(const Side& a, Weights weights) {
  return matrix_of<double>(square_->call("set_kernel", {&a, device_.table_of(weights)})[0]);
}

template <class T>
Pager::Page DeviceSquare<T>::packed() const {
  return square_->call("packed", {})[0];
}

template <class T>
double DeviceSquare<T>::trace() const {
  return matrix_of<double>(square_->call("trace", {})[0])(0);
}

template <class T>
bool DeviceSquare<T>::factor(const Vector<T>& u, const Vector<T>& v, double alpha, bool consume) {
  return matrix_of<double>(
             square_->call("factor", {Table::of(u), Table::of(v), alpha, consume})[0])(0) > 0;
}

template <class T>
void DeviceSquare<T>::solve(View<T> rows, bool transposed) const {
  TableSource<T>(square_->call("solve", {Table::of(rows), transposed})[0].rows).read(0, 0, rows);
}

template Iteration<float> iteration_of(const Backend&);
template Iteration<double> iteration_of(const Backend&);
template class DeviceSquare<float>;
template class DeviceSquare<double>;

}  // namespace elmcore
