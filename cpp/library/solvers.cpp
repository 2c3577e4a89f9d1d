#include <algorithm>
#include <cmath>

#include "guard.hpp"
#include "solvers/fista.hpp"
#include "solvers/online_ridge.hpp"
#include "solvers/ridge.hpp"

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

void check_rows(const elmcore_matrix& a, const elmcore_matrix& b, const double* weights) {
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

void solve_ridge(const elmcore_matrix& a, const elmcore_matrix& b, double alpha,
                 const double* weights, double* x) {
  check_rows(a, b, weights);
  not_negative(alpha, "alpha");
  require(!weights || *std::max_element(weights, weights + a.rows) > 0, "all weights are zero");
  if (fits_float(a) && fits_float(b))
    return store(ridge<float>(table_of(a), table_of(b), alpha, weights), x);
  store(ridge<double>(table_of(a), table_of(b), alpha, weights), x);
}

void solve_pinv(const elmcore_matrix& a, double alpha, double* x) {
  not_negative(alpha, "alpha");
  if (fits_float(a)) return store(pinv<float>(table_of(a), alpha), x);
  store(pinv<double>(table_of(a), alpha), x);
}

elmcore_fista_summary solve_fista(const elmcore_matrix& a, const elmcore_matrix& b,
                                  const elmcore_fista_options& asked, const elmcore_matrix* start,
                                  double* x) {
  check_rows(a, b, nullptr);
  require(!start || (start->rows == a.cols && start->cols == b.cols),
          "start must have the solution's shape");
  require(asked.max_iterations >= 0, "max_iterations must be at least 0");
  const bool single = fits_float(a) && fits_float(b);
  FistaOptions options{not_negative(asked.l1, "l1"), not_negative(asked.l2, "l2")};
  if (asked.max_iterations > 0) options.max_iterations = asked.max_iterations;
  if (not_negative(asked.tolerance, "tolerance") > 0) options.tolerance = asked.tolerance;
  const Table guess = start ? table_of(*start) : Table{};
  const auto report = [&](const auto& summary) {
    store(summary.x, x);
    return elmcore_fista_summary{summary.iterations, summary.converged, summary.objective};
  };
  const Table* from = start ? &guess : nullptr;
  return single ? report(fista<float>(table_of(a), table_of(b), options, from))
                : report(fista<double>(table_of(a), table_of(b), options, from));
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
    const elmcore_fista_summary found =
        solve_fista(valid(a, "A"), valid(b, "B"), *given(options, "options"),
                    start ? &valid(start, "start") : nullptr, given(x, "x"));
    if (summary) *summary = found;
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
