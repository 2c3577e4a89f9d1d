#include "solvers/online_ridge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "platform/monitor.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

// Up to this many rows are rotated in one by one; more are reflected in blocks.
constexpr Index kFewRows = 12;
constexpr Index kBlockRows = 256;
// Topping up the penalty takes cubic time, so the factor may lack this share of what it holds.
// solution() makes up for that with a series whose terms fall by at least this ratio.
constexpr double kMostLacking = 0.125;
constexpr int kMostTerms = 16;
// Of a column's sums, what the rounding errors of removed rows may amount to.
constexpr double kMostWear = 1e-5;

// Rows of a triangle in one block. Lower blocks waste less work on its zeros.
Index triangle_block(Index size) {
  return std::min(round_up(ceil_div(size, 4), RunningFactor::kStrip), kBlockRows);
}

// Forgotten numbers would otherwise end as subnormal ones, which are slow.
void flush_forgotten(RunningFactor& factor) {
  for (Index i = 0; i < factor.size(); ++i) {
    auto row = factor.row(i);
    row = (row.array().abs() < 1e-280).select(0.0, row);
  }
}

}  // namespace

OnlineRidge::OnlineRidge(Index features, Index targets, const OnlineOptions& options)
    : OnlineRidge(RunningFactor(features + options.intercept, targets), options.alpha, 0, options) {
  factor_.pivots().tail(features).setConstant(options.alpha);
}

OnlineRidge::OnlineRidge(RunningFactor factor, double held_penalty, double rows,
                         const OnlineOptions& options)
    : options_(options),
      factor_(std::move(factor)),
      held_penalty_(held_penalty),
      rows_(rows),
      wear_{RowVector<double>::Zero(factor_.width()), RowVector<double>::Zero(targets())} {
  if (!(options.alpha >= kLeastAlpha && options.alpha <= kMostAlpha))
    throw std::invalid_argument("alpha must lie between 1e-140 and 1e140 for online learning");
  if (!(options.forgetting > 0 && options.forgetting <= 1))
    throw std::invalid_argument("forgetting must be above 0 and at most 1");
  if (!(held_penalty <= options.alpha && held_penalty * (1 + kMostLacking) >= options.alpha))
    throw std::invalid_argument("the online state does not fit its alpha");
}

void OnlineRidge::restore(Wear wear) {
  if (wear.peaks.size() != factor_.width() || wear.nonzeros.size() != targets())
    throw std::invalid_argument("the online state is damaged");
  wear_ = std::move(wear);
}

RowVector<double> OnlineRidge::nonzero_targets(const Matrix<double>& rows) const {
  return (rows.middleCols(factor_.size(), targets()).array() != 0).colwise().count().cast<double>();
}

void OnlineRidge::check_shapes(const Source<double>& a, const Source<double>& b) const {
  if (a.cols() != features() || b.cols() != targets() || a.rows() != b.rows())
    throw std::invalid_argument("the rows do not fit the online state");
}

// Padded rows of [1 A B], each times the root of its weight as it stands after the last row of A.
Matrix<double> OnlineRidge::read_rows(const Source<double>& a, const Source<double>& b,
                                      Weights weights, Index first, Index count) const {
  Matrix<double> rows = allocate<double>(count, factor_.padded_width(), "a block of rows");
  rows.col(0).setOnes();
  rows.rightCols(rows.cols() - factor_.width()).setZero();
  a.read(first, 0, rows.middleCols(options_.intercept, features()));
  b.read(first, 0, rows.middleCols(factor_.size(), targets()));
  for (Index i = 0; i < count; ++i) {
    const auto age = static_cast<double>(a.rows() - 1 - first - i);
    const double weight = weights[first + i] * std::pow(options_.forgetting, age);
    if (weights[first + i] == 0) rows.row(i).setZero();
    if (!((rows.row(i).array().abs() * std::sqrt(weights[first + i])) <= kLargest).all()) {
      throw std::overflow_error("row " + std::to_string(first + i) +
                                " is too large to learn online: it exceeds 1e70 with its weight");
    }
    rows.row(i) *= weight > 1e-280 ? std::sqrt(weight) : 0.0;
  }
  return rows;
}

