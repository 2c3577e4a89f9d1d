// A row's leave-one-out residual is its residual over its slack 1 − h, where h is its leverage.
#include "solvers/ridge_path.hpp"

#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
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
  const LinearMap& a;
  Vector<double> constant;    // the intercept's direction, of unit length; or zero
  RowVector<double> offsets;  // the length that centring took from each column of A
  std::vector<double> alphas;
  bool single, residuals;
};

// For one alpha and a batch of targets.
struct Point {
  Point(const PathProblem& p, Matrix<double> solution, bool is_dual)
      : x(std::move(solution)),
        dual(is_dual),
        squares(RowVector<double>::Zero(x.cols())),
        residuals(p.residuals ? p.a.rows : 0, x.cols()) {}

  // Takes the plain residuals of the rows from `first` on.
  void add(Index first, const ConstView<double>& own, const double* slack) {
    const auto slacks = Vector<double>::Map(slack, own.rows());
    if (own.cols() == 1) squares[0] += own.col(0).cwiseQuotient(slacks).squaredNorm();
    for (Index i = 0; own.cols() > 1 && i < own.rows(); ++i)
      squares += (own.row(i) * (1 / slack[i])).cwiseAbs2();
    if (residuals.size() > 0)
      residuals.middleRows(first, own.rows()) = slacks.cwiseInverse().asDiagonal() * own;
  }

  Matrix<double> x;
  bool dual;  // then the solution is Aᵀx
  RowVector<double> squares;
  Matrix<double> residuals;
};
using Points = std::vector<std::optional<Point>>;
using AlphaPlaces = std::vector<std::size_t>;  // among the alphas

bool well_conditioned(const Tridiagonal& reduced, double alpha, double most = kMostCondition) {
  return reduced.shifted(alpha - reduced.size() / most).has_value();
}

// Through the smaller Gram matrix. It leaves out the alphas for which that loses too many digits.
class GramPath {
 public:
  // The slack is held only if it will serve `again`.
  GramPath(const PathProblem& p, bool again)
      : p_(p), tall_(p.a.rows > p.a.cols + 1), reduced_(gram()), factors_(p.alphas.size()) {
    for (std::size_t k = 0; k < factors_.size(); ++k) {
      if (well_conditioned(reduced_, p.alphas[k])) factors_[k] = reduced_.shifted(p.alphas[k]);
    }
    if (again || !tall_) slack_ = allocate<double>(p.alphas.size(), p.a.rows, "the ridge path");
  }

  // The first call must ask for all alphas.
  Points at(const Matrix<double>& b, const AlphaPlaces& wanted) {
    AlphaPlaces sound;
    std::copy_if(wanted.begin(), wanted.end(), std::back_inserter(sound),
                 [&](std::size_t k) { return factors_[k].has_value(); });
    Points points(factors_.size());
    if (sound.empty()) return points;
    const Matrix<double>& qt = reduced_.q_transposed();
    const Matrix<double> right =
        tall_ ? product<double>(qt, p_.a.transposed_times(b.transpose()).transpose())
              : product<double>(qt, b);
    parallel_for(static_cast<Index>(sound.size()), [&](Index i) {
      const std::size_t k = sound[i];
      Point& point =
          points[k].emplace(p_, product<double>(qt.transpose(), factors_[k]->solve(right)), !tall_);
      if (tall_) return;
      // Here both the residuals and the slack lack a factor alpha.
      if (!has_slack_)
        slack_.row(k) =
            factors_[k]->inverse_forms(qt) - p_.constant.cwiseAbs2() / (filling_ + p_.alphas[k]);
      point.add(0, point.x, &slack_(k, 0));
    });
    if (tall_) pass_over_rows(b, sound, points);
    has_slack_ = slack_.size() > 0;
    return points;
  }

 private:
  Matrix<double> gram() {
    Matrix<double> found = tall_ ? p_.a.normal_equations(nullptr).gram : p_.a.row_gram();
    mirror_lower<double>(found);
    if (tall_) return found;
    // Centring left it singular along the constant.
    filling_ = found.diagonal().mean();
    multiply<double>(Vector<double>(filling_ * p_.constant), p_.constant.transpose(), found,
                     Update::kAdd);
    return found;
  }

