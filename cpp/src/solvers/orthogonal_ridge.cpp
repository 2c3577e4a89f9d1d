#include "solvers/orthogonal_ridge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "data/random.hpp"
#include "linalg/cholesky.hpp"
#include "linalg/qr.hpp"
#include "platform/monitor.hpp"

namespace elmcore::detail {
namespace {

Columns stacked(const Columns& top, const Columns& bottom) {
  Columns both(top.rows() + bottom.rows(), top.cols());
  both.topRows(top.rows()) = top;
  both.bottomRows(bottom.rows()) = bottom;
  return both;
}

// a = Q L Zᵀ, with L triangular and as large as the rank, and [L; √alpha I] = S U. It keeps columns
// of any size apart, but not rows.
class CompleteFactor {
 public:
  CompleteFactor(Columns a, double alpha, Vector<double> noise)
      : left_(std::move(a), std::move(noise)),
        right_(left_.r().transpose()),
        lower_(right_.r().transpose()) {
    if (alpha == 0 || rank() == 0) return;
    penalised_.emplace(stacked(lower_, std::sqrt(alpha) * Columns::Identity(rank(), rank())));
    lower_ = penalised_->r().transpose();
  }

  // The ridge solution for a.
  Columns solve(const Columns& b) const {
    Columns x = left_.project(b);
    if (penalised_) {
      x = penalised_->project(stacked(x, Columns::Zero(rank(), b.cols())));
      solve_lower_transposed<double>(lower_, x.transpose());
    } else if (rank() > 0) {
      solve_lower<double>(lower_, x.transpose());
    }
    return left_.order() * right_.expand(x);
  }

  // The one for aᵀ: the same steps, transposed.
  Columns solve_transposed(const Columns& b) const {
    Columns x = right_.project(left_.order().transpose() * b);
    if (penalised_) {
      solve_lower<double>(lower_, x.transpose());
      x = penalised_->expand(x).topRows(rank());
    } else if (rank() > 0) {
      solve_lower_transposed<double>(lower_, x.transpose());
    }
    return left_.expand(x);
  }

 private:
  Index rank() const { return left_.rank(); }

