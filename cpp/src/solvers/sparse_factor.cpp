#include "solvers/sparse_factor.hpp"

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <vector>

#include "data/random.hpp"
#include "linalg/cholesky.hpp"
#include "platform/monitor.hpp"

namespace elmcore::detail {
namespace {

using EigenSparse = Eigen::SparseMatrix<double>;
// Replaces each row x with K⁻¹x, where K is the matrix of the equations. Empty if K has no factor.
using InverseOnRows = std::function<void(Matrix<double>&)>;

constexpr double kEndlessCost = std::numeric_limits<double>::infinity();
// Eigen's factor cannot be interrupted, so it gets a second or two.
constexpr double kMostSparseCost = 2e9;
constexpr Index kMostDenseLines = 4000;

// In the given order, the factor lies within the envelope of the equations.
double envelope_cost(const SparseColumns& a) {
  std::vector<Index> first_user(a.rows, a.cols);
  double cost = 0;
  for (Index j = 0; j < a.cols; ++j) {
    Index first = j;
    for (std::int64_t at = a.starts[j]; at < a.starts[j + 1]; ++at) {
      Index& user = first_user[a.indices[at]];
      user = std::min(user, j);
      first = std::min(first, user);
    }
    const auto width = static_cast<double>(j - first + 1);
    cost += width * (width / 2 + 20) + 100;
  }
  return cost;
}

// Walks the elimination tree of an upper triangle, and stops once the cost exceeds `most`.
bool factor_costs_at_most(const EigenSparse& upper, double most) {
  std::vector<Index> parent(upper.cols(), -1), seen(upper.cols(), -1), counts(upper.cols());
  double cost = 0;
  for (Index k = 0; k < upper.cols() && cost <= most; ++k) {
    seen[k] = k;
    for (EigenSparse::InnerIterator entry(upper, k); entry; ++entry) {
      for (Index i = entry.index(); seen[i] != k; i = parent[i]) {
        if (parent[i] < 0) parent[i] = k;
        seen[i] = k;
        cost += static_cast<double>(20 + counts[i]++);
      }
    }
    checkpoint();
  }
  return cost <= most;
}

// Nothing if it costs more than `most`.
std::optional<InverseOnRows> sparse_inverse(const SparseColumns& a, const RowVector<double>& shift,
                                            bool reorder, double most) {
  const std::vector<int> starts(a.starts, a.starts + a.cols + 1);
  const EigenSparse lines = Eigen::Map<const EigenSparse>(a.rows, a.cols, a.entries(),
                                                          starts.data(), a.indices, a.values);
  EigenSparse diagonal(a.cols, a.cols), upper(a.cols, a.cols);
  diagonal.setIdentity();
  std::copy(shift.begin(), shift.end(), diagonal.valuePtr());
  const EigenSparse gram = EigenSparse(EigenSparse(lines.transpose()) * lines) + diagonal;
  checkpoint();
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int> order(a.cols);
  order.setIdentity();
  if (reorder) Eigen::AMDOrdering<int>()(gram, order);
  order = order.inverse().eval();
  upper.selfadjointView<Eigen::Upper>() = gram.selfadjointView<Eigen::Upper>().twistedBy(order);
  if (!factor_costs_at_most(upper, most)) return std::nullopt;
  using Cholesky = Eigen::SimplicialLLT<EigenSparse, Eigen::Upper, Eigen::NaturalOrdering<int>>;
  const auto factor = std::make_shared<Cholesky>(upper);
  if (factor->info() != Eigen::Success) return InverseOnRows();
  return [factor, places = order.indices()](Matrix<double>& rows) {
    Vector<double> ordered(rows.cols());
    for (auto row : rows.rowwise()) {
      for (Index j = 0; j < row.size(); ++j) ordered[places[j]] = row[j];
      const Vector<double> solved = factor->solve(ordered);
      for (Index j = 0; j < row.size(); ++j) row[j] = solved[places[j]];
      checkpoint();
    }
  };
}

InverseOnRows dense_inverse(const SparseColumns& a, const RowVector<double>& shift) {
  const auto lower = std::make_shared<Matrix<double>>(a.lower_gram());
  lower->diagonal() += shift;
  if (!cholesky<double>(*lower)) return nullptr;
  return [lower](Matrix<double>& rows) {
    solve_lower<double>(*lower, rows);
    solve_lower_transposed<double>(*lower, rows);
  };
}

// By inverse iteration on the equations with a unit diagonal.
bool refinement_converges(const InverseOnRows& inverse, const RowVector<double>& lengths) {
  Matrix<double> probe = bell_matrix<double>(1, lengths.size(), Random(0));
  for (int i = 0; i < 3; ++i) {
    probe = probe.normalized().cwiseProduct(lengths);
    inverse(probe);
    probe = probe.cwiseProduct(lengths);
    if (!(probe.norm() < 1e12)) return false;
  }
  return true;
}

// Centring takes u uᵀ from the primal equations, and confines the dual ones to what is orthogonal
// to u. Either adds a term of rank one to the inverse.
InverseOnRows centred_inverse(const InverseOnRows& inverse, const RowVector<double>& u, bool dual) {
  Matrix<double> image = u;
  inverse(image);
  const double pivot = (dual ? 0 : 1) - image.row(0).dot(u);
  if (!dual && !(pivot > 1e-10)) return nullptr;
  return [inverse, image, pivot](Matrix<double>& rows) {
    const Matrix<double> along = product<double>(rows, image.transpose()) / pivot;
    inverse(rows);
    multiply<double>(along, image, rows, Update::kAdd);
  };
}

}  // namespace

SparseFactoring::SparseFactoring(const LinearMap& a)
    : a_(a),
      dual_(a.rows < a.cols),
      transposed_(dual_ ? SparseCopy::transposed(*a.sparse) : SparseCopy{}),
      lines_(dual_ ? transposed_.view() : *a.sparse),
      product_work_(lines_.gram_work()) {
  const auto size = static_cast<double>(lines_.cols);
  banded_cost_ = 10 * product_work_ + envelope_cost(lines_);
  dense_cost_ = lines_.cols > kMostDenseLines ? kEndlessCost
                                              : 2 * product_work_ + size * size * (4 + size / 120) +
                                                    10 * static_cast<double>(lines_.entries());
}

std::optional<Matrix<double>> SparseFactoring::solve(const Matrix<double>& targets,
                                                     double alpha) const {
  RowVector<double> squares(lines_.cols), shift(lines_.cols);
  for (Index j = 0; j < lines_.cols; ++j) {
    squares[j] = RowVector<double>::Map(lines_.values + lines_.starts[j],
                                        lines_.starts[j + 1] - lines_.starts[j])
                     .squaredNorm();
    shift[j] = squares[j] == 0 && alpha == 0 && !dual_ ? 1 : alpha;  // an empty column gets 0
  }
  const double most = std::min(kMostSparseCost, dense_cost_), ordering_cost = 100 * product_work_;
  const bool reorder = ordering_cost < std::min(banded_cost_, most);
  std::optional<InverseOnRows> found;
  if (reorder || banded_cost_ <= most) found = sparse_inverse(lines_, shift, reorder, most);
  if (!found && dense_cost_ < kEndlessCost) found = dense_inverse(lines_, shift);
  InverseOnRows inverse = found.value_or(nullptr);
  if (inverse && a_.roots.size() > 0) {
    if (dual_ && !refinement_converges(inverse, (squares + shift).cwiseSqrt())) return std::nullopt;
    inverse = centred_inverse(
        inverse, dual_ ? a_.roots : RowVector<double>(a_.roots.norm() * a_.pending), dual_);
  }
  if (!inverse || !refinement_converges(inverse, (squares + shift).cwiseSqrt()))
    return std::nullopt;

  Matrix<double> x = allocate<double>(targets.rows(), a_.cols, "the solution"), duals;
  x.setZero();
  if (dual_) duals.setZero(targets.rows(), a_.rows);
  for (double last = kEndlessCost;;) {
    Matrix<double> step = targets - a_.times(x);
    step = dual_ ? Matrix<double>(step - alpha * duals) : a_.transposed_times(step) - alpha * x;
    inverse(step);
    if (dual_) {
      duals += step;
      step = a_.transposed_times(step);
    }
    x += step;
    const double size = (step.rowwise().norm().array() / x.rowwise().norm().array().max(1e-300))
                            .maxCoeff<Eigen::PropagateNaN>();
    if (size <= 1e-13 || (size > last / 2 && size <= 1e-7)) return x;
    if (!(size <= last / 2)) return std::nullopt;
    last = size;
  }
}

}  // namespace elmcore::detail