  void pass_over_rows(const Matrix<double>& b, const AlphaPlaces& sound, Points& points) {
    std::vector<double> least_slack(points.size(), 1);
    const LinearMap& a = p_.a;
    const bool thin = !has_slack_ && a.sparse && 8 * a.sparse->entries() < a.rows * a.cols;
    const SparseCopy by_rows = thin ? SparseCopy::transposed(*a.sparse) : SparseCopy{};
    const Matrix<double> q = thin ? reduced_.q_transposed().transpose() : Matrix<double>();
    const RowVector<double> of_means = thin ? product<double>(a.pending, q) : Matrix<double>(1, 0);
    const auto rotated_rows = [&](Index first, Index count) {
      Matrix<double> rows(count, a.cols), columns(a.cols, count);
      parallel_for(count, [&](Index i) {
        rows.row(i) = (a.roots.size() > 0 ? -a.roots[first + i] : 0) * of_means;
        for (auto at = by_rows.starts[first + i]; at < by_rows.starts[first + i + 1]; ++at)
          kernels<double>().add_scaled(by_rows.values[at], &q(by_rows.indices[at], 0), &rows(i, 0),
                                       a.cols);
      });
      kernels<double>().transpose(plain(rows), columns.data(), count);
      return columns;
    };
    for_row_operands(*p_.a.source(), [&](Index row, Operand<double> all) {
      constexpr Index kBand = 768;  // which stays in cache for all alphas
      for (Index first = row; first < row + all.rows; first += kBand) {
        const Index count = std::min(kBand, row + all.rows - first);
        const Operand<double> band = all.middle_rows(first - row, count);
        const Matrix<double> rotated =
            has_slack_     ? Matrix<double>()
            : q.size() > 0 ? rotated_rows(first, count)
                           : product<double>(reduced_.q_transposed(), band.transposed());
        const Vector<double> free = 1 - p_.constant.segment(first, count).array().square();
        parallel_for(static_cast<Index>(sound.size()), [&](Index i) {
          const std::size_t k = sound[i];
          const Vector<double> slack = has_slack_
                                           ? Vector<double>(slack_.row(k).segment(first, count))
                                           : free - factors_[k]->inverse_forms(rotated);
          if (slack_.size() > 0) slack_.row(k).segment(first, count) = slack;
          least_slack[k] = std::min(least_slack[k], slack.minCoeff());
          Matrix<double> residuals = b.middleRows(first, count);
          multiply<double>(band, points[k]->x, residuals, Update::kSubtract);
          points[k]->add(first, residuals, slack.data());
        });
      }
    });
    // A small slack is a difference that has lost digits.
    for (const std::size_t k : sound) {
      const double most = 100 * kMostCondition * least_slack[k];
      if (most > 1 && well_conditioned(reduced_, p_.alphas[k], most)) continue;
      points[k].reset();
      factors_[k].reset();
    }
  }

  const PathProblem& p_;
  const bool tall_;
  double filling_ = 0;
  const Tridiagonal reduced_;
  std::vector<std::optional<ShiftedFactor>> factors_;
  Matrix<double> slack_;  // a row for each alpha
  bool has_slack_ = false;
};

// With A = Q R at its numerical rank, 1 − H is what lies outside Q, plus alpha Q (R Rᵀ + alpha)⁻¹
// Qᵀ.
class OrthogonalPath {
 public:
  OrthogonalPath(const PathProblem& p, double precision) : p_(p) {
    const auto rows = static_cast<double>(p.a.rows), cols = static_cast<double>(p.a.cols);
    require_memory(sizeof(double) * (5 * rows * cols + 4 * std::pow(std::min(rows, cols), 2)),
                   "the orthogonal factors of this ill-conditioned problem");
    Matrix<double> a = read_all(*p.a.source(), "A");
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
    room_ = 1 - p.constant.array().square() - q_.rowwise().squaredNorm().array();
  }

