// A row's leave-one-out residual is its residual over its slack 1 − h, where h is its leverage.
#include "solvers/ridge_path.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>
#include <utility>

#include "linalg/cholesky.hpp"
#include "linalg/qr.hpp"
#include "linalg/tridiagonal.hpp"
#include "platform/threads.hpp"
#include "solvers/gram.hpp"
#include "solvers/magnitude.hpp"
#include "solvers/moments.hpp"
#include "solvers/orthogonal_ridge.hpp"

namespace elmcore {
namespace {

constexpr double kMostCondition = 1e8;

// Rows are centred and weighted already.
struct PathProblem {
  const Source<double>&a, &b;
  Vector<double> constant;    // the intercept's direction, of unit length; or zero
  RowVector<double> offsets;  // the length that centring took from each column of A
  std::vector<double> alphas;
};

struct Point {
  Matrix<double> x;
  double squared_error = 0;
};
using Points = std::vector<std::optional<Point>>;

double squared_error(const ConstView<double>& residuals, const Vector<double>& slack) {
  return (slack.cwiseInverse().asDiagonal() * residuals).squaredNorm();
}

bool well_conditioned(const Tridiagonal& reduced, double alpha, double most = kMostCondition) {
  return reduced.shifted(alpha - reduced.size() / most).has_value();
}

Points tall_path(const PathProblem& p) {
  auto [gram, cross] = normal_equations(p.a, &p.b);
  mirror_lower<double>(gram);
  const Tridiagonal reduced(std::move(gram));
  const Matrix<double>& qt = reduced.q_transposed();
  const Matrix<double> right = product<double>(qt, cross);
  const Index targets = p.b.cols();
  Points points(p.alphas.size());
  std::vector<std::pair<std::size_t, ShiftedFactor>> factors;
  for (std::size_t k = 0; k < points.size(); ++k) {
    if (!well_conditioned(reduced, p.alphas[k])) continue;
    factors.emplace_back(k, *reduced.shifted(p.alphas[k]));
    points[k] = {product<double>(qt.transpose(), factors.back().second.solve(right))};
  }
  if (factors.empty()) return points;

  std::vector<double> least_slack(points.size(), 1);
  for_row_blocks(p.a, [&](Index row, View<double> block) {
    const Matrix<double> rotated = product<double>(qt, block.transpose());
    const Vector<double> free = 1 - p.constant.segment(row, block.rows()).array().square();
    Matrix<double> b(block.rows(), targets);
    p.b.read(row, 0, b);
    for (const auto& [k, factor] : factors) {
      Matrix<double> residuals = b;
      multiply<double>(block, points[k]->x, residuals, Update::kSubtract);
      const Vector<double> slack = free - factor.inverse_forms(rotated);
      least_slack[k] = std::min(least_slack[k], slack.minCoeff());
      points[k]->squared_error += squared_error(residuals, slack);
    }
  });
  // A small slack is a difference that has lost digits.
  for (const auto& [k, factor] : factors) {
    const double most = 100 * kMostCondition * least_slack[k];
    if (!(most > 1 && well_conditioned(reduced, p.alphas[k], most))) points[k].reset();
  }
  return points;
}

// Here both the residuals and the slack lack a factor alpha.
Points wide_path(const PathProblem& p) {
  Matrix<double> gram = row_gram(p.a);
  mirror_lower<double>(gram);
  // Centring left it singular along the constant.
  const double filling = gram.diagonal().mean();
  multiply<double>(Vector<double>(filling * p.constant), p.constant.transpose(), gram,
                   Update::kAdd);
  const Tridiagonal reduced(std::move(gram));
  const Matrix<double>& qt = reduced.q_transposed();
  const Matrix<double> right = product<double>(qt, read_all(p.b, "B"));
  Points points(p.alphas.size());
  const Index targets = p.b.cols(), count = static_cast<Index>(points.size());
  Matrix<double> duals = Matrix<double>::Zero(qt.rows(), count * targets);
  parallel_for(count, [&](Index k) {
    if (!well_conditioned(reduced, p.alphas[k])) return;
    const ShiftedFactor factor = *reduced.shifted(p.alphas[k]);
    const View<double> dual = duals.middleCols(k * targets, targets);
    multiply<double>(qt.transpose(), factor.solve(right), dual);
    const Vector<double> slack =
        factor.inverse_forms(qt) - p.constant.cwiseAbs2() / (filling + p.alphas[k]);
    points[k] = {Matrix<double>(p.a.cols(), targets), squared_error(dual, slack)};
  });
  for_col_operands(p.a, [&](Index col, Operand<double> block) {
    const Matrix<double> all = product<double>(block.transposed(), duals);
    for (std::size_t k = 0; k < points.size(); ++k) {
      if (points[k])
        points[k]->x.middleRows(col, block.cols) = all.middleCols(k * targets, targets);
    }
  });
  return points;
}

// With A = Q R at its numerical rank, 1 − H is what lies outside Q, plus alpha Q (R Rᵀ + alpha)⁻¹
// Qᵀ.
class OrthogonalPath {
 public:
  OrthogonalPath(const PathProblem& p, double precision) : outside_(read_all(p.b, "B")) {
    const auto rows = static_cast<double>(p.a.rows()), cols = static_cast<double>(p.a.cols());
    require_memory(sizeof(double) * (5 * rows * cols + 4 * std::pow(std::min(rows, cols), 2)),
                   "the orthogonal factors of this ill-conditioned problem");
    Matrix<double> a = read_all(p.a, "A");
    // What rounding left of the means would count as one more direction, or as room.
    const auto centre = [&](Matrix<double>& m) {
      multiply<double>(p.constant, product<double>(p.constant.transpose(), m), m,
                       Update::kSubtract);
    };
    centre(a);
    // A number was rounded before it was centred, so its offset adds to the noise.
    const double rounding = 2 * std::max(precision, std::numeric_limits<double>::epsilon());
    const double cutoff = detail::rank_cutoff(a.rows(), a.cols(), precision);
    const Qr qr(a, (cutoff * a.colwise().norm()).cwiseMax(rounding * p.offsets).transpose().eval());
    order_ = qr.order();
    q_ = qr.basis().leftCols(qr.rank());
    centre(q_);
    r_ = qr.r();
    inside_ = product<double>(q_.transpose(), outside_);
    multiply<double>(q_, inside_, outside_, Update::kSubtract);
    room_ = 1 - p.constant.array().square() - q_.rowwise().squaredNorm().array();
  }

