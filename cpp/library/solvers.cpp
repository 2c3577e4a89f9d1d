#include <algorithm>
#include <cmath>

#include "guard.hpp"
#include "solvers/lasso/lasso.hpp"
#include "solvers/online_ridge.hpp"
#include "solvers/ridge.hpp"
#include "solvers/sparse_ridge.hpp"

using namespace elmcore;
using namespace elmcore::library;

struct elmcore_online_ridge {
  OnlineRidge ridge;
};

namespace {

void require(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

double not_negative(double value, const std::string& name) {
  require(value >= 0 && std::isfinite(value), name + " must be at least 0 and finite");
  return value;
}

template <class A>
void check_rows(const A& a, const elmcore_matrix& b, const double* weights) {
  if (a.rows != b.rows) throw std::invalid_argument("A and B differ in rows");
  check_weights(weights, a.rows);
}

bool fits_float(const elmcore_matrix& matrix) {
  return matrix.type == ELMCORE_FLOAT32 || matrix.type == ELMCORE_UINT8;
}

template <class T>
void store(const Matrix<T>& solution, double* x) {
  std::copy_n(solution.data(), solution.size(), x);
}

template <class A>
void check_problem(const A& a, const elmcore_matrix& b, const double* weights) {
  check_rows(a, b, weights);
  require(!weights || *std::max_element(weights, weights + a.rows) > 0, "all weights are zero");
}

SparseColumns columns_of(const elmcore_sparse* a) {
  require(given(a, "A")->rows > 0 && a->cols > 0 && a->cols <= std::int64_t{1} << 48 && a->starts,
          "A must have rows, columns and starts");
  require((a->indices && a->values) || a->starts[a->cols] == 0, "A lacks its indices or values");
  return {a->rows, a->cols, a->starts, a->indices, a->values};
}

void solve_ridge(const elmcore_matrix& a, const elmcore_matrix& b, double alpha,
                 const double* weights, double* x) {
  check_problem(a, b, weights);
  not_negative(alpha, "alpha");
  if (fits_float(a) && fits_float(b))
    return store(ridge<float>(table_of(a), table_of(b), alpha, weights), x);
  store(ridge<double>(table_of(a), table_of(b), alpha, weights), x);
}

void solve_pinv(const elmcore_matrix& a, double alpha, double* x) {
  not_negative(alpha, "alpha");
  if (fits_float(a)) return store(pinv<float>(table_of(a), alpha), x);
  store(pinv<double>(table_of(a), alpha), x);
}

template <class A>
void solve_path(const A& a, const elmcore_matrix& b, const elmcore_path_options& asked, double* x,
                double* intercepts, elmcore_path_point* points) {
  check_problem(a, b, asked.weights);
  require(
      !asked.start || (valid(asked.start, "start").rows == a.cols && asked.start->cols == b.cols),
      "start must have the solution's shape");
  require(asked.max_iterations >= 0, "max_iterations must be at least 0");
  require(asked.count > 0 && asked.count <= 1'000'000, "count must be from 1 to a million");
  const Table start = asked.start ? table_of(*asked.start) : Table{};
  LassoOptions options{{},
                       !asked.l1s,
                       not_negative(asked.l2, "l2"),
                       asked.max_iterations,
                       not_negative(asked.tolerance, "tolerance"),
                       asked.factors,
                       asked.groups,
                       asked.positive != 0,
                       asked.fit_intercept != 0,
                       asked.weights,
                       asked.start ? &start : nullptr};
  if (options.max_iterations == 0) options.max_iterations = LassoOptions().max_iterations;
  if (options.tolerance == 0) options.tolerance = kUsualTolerance;
  const auto last = static_cast<double>(std::max<std::int64_t>(asked.count - 1, 1));
  for (std::int64_t k = 0; k < asked.count; ++k)
    options.l1s.push_back(asked.l1s ? not_negative(asked.l1s[k], "l1")
                                    : std::pow(1e-3, static_cast<double>(k) / last));
  for (Index j = 0; asked.factors && j < a.cols; ++j) not_negative(asked.factors[j], "each factor");
  const LassoPath path = lasso_path(a, table_of(b), options);
  store(path.x, x);
  if (intercepts) store(path.intercepts, intercepts);
  for (const LassoPoint& point : path.points) {
    if (points)
      *points++ = {point.l1, point.objective, point.gap, point.iterations, point.converged};
  }
}

TableSource<double> finite_rows(const elmcore_matrix& matrix, const char* name) {
  largest_finite_magnitude(table_of(matrix), name);
  return TableSource<double>(table_of(matrix));
}

}  // namespace

elmcore_status elmcore_ridge(const elmcore_matrix* a, const elmcore_matrix* b, double alpha,
                             const double* weights, double* x) {
  return guarded([&] { solve_ridge(valid(a, "A"), valid(b, "B"), alpha, weights, given(x, "x")); });
}

elmcore_status elmcore_pinv(const elmcore_matrix* a, double alpha, double* x) {
  return guarded([&] { solve_pinv(valid(a, "A"), alpha, given(x, "x")); });
}

elmcore_status elmcore_fista(const elmcore_matrix* a, const elmcore_matrix* b,
                             const elmcore_fista_options* options, const elmcore_matrix* start,
                             double* x, elmcore_fista_summary* summary) {
  return guarded([&] {
    const elmcore_path_options asked{&given(options, "options")->l1,
                                     1,
                                     options->l2,
                                     options->max_iterations,
                                     options->tolerance,
                                     nullptr,
                                     nullptr,
                                     nullptr,
                                     start,
                                     0,
                                     0};
    elmcore_path_point point{};
    solve_path(table_of(valid(a, "A")), valid(b, "B"), asked, given(x, "x"), nullptr, &point);
    if (summary) *summary = {point.iterations, point.converged, point.objective};
  });
}

elmcore_status elmcore_sparse_ridge(const elmcore_sparse* a, const elmcore_matrix* b, double alpha,
                                    const double* weights, double* x, int* converged) {
  return guarded([&] {
    check_problem(columns_of(a), valid(b, "B"), weights);
    const SparseRidge found =
        sparse_ridge(columns_of(a), table_of(*b), not_negative(alpha, "alpha"), weights);
    store(found.x, given(x, "x"));
    if (converged) *converged = found.converged;
  });
}

elmcore_status elmcore_fista_path(const elmcore_matrix* a, const elmcore_matrix* b,
                                  const elmcore_path_options* options, double* x,
                                  double* intercepts, elmcore_path_point* points) {
  return guarded([&] {
    solve_path(table_of(valid(a, "A")), valid(b, "B"), *given(options, "options"), given(x, "x"),
               intercepts, points);
  });
}

elmcore_status elmcore_sparse_fista_path(const elmcore_sparse* a, const elmcore_matrix* b,
                                         const elmcore_path_options* options, double* x,
                                         double* intercepts, elmcore_path_point* points) {
  return guarded([&] {
    solve_path(columns_of(a), valid(b, "B"), *given(options, "options"), given(x, "x"), intercepts,
               points);
  });
}

elmcore_status elmcore_online_ridge_new(int64_t features, int64_t targets, double alpha,
                                        double forgetting, elmcore_online_ridge** solver) {
  return create(solver, [&] {
    require(std::min(features, targets) > 0 && std::max(features, targets) <= std::int64_t{1} << 48,
            "features and targets must be positive, and at most 2^48");
    return new elmcore_online_ridge{OnlineRidge(features, targets, {alpha, forgetting})};
  });
}

elmcore_status elmcore_online_ridge_update(elmcore_online_ridge* solver, const elmcore_matrix* a,
                                           const elmcore_matrix* b, const double* weights) {
  return guarded([&] {
    check_rows(valid(a, "A"), valid(b, "B"), weights);
    given(solver, "solver")->ridge.update(finite_rows(*a, "A"), finite_rows(*b, "B"), {weights});
  });
}

elmcore_status elmcore_online_ridge_remove(elmcore_online_ridge* solver, const elmcore_matrix* a,
                                           const elmcore_matrix* b, const double* weights) {
  return guarded([&] {
    check_rows(valid(a, "A"), valid(b, "B"), weights);
    given(solver, "solver")->ridge.remove(finite_rows(*a, "A"), finite_rows(*b, "B"), {weights});
  });
}

elmcore_status elmcore_online_ridge_merge(elmcore_online_ridge* solver,
                                          const elmcore_online_ridge* later) {
  return guarded([&] { given(solver, "solver")->ridge.merge(given(later, "later")->ridge); });
}

elmcore_status elmcore_online_ridge_solve(const elmcore_online_ridge* solver, double* x) {
  return guarded([&] { store(given(solver, "solver")->ridge.solution(), given(x, "x")); });
}

void elmcore_online_ridge_free(elmcore_online_ridge* solver) { delete solver; }