  Point at(double alpha, Matrix<double> outside) const {
    const Index rank = r_.rows(), cols = r_.cols();
    Point point(p_, Matrix<double>::Zero(cols, outside.cols()), false);
    if (rank == 0) {
      point.add(0, outside, room_.data());
      return point;
    }
    const Matrix<double> inside = product<double>(q_.transpose(), outside);
    multiply<double>(q_, inside, outside, Update::kSubtract);
    Columns stacked(cols + rank, rank);
    stacked << r_.transpose(), std::sqrt(alpha) * Columns::Identity(rank, rank);
    const Qr qr(std::move(stacked));
    const Matrix<double> lower = qr.r().transpose();
    Matrix<double> whitened = q_, right = inside.transpose();
    solve_lower<double>(lower, whitened);
    solve_lower<double>(lower, right);
    Matrix<double> residuals = product<double>(whitened, right.transpose());
    Vector<double> slack = whitened.rowwise().squaredNorm();
    for (Index i = 0; i < slack.size(); ++i) {
      if (room_[i] < 1e-12) continue;  // nothing lies outside, so alpha cancels, even at 0
      residuals.row(i) = outside.row(i) + alpha * residuals.row(i);
      slack[i] = room_[i] + alpha * slack[i];
    }
    const Columns x = qr.expand(right.transpose()).topRows(cols);
    point.x = order_ * x;
    point.add(0, residuals, slack.data());
    return point;
  }

 private:
  const PathProblem& p_;
  Matrix<double> q_, r_;
  Vector<double> room_;
  Permutation order_;
};

class PathSolver {
 public:
  PathSolver(const PathProblem& p, bool again) : p_(p), quick_(p, again) {}

  Points at(const Matrix<double>& b, const AlphaPlaces& wanted) {
    Points points = quick_.at(b, wanted);
    for (const std::size_t k : wanted) {
      if (points[k]) continue;
      const bool coarse = p_.single && p_.alphas[k] == 0;
      std::optional<OrthogonalPath>& exact = coarse ? coarse_ : fine_;
      if (!exact) exact.emplace(p_, coarse ? std::numeric_limits<float>::epsilon() : 0);
      points[k] = exact->at(p_.alphas[k], b);
    }
    return points;
  }

 private:
  const PathProblem& p_;
  GramPath quick_;
  std::optional<OrthogonalPath> fine_, coarse_;
};

// For each of `count` layers of `out` and each target v, the solution of place(layer, v).
template <class Place>
void write_solutions(const LinearMap& a, const Points& points, Index count, const Place& place,
                     View<double> out) {
  std::vector<std::pair<Index, Index>> duals;
  for (Index layer = 0; layer < count; ++layer) {
    for (Index v = 0; v < out.cols(); ++v) {
      const Point& point = *points[place(layer, v)];
      if (point.dual) duals.emplace_back(layer, v);
      if (!point.dual) out.block(layer * a.cols, v, a.cols, 1) = point.x.col(v);
    }
  }
  const auto all = static_cast<Index>(duals.size()),
             step = std::max<Index>(96, (Index{1} << 21) / a.cols);
  for (Index first = 0; first < all; first += step) {
    Matrix<double> rows(std::min(step, all - first), a.rows);
    for (Index i = 0; i < rows.rows(); ++i) {
      const auto [layer, v] = duals[first + i];
      rows.row(i) = points[place(layer, v)]->x.col(v);
    }
    const Matrix<double> x = a.transposed_times(rows);
    for (Index i = 0; i < rows.rows(); ++i) {
      const auto [layer, v] = duals[first + i];
      out.block(layer * a.cols, v, a.cols, 1) = x.row(i).transpose();
    }
  }
}

}  // namespace

