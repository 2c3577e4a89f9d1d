#include <algorithm>
#include <cmath>

#include "elmcore/solvers/fista.hpp"
#include "elmcore/solvers/online_ridge.hpp"
#include "elmcore/solvers/ridge.hpp"
#include "module.hpp"

namespace elmcore::library {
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
                                  const elmcore_fista_options& given, const elmcore_matrix* start,
                                  double* x) {
  check_rows(a, b, nullptr);
  require(!start || (start->rows == a.cols && start->cols == b.cols),
          "start must have the solution's shape");
  require(given.max_iterations >= 0, "max_iterations must be at least 0");
  const bool single = fits_float(a) && fits_float(b);
  FistaOptions options{not_negative(given.l1, "l1"), not_negative(given.l2, "l2")};
  if (given.max_iterations > 0) options.max_iterations = given.max_iterations;
  if (not_negative(given.tolerance, "tolerance") > 0) options.tolerance = given.tolerance;
  const Table guess = start ? table_of(*start) : Table{};
  const auto report = [&](const auto& summary) {
    store(summary.x, x);
    return elmcore_fista_summary{summary.iterations, summary.converged, summary.objective};
  };
  const Table* from = start ? &guess : nullptr;
  return single ? report(fista<float>(table_of(a), table_of(b), options, from))
                : report(fista<double>(table_of(a), table_of(b), options, from));
}

class Online final : public elmcore_online_ridge {
 public:
  Online(Index features, Index targets, const OnlineOptions& options)
      : ridge_(features, targets, options) {}

  void update(const elmcore_matrix& a, const elmcore_matrix& b, const double* weights) override {
    check_rows(a, b, weights);
    ridge_.update(finite(a, "A"), finite(b, "B"), {weights});
  }
  void remove(const elmcore_matrix& a, const elmcore_matrix& b, const double* weights) override {
    check_rows(a, b, weights);
    ridge_.remove(finite(a, "A"), finite(b, "B"), {weights});
  }
  void merge(const elmcore_online_ridge& later) override {
    ridge_.merge(static_cast<const Online&>(later).ridge_);
  }
  void solve(double* x) const override { store(ridge_.solution(), x); }

 private:
  static TableSource<double> finite(const elmcore_matrix& matrix, const char* name) {
    largest_finite_magnitude(table_of(matrix), name);
    return TableSource<double>(table_of(matrix));
  }

  OnlineRidge ridge_;
};

elmcore_online_ridge* new_online_ridge(std::int64_t features, std::int64_t targets, double alpha,
                                       double forgetting) {
  require(std::min(features, targets) > 0 && std::max(features, targets) <= std::int64_t{1} << 48,
          "features and targets must be positive, and at most 2^48");
  return new Online(features, targets, {alpha, forgetting});
}

}  // namespace

void offer_solvers(Backend& backend) {
  backend.ridge = solve_ridge;
  backend.pinv = solve_pinv;
  backend.fista = solve_fista;
  backend.new_online_ridge = new_online_ridge;
}

}  // namespace elmcore::library