void OnlineRidge::restore_penalty(RunningFactor& factor, double held) const {
  const double lacking = options_.alpha - held;
  if (lacking == 0) return;
  const Index step = triangle_block(factor.size());
  for (Index first = 0; first < factor.size(); first += step) {
    const Index count = std::min(step, factor.size() - first);
    Matrix<double> rows = Matrix<double>::Zero(factor.width(), count);
    rows.middleRows(first, count).diagonal().setConstant(std::sqrt(std::abs(lacking)));
    if (options_.intercept) rows(0, 0) = 0;
    if (lacking > 0) {
      factor.add_rows(rows, first);
    } else if (!factor.remove_rows(rows, 0, first)) {
      throw std::invalid_argument("alpha is lost in the rounding errors of the rows; raise it");
    }
  }
  flush_forgotten(factor);
}

void OnlineRidge::update(const Source<double>& a, const Source<double>& b, Weights weights) {
  add(a, b, weights, false);
}

void OnlineRidge::update_in_place(const Source<double>& a, const Source<double>& b,
                                  Weights weights) {
  add(a, b, weights, true);
}

void OnlineRidge::add(const Source<double>& a, const Source<double>& b, Weights weights,
                      bool in_place) {
  check_shapes(a, b);
  const double faded = std::pow(options_.forgetting, static_cast<double>(a.rows()));
  double held = held_penalty_ * faded;
  const bool top_up = held * (1 + kMostLacking) < options_.alpha;
  RowVector<double> nonzeros = wear_.nonzeros;
  std::shared_lock<std::shared_mutex> changing;
  if (a.rows() <= kFewRows && !top_up) {
    Matrix<double> rows = read_rows(a, b, weights, 0, a.rows());
    nonzeros += nonzero_targets(rows);
    changing = hold_off_fork();
    factor_.pivots() *= faded;
    for (Index i = 0; i < rows.rows(); ++i) factor_.add_row(&rows(i, 0));
  } else {
    Stage stage("learning", static_cast<double>(a.rows()));
    std::optional<RunningFactor> copy;
    RunningFactor& factor = in_place ? factor_ : copy.emplace(factor_.copy());
    factor.pivots() *= faded;
    if (top_up) restore_penalty(factor, std::exchange(held, options_.alpha));
    const Index step = ceil_div(a.rows(), ceil_div(a.rows(), kBlockRows));
    for (Index first = 0; first < a.rows(); first += step) {
      Matrix<double> rows = read_rows(a, b, weights, first, std::min(step, a.rows() - first));
      nonzeros += nonzero_targets(rows);
      if (rows.rows() <= kFewRows) {
        for (Index i = 0; i < rows.rows(); ++i) factor.add_row(&rows(i, 0));
      } else if (!rows.isZero(0)) {
        Matrix<double> columns = rows.leftCols(factor.width()).transpose();
        factor.add_rows(columns);
      }
      stage.advance(static_cast<double>(rows.rows()));
    }
    stage.finish();
    changing = hold_off_fork();
    if (copy) factor_ = std::move(*copy);
  }
  wear_.nonzeros.swap(nonzeros);
  held_penalty_ = held;
  rows_ += static_cast<double>(a.rows());
}

void OnlineRidge::remove(const Source<double>& a, const Source<double>& b, Weights weights) {
  check_shapes(a, b);
  if (options_.forgetting < 1) {
    throw std::invalid_argument(
        "rows can be removed only with forgetting=1; otherwise their weights have faded");
  }
  RunningFactor factor = factor_.copy();
  Wear wear = wear_;
  for (Index first = 0; first < a.rows(); first += kBlockRows) {
    const Matrix<double> rows =
        read_rows(a, b, weights, first, std::min(kBlockRows, a.rows() - first));
    Matrix<double> columns = rows.leftCols(factor.width()).transpose();
    wear.peaks = wear.peaks.cwiseMax(columns.cwiseAbs().rowwise().maxCoeff().transpose());
    wear.nonzeros -= nonzero_targets(rows);
    // No pivot of a true state lies below alpha.
    if (!factor.remove_rows(columns, options_.intercept ? 0 : options_.alpha / 2)) {
      throw std::invalid_argument(
          "these rows cannot be removed: they were not added with these weights, or alpha is "
          "lost in their rounding errors");
    }
  }
  // A row leaves errors of the size of its squares in AᵀA, and of its targets' own in the rest.
  constexpr double kRatio = kMostWear / std::numeric_limits<double>::epsilon();
  const RowVector<double> lengths = factor.squared_lengths().cwiseSqrt();
  for (Index j = 0; j < factor.width(); ++j) {
    const Index target = j - factor.size();
    if (target >= 0 && wear.nonzeros[target] <= 0) continue;
    if (wear.peaks[j] <= (target < 0 ? std::sqrt(kRatio) : kRatio) * lengths[j]) continue;
    throw std::invalid_argument("these rows cannot be removed: what is left of column " +
                                (target < 0 ? std::to_string(j - options_.intercept) + " of A"
                                            : std::to_string(target) + " of B") +
                                " would be lost in the rounding errors of far larger rows; start "
                                "anew from the rows that stay");
  }
  const auto changing = hold_off_fork();
  factor_ = std::move(factor);
  wear_ = std::move(wear);
  rows_ -= static_cast<double>(a.rows());
}