RidgePath ridge_path(const AnyMatrix& given, const Table& b, const double* given_weights,
                     const RidgePathOptions& options) {
  constexpr Index kNumbersInBatch = Index{1} << 21;
  const Index cols = std::visit([](const auto& kind) { return kind.cols; }, given);
  const auto count = static_cast<Index>(options.alphas.size());
  const Index side = std::min(b.rows, cols), kept = options.keep == Keep::kAll ? count : 1;
  const Index batch =
      std::min(b.cols, std::max<Index>(48, kNumbersInBatch / (2 * b.rows + count * side)));
  const auto times = [](Index x, Index y) {
    return static_cast<double>(x) * static_cast<double>(y);
  };
  require_memory(
      8 * (3 * times(side, side) + times(count * side + 2 * b.rows, batch) +
           times(kept * cols + count + (options.residuals ? count * b.rows : 0), b.cols)),
      "the ridge path");
  const detail::ModerateWeights unit(given_weights, b.rows);
  const Weights weights = unit.view();
  const LinearMap a(given, weights, options.intercept, 0);
  if (!a.source()) throw std::invalid_argument("the ridge path needs a dense or sparse A");
  const int b_exponent = detail::moderating_exponent(largest_finite_magnitude(b, "B"));
  const Vector<double> roots = weights.copy(a.rows).cwiseSqrt();
  if (options.intercept && (roots.array() > 1e-6).count() < 2)
    throw std::invalid_argument("with an intercept, at least 2 rows of A must have weight");
  PathProblem problem{a,
                      roots.normalized() * (options.intercept ? 1.0 : 0.0),
                      a.means.cwiseAbs() * roots.norm(),
                      {},
                      options.single,
                      options.residuals};
  for (double alpha : options.alphas)
    problem.alphas.push_back(std::min(std::ldexp(alpha / unit.divisor, 2 * a.exponent), 1e200));

  PathSolver solver(problem, batch < b.cols);
  RidgePath path{allocate<double>(kept * cols, b.cols, "the ridge path"),
                 Matrix<double>::Zero(kept, b.cols), Matrix<double>(count, b.cols),
                 Matrix<double>(options.residuals ? count * b.rows : 0, b.cols)};
  const TableSource<double> raw_b(b, std::ldexp(1.0, b_exponent));
  const auto solve_batch = [&](Index first, const AlphaPlaces& wanted) {
    Matrix<double> some(b.rows, std::min(batch, b.cols - first));
    raw_b.read(0, first, some);
    if (options.intercept) {
      const RowVector<double> means = column_means(TableSource<double>(Table::of(some)), weights);
      some.rowwise() -= means;
      path.intercepts.middleCols(first, some.cols()).rowwise() = means;
    }
    if (weights.values) some = roots.asDiagonal() * some;
    return solver.at(some, wanted);
  };
  const auto least_of = [](const auto& errors) {
    Index place = 0;
    errors.minCoeff(&place);
    return place;
  };
  AlphaPlaces all(count);
  std::iota(all.begin(), all.end(), 0);
  const Vector<double> inverse_roots = (roots.array() > 0).select(roots.cwiseInverse(), 0.0);
  // The best alpha for all targets is known only after the last batch.
  const bool later = options.keep == Keep::kBest && batch < b.cols;
  for (Index first = 0; first < b.cols; first += batch) {
    const Index size = std::min(batch, b.cols - first);
    const Points points = solve_batch(first, all);
    for (Index k = 0; k < count; ++k) {
      path.errors.block(k, first, 1, size) = points[k]->squares / roots.squaredNorm();
      if (options.residuals)
        path.residuals.block(k * b.rows, first, b.rows, size) =
            inverse_roots.asDiagonal() * points[k]->residuals;
    }
    if (later) continue;
    const Index best = options.keep == Keep::kBest ? least_of(path.errors.rowwise().sum()) : 0;
    std::vector<Index> own(size, best);
    for (Index v = 0; options.keep == Keep::kBestOfEach && v < size; ++v)
      own[v] = least_of(path.errors.col(first + v));
    write_solutions(
        a, points, kept, [&](Index layer, Index v) { return layer + own[v]; },
        path.x.middleCols(first, size));
  }
  const auto best = static_cast<std::size_t>(least_of(path.errors.rowwise().sum()));
  for (Index first = 0; later && first < b.cols; first += batch) {
    write_solutions(
        a, solve_batch(first, {best}), 1, [&](Index, Index) { return best; },
        path.x.middleCols(first, std::min(batch, b.cols - first)));
  }

  for (Index k = 0; options.intercept && k < kept; ++k)
    multiply<double>(a.means, path.x.middleRows(k * cols, cols), path.intercepts.row(k),
                     Update::kSubtract);
  using detail::times_power_of_two;
  path.x = times_power_of_two(std::move(path.x), a.exponent - b_exponent, "the solution");
  path.intercepts = times_power_of_two(std::move(path.intercepts), -b_exponent, "the intercept");
  path.errors = times_power_of_two(std::move(path.errors), -2 * b_exponent, "the squared error");
  path.residuals = times_power_of_two(std::move(path.residuals), -b_exponent, "the error");
  constexpr double kMostFloat = std::numeric_limits<float>::max();
  if (options.single && path.x.cwiseAbs().maxCoeff() > kMostFloat)
    throw std::overflow_error("the solution is too large for float32");
  if (options.single && path.intercepts.cwiseAbs().maxCoeff() > kMostFloat)
    throw std::overflow_error("the intercept is too large for float32");
  return path;
}

}  // namespace elmcore