  Qr left_, right_;
  Matrix<double> lower_;  // L, or Uᵀ if there is a penalty
  std::optional<Qr> penalised_;
};

// For a square triangle in which no direction is near the `noise` of the columns. That takes no
// pivots, which cost far more than a factor without.
std::optional<Columns> full_rank_ridge(const Columns& r, const Columns& b, double alpha,
                                       const Vector<double>& noise) {
  const Index size = r.cols();
  Matrix<double> lower = r.transpose(), probes = bell_matrix<double>(2, size, Random(0));
  if (!(r.diagonal().cwiseAbs().array() > noise.array()).all()) return std::nullopt;
  for (int i = 0; i < 3; ++i) {  // inverse iteration, in units of the noise
    probes = probes.normalized() * noise.asDiagonal();
    solve_lower<double>(lower, probes);
    solve_lower_transposed<double>(lower, probes);
    probes = probes * noise.asDiagonal();
    if (!(probes.norm() < 0.1)) return std::nullopt;
  }
  Columns x = b;
  if (alpha > 0) {  // rows of R and of the penalty take turns, which leaves zeros below a staircase
    Columns both = Columns::Zero(2 * size, size), right = Columns::Zero(2 * size, b.cols());
    for (Index j = 0; j < size; ++j) {
      for (Index i = 0; i <= j; ++i) both(2 * i, j) = r(i, j);
      both(2 * j + 1, j) = std::sqrt(alpha);
      right.row(2 * j) = b.row(j);
    }
    const Qr qr(std::move(both));
    lower = qr.r().transpose();
    x = qr.project(std::move(right));
  }
  solve_lower_transposed<double>(lower, x.transpose());
  return x;
}

// The largest square over a middling one. A few tiny lines, which may be mere noise, do not count.
double spread_of(const Vector<double>& squares) {
  std::vector<double> positive;
  for (double square : squares) {
    if (square > 0) positive.push_back(square);
  }
  if (positive.empty()) return 1;
  std::sort(positive.begin(), positive.end());
  return positive.back() / positive[(positive.size() - 1) / 2];
}

// Whether the lines that are more numerous, the rows of a tall matrix or the columns of a wide
// one, are those that differ in their units.
bool units_vary_along_longer_side(const Source<double>& a) {
  constexpr double kMuchMore = 1e6;
  Vector<double> rows(a.rows()), cols = Vector<double>::Zero(a.cols());
  for_row_blocks(a, [&](Index row, View<double> block) {
    rows.segment(row, block.rows()) = block.rowwise().squaredNorm();
    cols += block.colwise().squaredNorm();
    checkpoint();
  });
  if (a.rows() < a.cols()) rows.swap(cols);
  return spread_of(rows) > kMuchMore * spread_of(cols);
}

}  // namespace

double rank_cutoff(Index rows, Index cols, double precision) {
  const auto shorter = static_cast<double>(std::min(rows, cols));
  const auto longer = static_cast<double>(std::max(rows, cols));
  return std::max(
      precision * std::max(2.0, std::sqrt(shorter)),
      std::numeric_limits<double>::epsilon() * std::max(shorter, 8 * std::sqrt(longer)));
}

Matrix<double> orthogonal_ridge(const Source<double>& a, const Source<double>& b, double alpha,
                                RoundingNoise noise) {
  const auto shorter = static_cast<double>(std::min(a.rows(), a.cols()));
  const auto longer = static_cast<double>(std::max(a.rows(), a.cols()));
  // `of_columns` tells whether those of m stand for A's own.
  const auto noise_of = [&](const Columns& m, bool of_columns) {
    Vector<double> found = rank_cutoff(a.rows(), a.cols(), noise.precision) * m.colwise().norm();
    if (!noise.own_units) found.setConstant(found.maxCoeff());
    const double rounding = 2 * std::max(noise.precision, std::numeric_limits<double>::epsilon());
    if (of_columns && noise.offsets.size() > 0)
      found = found.cwiseMax(rounding * noise.offsets.transpose());
    return found;
  };
  const auto factor = [&](Columns m, bool of_columns) {
    Vector<double> own = noise_of(m, of_columns);
    return CompleteFactor(std::move(m), alpha, std::move(own));
  };
  // Reducing the matrix to a triangle first is faster, but mixes the lines of its longer side.
  const bool whole = noise.own_units && units_vary_along_longer_side(a);
  const bool wide = a.rows() < a.cols();
  require_memory(sizeof(double) * shorter *
                     (8 * shorter + ((whole  ? 3
                                      : wide ? 2
                                             : 0) *
                                     longer)),
                 "the orthogonal factors of this ill-conditioned problem");
  Stage stage("orthogonal factors", static_cast<double>(a.rows()));
  Columns x;
  if (whole && wide) {
    x = factor(read_all(a, "A"), true).solve(read_all(b, "B"));
  } else if (whole) {
    x = factor(read_all(a, "A").transpose(), false).solve_transposed(read_all(b, "B"));
  } else if (wide) {
    const Qr qr(read_all(a, "A").transpose());
    x = qr.expand(factor(qr.r(), false).solve_transposed(read_all(b, "B")));
  } else {
    // Each block of rows is folded into one triangle.
    const Index step = std::max(2 * a.cols(), block_lines(a.cols()));
    Columns r(0, a.cols()), projected(0, b.cols());
    for (Index row = 0; row < a.rows(); row += step) {
      const Index count = std::min(step, a.rows() - row);
      Matrix<double> a_block(count, a.cols()), b_block(count, b.cols());
      a.read(row, 0, a_block);
      b.read(row, 0, b_block);
      const Qr qr(stacked(r, a_block));
      r = qr.r();
      projected = qr.project(stacked(projected, b_block));
      stage.advance(static_cast<double>(count));
    }
    std::optional<Columns> quick = full_rank_ridge(r, projected, alpha, noise_of(r, true));
    x = quick ? std::move(*quick) : factor(std::move(r), true).solve(projected);
  }
  stage.finish();
  return x;
}

}  // namespace elmcore::detail
