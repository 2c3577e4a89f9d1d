#include "solvers/lasso/penalty.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>

#include "linalg/product.hpp"
#include "solvers/fista_iteration.hpp"

namespace elmcore::detail {

Penalty::Penalty(const RowVector<double>& squares, double l2, const double* factors,
                 const std::int64_t* groups, bool positive_only)
    : positive(positive_only) {
  RowVector<double> longest = squares;
  std::map<std::int64_t, Index> numbers;
  for (Index j = 0; groups && j < squares.size(); ++j) {
    const auto [entry, is_new] = numbers.try_emplace(groups[j], numbers.size());
    if (is_new) groups_.emplace_back();
    group_of_.push_back(entry->second);
    groups_[entry->second].push_back(j);
    if (factors && factors[j] != factors[groups_[entry->second][0]])
      throw std::invalid_argument("l1 must be the same for all columns of a group");
  }
  for (const std::vector<Index>& group : groups_) {
    double most = 0;
    for (const Index j : group) most = std::max(most, squares[j]);
    for (const Index j : group) longest[j] = most;
  }
  weights = scales = unit_scales<double>(longest, l2);
  for (Index j = 0; factors && j < weights.size(); ++j)
    weights[j] = std::min(weights[j] * factors[j], 1e300);
}

std::vector<Index> Penalty::fellows(Index column) const {
  return grouped() ? groups_[group_of_[column]] : std::vector{column};
}

std::vector<Index> Penalty::all() const {
  std::vector<Index> columns(grouped() ? 0 : scales.size());
  std::iota(columns.begin(), columns.end(), 0);
  for (const std::vector<Index>& group : groups_)
    columns.insert(columns.end(), group.begin(), group.end());
  return columns;
}

std::vector<Index> Penalty::ends(const std::vector<Index>& columns, Index stride) const {
  std::vector<Index> found;
  for (std::size_t i = 0; grouped() && i < columns.size();) {
    i += groups_[group_of_[columns[i]]].size();
    found.push_back(static_cast<Index>(i) * stride);
  }
  return found;
}

Matrix<double> Penalty::unit_gram(Matrix<double> lower, double l2) const {
  mirror_lower<double>(lower);
  for (Index j = 0; j < lower.rows(); ++j) {
    lower.row(j).array() *= scales[j] * scales.array();
    lower(j, j) += ridge(j, l2);
  }
  if (!grouped()) return lower;
  const std::vector<Index> order = all();
  return Matrix<double>::NullaryExpr(lower.rows(), lower.rows(),
                                     [&](Index i, Index j) { return lower(order[i], order[j]); });
}

RowVector<double> Penalty::pooled(RowVector<double> squares) const {
  for (const std::vector<Index>& group : groups_) {
    double sum = 0;
    for (const Index j : group) sum += squares[j];
    for (const Index j : group) squares[j] = std::sqrt(sum);
  }
  return squares;
}

RowVector<double> Penalty::strengths(const ConstView<double>& pull) const {
  const auto of = [&](Index v) -> RowVector<double> {
    if (positive) return pull.row(v).cwiseMax(0.0);
    return pull.row(v).cwiseAbs();
  };
  if (!grouped()) return of(0);
  RowVector<double> squares = RowVector<double>::Zero(pull.cols());
  for (Index v = 0; v < pull.rows(); ++v) squares += of(v).cwiseAbs2();
  return pooled(std::move(squares));
}

// The residual, shrunk until no threshold is exceeded, is a feasible point of the dual problem.
// With l2 it is one as it stands, at a price for each excess.
Penalty::Verdict Penalty::judge(double l1, double l2, const std::vector<Index>& columns,
                                const Matrix<double>& z, const ConstView<double>& pull,
                                double misfit, double noise) const {
  const RowVector<double> pooled_strengths = grouped() ? strengths(pull) : RowVector<double>();
  Verdict verdict{0, 0, 0, 0};
  double shrinking = 1, price = 0, inner = 0;
  const auto share_of = [&](Index j) {
    return grouped() ? 1 / static_cast<double>(groups_[group_of_[j]].size()) : 1.0;
  };
  const auto charge = [&](Index j, double violation) {
    verdict.violation = std::max(verdict.violation, violation);
    if (violation > 0) price += violation * violation / (2 * ridge(j, l2)) * share_of(j);
  };
  RowVector<double> lengths;
  if (grouped()) {
    lengths.setZero(pull.cols());
    for (Index i = 0; i < z.cols(); ++i) lengths[columns[i]] = z.col(i).squaredNorm();
    lengths = pooled(std::move(lengths));
  }
  std::vector<bool> in_use(pull.cols());
  for (Index i = 0; i < z.cols(); ++i) {
    const Index j = columns[i];
    const double length = grouped() ? lengths[j] : std::abs(z(0, i)), threshold = l1 * weights[j];
    if (length == 0) continue;
    in_use[j] = true;
    verdict.value += threshold * length * share_of(j);
    double squares = 0;
    for (Index v = 0; v < z.rows(); ++v) {
      const double left = pull(v, j) - threshold * z(v, i) / length;
      if (!positive || z(v, i) > 0 || left > 0) squares += left * left;
      inner += pull(v, j) * z(v, i);
    }
    verdict.violation = std::max(verdict.violation, std::sqrt(squares));
    if (squares > 0) price += squares / (2 * ridge(j, l2));
  }
  const double* signed_strengths = grouped() ? pooled_strengths.data() : pull.data();
  double bar = 0;  // below which a column bears on nothing, as nearly all do
  for (Index j = 0; j < pull.cols(); ++j) {
    const double strength = std::abs(signed_strengths[j]);
    if (strength <= bar * weights[j] || (positive && signed_strengths[j] < 0)) continue;
    if (weights[j] > 0) verdict.strongest = std::max(verdict.strongest, strength / weights[j]);
    bar = std::min(verdict.strongest, l1);
    const double threshold = l1 * weights[j];
    if (strength <= threshold) continue;
    if (!in_use[j]) charge(j, strength - threshold);
    if (threshold > 0 || strength > noise) shrinking = std::min(shrinking, threshold / strength);
  }
  const double gap =
      (1 - shrinking) * (1 - shrinking) * misfit / 2 + verdict.value - shrinking * inner;
  verdict.gap = std::min(std::abs(gap), price);
  return verdict;
}

}  // namespace elmcore::detail
