#include <utility>

#include "common.hpp"
#include "solvers/lasso/lasso.hpp"
#include "solvers/ridge.hpp"
#include "solvers/ridge_path.hpp"
#include "solvers/sparse_ridge.hpp"

namespace elmcore::bindings {
namespace {

py::object py_ridge(const py::array& a, const py::array& b, double alpha,
                    const WeightArray& weights, bool intercept, const py::dtype& dtype) {
  const Table left = table_of(a), right = table_of(b);
  require(left.rows == right.rows, "A and B differ in rows");
  const double* row_weights = weights_of(weights, left.rows);
  return in_precision(dtype, [&](auto zero) -> py::object {
    using T = decltype(zero);
    AffineFit<T> fit = without_gil({}, [&] {
      if (intercept) return ridge_with_intercept<T>(left, right, alpha, row_weights);
      return AffineFit<T>{ridge<T>(left, right, alpha, row_weights),
                          Matrix<double>::Zero(1, right.cols)};
    });
    return py::make_tuple(std::move(fit.x), std::move(fit.intercept));
  });
}

py::object py_pinv(const py::array& a, double alpha, const py::dtype& dtype) {
  const Table table = table_of(a);
  return in_precision(dtype, [&](auto zero) {
    return py::cast(without_gil({}, [&] { return pinv<decltype(zero)>(table, alpha); }));
  });
}

template <class T>
using VectorOf = py::array_t<T, py::array::c_style>;

// A tuple holds the rows and a sparse matrix's three arrays, or the shape and an operator's two
// functions.
AnyMatrix any_matrix_of(const py::object& a) {
  if (!py::isinstance<py::tuple>(a)) return table_of(a);
  const py::tuple parts = a;
  const auto rows = parts[0].cast<Index>();
  if (py::isinstance<py::function>(parts[3])) {
    const auto call = [](py::handle function) {
      return [function](const Matrix<double>& vectors) {
        Matrix<double> found;
        with_gil([&] { found = function(vectors).cast<Matrix<double>>(); });
        return found;
      };
    };
    return Operator{rows, parts[1].cast<Index>(), call(parts[2]), call(parts[3])};
  }
  require(VectorOf<std::int64_t>::check_(parts[1]) && VectorOf<std::int32_t>::check_(parts[2]) &&
              VectorOf<double>::check_(parts[3]),
          "the core cannot read these arrays");
  const VectorOf<std::int64_t> starts(parts[1]);
  const VectorOf<std::int32_t> indices(parts[2]);
  const VectorOf<double> values(parts[3]);
  const Index cols = starts.size() - 1;
  require(cols > 0 && starts.data()[cols] <= std::min(indices.size(), values.size()),
          "A is not a valid sparse matrix");
  return SparseColumns{rows, cols, starts.data(), indices.data(), values.data()};
}

std::pair<Index, Index> shape_of(const AnyMatrix& a) {
  return std::visit([](const auto& kind) { return std::pair(kind.rows, kind.cols); }, a);
}

py::tuple py_ridge_path(const py::object& a, const py::array& b, std::vector<double> alphas,
                        const WeightArray& weights, bool intercept, const py::dtype& dtype,
                        const std::string& keep, bool residuals) {
  const AnyMatrix left = any_matrix_of(a);
  const Table right = table_of(b);
  require(shape_of(left).first == right.rows, "A and B differ in rows");
  const double* row_weights = weights_of(weights, right.rows);
  const RidgePathOptions options{std::move(alphas), intercept, dtype.itemsize() == 4,
                                 keep == "all"    ? Keep::kAll
                                 : keep == "best" ? Keep::kBest
                                                  : Keep::kBestOfEach,
                                 residuals};
  RidgePath path = without_gil({}, [&] { return ridge_path(left, right, row_weights, options); });
  return py::make_tuple(std::move(path.x), std::move(path.intercepts), std::move(path.errors),
                        std::move(path.residuals));
}

py::tuple py_sparse_ridge(const py::object& a, const py::array& b, double alpha,
                          const WeightArray& weights, bool intercept, double tol, Index max_iter) {
  const AnyMatrix left = any_matrix_of(a);
  const Table right = table_of(b);
  require(shape_of(left).first == right.rows, "A and B differ in rows");
  const double* row_weights = weights_of(weights, right.rows);
  SparseRidge found = without_gil({}, [&] {
    return sparse_ridge(left, right, alpha, row_weights, {intercept, tol, max_iter});
  });
  return py::make_tuple(std::move(found.x), std::move(found.intercept), found.converged,
                        found.steps);
}

Matrix<double> table_of_points(const std::vector<LassoPoint>& all) {
  Matrix<double> points(all.size(), 8);
  for (Index k = 0; k < points.rows(); ++k) {
    const LassoPoint& point = all[k];
    points.row(k) << point.l1, point.objective, point.gap, point.residual, point.tolerance,
        point.strongest, static_cast<double>(point.iterations), point.converged;
  }
  return points;
}

using RowArray = VectorOf<std::int64_t>;

py::tuple py_lasso_path(const py::object& a, const py::array& b, std::vector<double> l1s,
                        bool relative, double l2, Index max_iter, std::optional<double> tol,
                        const WeightArray& factors, const SubjectArray& groups, bool positive,
                        bool intercept, const WeightArray& weights,
                        const std::optional<py::array>& x0, std::vector<double> l2s, Index tied,
                        bool quickest, const std::vector<std::pair<RowArray, RowArray>>& folds) {
  const AnyMatrix left = any_matrix_of(a);
  const auto [rows, cols] = shape_of(left);
  const Table right = table_of(b), start = x0 ? table_of(*x0) : Table{};
  require(rows == right.rows, "A and B differ in rows");
  require(!x0 || (start.rows == cols && start.cols == right.cols), "x0 has the wrong shape");
  require(!l1s.empty() && (!groups || groups->size() == cols), "the penalty does not fit A");
  require((l2s.empty() || l2s.size() == l1s.size()) && (tied == 0 || right.cols % tied == 0),
          "the penalty does not fit B");
  LassoOptions options{std::move(l1s),
                       relative,
                       l2,
                       max_iter,
                       tol.value_or(kUsualTolerance),
                       weights_of(factors, cols),
                       groups ? groups->data() : nullptr,
                       positive,
                       intercept,
                       weights_of(weights, rows),
                       x0 ? &start : nullptr,
                       std::move(l2s),
                       tied,
                       quickest};
  for (const auto& [train, test] : folds)
    options.folds.push_back({{train.data(), train.size()}, {test.data(), test.size()}});
  LassoPath path = without_gil({}, [&] { return lasso_path(left, right, options); });
  py::list results;
  for (FoldResult& fold : path.folds)
    results.append(
        py::make_tuple(Matrix<double>(fold.errors), fold.weight, table_of_points(fold.points)));
  return py::make_tuple(std::move(path.x), std::move(path.intercepts), table_of_points(path.points),
                        std::move(path.gaps), std::move(path.iterations), results);
}

}  // namespace

void register_solvers(py::module_& module) {
  using namespace py::literals;
  module.def("ridge", &py_ridge, "a"_a, "b"_a, "alpha"_a, "weights"_a, "intercept"_a, "dtype"_a);
  module.def("ridge_path", &py_ridge_path, "a"_a, "b"_a, "alphas"_a, "weights"_a, "intercept"_a,
             "dtype"_a, "keep"_a, "residuals"_a);
  module.def("pinv", &py_pinv, "a"_a, "alpha"_a, "dtype"_a);
  module.def("sparse_ridge", &py_sparse_ridge, "a"_a, "b"_a, "alpha"_a, "weights"_a, "intercept"_a,
             "tol"_a, "max_iter"_a);
  module.def("lasso_path", &py_lasso_path, "a"_a, "b"_a, "l1s"_a, "relative"_a, "l2"_a,
             "max_iter"_a, "tol"_a, "factors"_a, "groups"_a, "positive"_a, "intercept"_a,
             "weights"_a, "x0"_a, "l2s"_a, "tied"_a, "quickest"_a, "folds"_a);
}

}  // namespace elmcore::bindings