  Point at(double alpha) const {
    const Index rank = r_.rows(), cols = r_.cols();
    if (rank == 0)
      return {Matrix<double>::Zero(cols, outside_.cols()), squared_error(outside_, room_)};
    Columns stacked(cols + rank, rank);
    stacked << r_.transpose(), std::sqrt(alpha) * Columns::Identity(rank, rank);
    const Qr qr(std::move(stacked));
    const Matrix<double> lower = qr.r().transpose();
    Matrix<double> whitened = q_, right = inside_.transpose();
    solve_lower<double>(lower, whitened);
    solve_lower<double>(lower, right);
    Matrix<double> residuals = product<double>(whitened, right.transpose());
    Vector<double> slack = whitened.rowwise().squaredNorm();
    for (Index i = 0; i < slack.size(); ++i) {
      if (room_[i] < 1e-12) continue;  // nothing lies outside, so alpha cancels, even at 0
      residuals.row(i) = outside_.row(i) + alpha * residuals.row(i);
      slack[i] = room_[i] + alpha * slack[i];
    }
    const Columns x = qr.expand(right.transpose()).topRows(cols);
    return {order_ * x, squared_error(residuals, slack)};
  }

 private:
  Matrix<double> q_, r_, inside_, outside_;
  Vector<double> room_;
  Permutation order_;
};

Points solve_path(const PathProblem& p, bool single) {
  Points points = p.a.rows() > p.a.cols() + 1 ? tall_path(p) : wide_path(p);
  std::optional<OrthogonalPath> exact;
  for (std::size_t k = 0; k < points.size(); ++k) {
    if (points[k]) continue;
    if (single && p.alphas[k] == 0) {
      points[k] = OrthogonalPath(p, std::numeric_limits<float>::epsilon()).at(0);
    } else {
      points[k] = (exact ? *exact : exact.emplace(p, 0)).at(p.alphas[k]);
    }
  }
  return points;
}

}  // namespace

RidgePath ridge_path(const Table& a, const Table& b, const double* given,
                     const RidgePathOptions& options) {
  const auto count = static_cast<Index>(options.alphas.size());
  const auto side = static_cast<double>(std::min(a.rows, a.cols));
  const double solutions = 3.0 * static_cast<double>(count * a.cols) * static_cast<double>(b.cols);
  require_memory(sizeof(double) * (3 * side * side + solutions), "the ridge path");
  const int a_exponent = detail::moderating_exponent(largest_finite_magnitude(a, "A"));
  const int b_exponent = detail::moderating_exponent(largest_finite_magnitude(b, "B"));
  Vector<double> shares = Weights{given}.copy(a.rows);
  const double heaviest = shares.maxCoeff();
  shares = shares.unaryExpr([heaviest](double weight) { return weight / heaviest; });
  if (options.intercept && (shares.array() > 1e-12).count() < 2)
    throw std::invalid_argument("with an intercept, at least 2 rows of A must have weight");

  const Weights weights{shares.data()};
  const TableSource<double> raw_a(a, std::ldexp(1.0, a_exponent)),
      raw_b(b, std::ldexp(1.0, b_exponent));
  const auto centred = [&](const Source<double>& source) {
    const RowVector<double> origin = RowVector<double>::Zero(source.cols());
    return Centred<double>(
        source, options.intercept ? column_moments(source, weights).mean : origin, weights);
  };
  const Centred<double> left = centred(raw_a), right = centred(raw_b);
  const Source<double>& raw = raw_a;  // which products may read in place
  PathProblem problem{options.intercept || given ? left : raw,
                      right,
                      shares.cwiseSqrt().normalized() * (options.intercept ? 1.0 : 0.0),
                      left.centre().cwiseAbs() * std::sqrt(shares.sum()),
                      {}};
  for (double alpha : options.alphas)
    problem.alphas.push_back(std::min(std::ldexp(alpha / heaviest, 2 * a_exponent), 1e200));

  const Points points = solve_path(problem, options.single);
  RidgePath path{Matrix<double>(count * a.cols, b.cols), Matrix<double>(count, b.cols),
                 Vector<double>(count)};
  for (Index k = 0; k < count; ++k) {
    path.x.middleRows(k * a.cols, a.cols) = points[k]->x;
    path.intercepts.row(k) = right.centre() - product<double>(left.centre(), points[k]->x);
    const double mean = points[k]->squared_error / shares.sum() / static_cast<double>(b.cols);
    path.errors[k] = std::ldexp(mean, -2 * b_exponent);
  }
  path.x = detail::times_power_of_two(std::move(path.x), a_exponent - b_exponent, "the solution");
  path.intercepts =
      detail::times_power_of_two(std::move(path.intercepts), -b_exponent, "the intercept");
  if (options.single) {
    detail::times_power_of_two<float>(path.x.cast<float>(), 0, "the solution");
    detail::times_power_of_two<float>(path.intercepts.cast<float>(), 0, "the intercept");
  }
  if (!path.errors.allFinite())
    throw std::overflow_error("the squared error is too large for float64");
  return path;
}

}  // namespace elmcore
