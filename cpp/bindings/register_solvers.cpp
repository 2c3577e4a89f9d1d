#include <utility>

#include "common.hpp"
#include "solvers/fista.hpp"
#include "solvers/ridge.hpp"
#include "solvers/ridge_path.hpp"

namespace elmcore::bindings {
namespace {

py::object py_ridge(const py::array& a, const py::array& b, double alpha,
                    const WeightArray& weights, const py::dtype& dtype) {
  const Table left = table_of(a), right = table_of(b);
  require(left.rows == right.rows, "A and B differ in rows");
  const double* row_weights = weights_of(weights, left.rows);
  return in_precision(dtype, [&](auto zero) {
    return py::cast(
        without_gil({}, [&] { return ridge<decltype(zero)>(left, right, alpha, row_weights); }));
  });
}

py::object py_ridge_path(const py::array& a, const py::array& b, std::vector<double> alphas,
                         const WeightArray& weights, bool intercept, const py::dtype& dtype) {
  const Table left = table_of(a), right = table_of(b);
  require(left.rows == right.rows, "A and B differ in rows");
  const double* row_weights = weights_of(weights, left.rows);
  const RidgePathOptions options{std::move(alphas), intercept, dtype.itemsize() == 4};
  RidgePath path = without_gil({}, [&] { return ridge_path(left, right, row_weights, options); });
  return py::make_tuple(std::move(path.x), std::move(path.intercepts), std::move(path.errors));
}

py::object py_pinv(const py::array& a, double alpha, const py::dtype& dtype) {
  const Table table = table_of(a);
  return in_precision(dtype, [&](auto zero) {
    return py::cast(without_gil({}, [&] { return pinv<decltype(zero)>(table, alpha); }));
  });
}

py::object py_fista(const py::array& a, const py::array& b, double l1, double l2, Index max_iter,
                    std::optional<double> tol, const std::optional<py::array>& x0,
                    const py::dtype& dtype) {
  const Table left = table_of(a), right = table_of(b);
  require(left.rows == right.rows, "A and B differ in rows");
  const Table start = x0 ? table_of(*x0) : Table{};
  require(!x0 || (start.rows == left.cols && start.cols == right.cols), "x0 has the wrong shape");
  return in_precision(dtype, [&](auto zero) {
    auto summary = without_gil({}, [&] {
      return fista<decltype(zero)>(left, right, {l1, l2, max_iter, tol.value_or(kUsualTolerance)},
                                   x0 ? &start : nullptr);
    });
    return py::make_tuple(std::move(summary.x), summary.iterations, summary.converged,
                          summary.objective, summary.residual, summary.tolerance);
  });
}

}  // namespace

void register_solvers(py::module_& module) {
  using namespace py::literals;
  module.def("ridge", &py_ridge, "a"_a, "b"_a, "alpha"_a, "weights"_a, "dtype"_a);
  module.def("ridge_path", &py_ridge_path, "a"_a, "b"_a, "alphas"_a, "weights"_a, "intercept"_a,
             "dtype"_a);
  module.def("pinv", &py_pinv, "a"_a, "alpha"_a, "dtype"_a);
  module.def("fista", &py_fista, "a"_a, "b"_a, "l1"_a, "l2"_a, "max_iter"_a, "tol"_a, "x0"_a,
             "dtype"_a);
}

}  // namespace elmcore::bindings