void OnlineRidge::merge(const OnlineRidge& later) {
  const OnlineOptions& theirs = later.options_;
  if (later.features() != features() || later.targets() != targets() ||
      theirs.alpha != options_.alpha || theirs.forgetting != options_.forgetting ||
      theirs.intercept != options_.intercept) {
    throw std::invalid_argument("other must have the same features, targets, alpha and forgetting");
  }
  const double faded = std::pow(options_.forgetting, later.rows_);
  // The later state is the base, since the earlier one may have faded to nothing.
  RunningFactor factor = later.factor_.copy();
  const Index step = triangle_block(factor.size());
  for (Index first = 0; first < factor.size(); first += step) {
    Matrix<double> rows =
        Matrix<double>::Zero(factor.width(), std::min(step, factor.size() - first));
    for (Index i = first; i < first + rows.cols(); ++i) {
      const double root = std::sqrt(faded * factor_.pivots()[i]);
      rows(i, i - first) = root;
      rows.col(i - first).tail(factor.width() - i - 1) = root * factor_.row(i);
    }
    factor.add_rows(rows, first);
  }
  restore_penalty(factor, faded * held_penalty_ + later.held_penalty_);
  if (!(factor.pivots().array() < 1e170).all())
    throw std::overflow_error("the merged state is too large for float64");
  const auto changing = hold_off_fork();
  factor_ = std::move(factor);
  wear_.peaks = wear_.peaks.cwiseMax(later.wear_.peaks);
  wear_.nonzeros += later.wear_.nonzeros;
  held_penalty_ = options_.alpha;
  rows_ += later.rows_;
}

OnlineRidge OnlineRidge::with_mapped_targets(const Matrix<double>& map,
                                             const RowVector<double>& offset) const {
  RunningFactor factor(factor_.size(), map.cols());
  factor.pivots() = factor_.pivots();
  for (Index i = 0; i < factor.size(); ++i) {
    const Index upper = factor.size() - i - 1;
    factor.row(i).head(upper) = factor_.row(i).head(upper);
    factor.row(i).tail(map.cols()) = factor_.row(i).tail(targets()) * map;
  }
  factor.row(0).tail(map.cols()) += offset;
  return {std::move(factor), held_penalty_, rows_, options_};
}

void OnlineRidge::assume_solution(const Matrix<double>& x) {
  for (Index i = 0; i < factor_.size(); ++i) {
    const Index upper = factor_.size() - i - 1;
    factor_.row(i).tail(targets()) = x.row(i) + factor_.row(i).head(upper) * x.bottomRows(upper);
  }
}

Vector<double> OnlineRidge::leverages(const Source<double>& a) const {
  Vector<double> found(a.rows());
  for_row_blocks(a, [&](Index row, View<double> block) {
    Matrix<double> rows = Matrix<double>::Ones(block.rows(), factor_.size());
    rows.rightCols(features()) = block;
    found.segment(row, block.rows()) = factor_.inverse_forms(rows);
  });
  return found;
}

// With M the matrix in the factor and δ the penalty that it lacks, (M + δ)⁻¹ = Σ (−δ M⁻¹)ᵏ M⁻¹.
Matrix<double> OnlineRidge::solution() const {
  Matrix<double> x = factor_.solution();
  if (const double lacking = options_.alpha - held_penalty_; lacking > 0) {
    const auto sizes = [](const Matrix<double>& m) { return m.array().abs().rowwise().maxCoeff(); };
    const Eigen::ArrayXd negligible = 1e-13 * sizes(x);
    Matrix<double> term = x;
    for (int k = 0; k < kMostTerms && (sizes(term) > negligible).any(); ++k) {
      term *= -lacking;
      if (options_.intercept) term.col(0).setZero();
      factor_.solve(term);
      x += term;
    }
  }
  return x.leftCols(factor_.size()).transpose();
}

}  // namespace elmcore
