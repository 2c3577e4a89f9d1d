#include "solvers/online_ridge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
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
// solution() makes up for that.
constexpr double kMostLacking = 0.125;
constexpr int kMostTerms = 64;
// Between two of its turns in a stream of steps, a penalty fades by at most this factor.
constexpr double kMostFading = 10;
// Of a column's sums, what the rounding errors of removed rows may amount to.
constexpr double kMostDowndateError = 1e-5;

constexpr const char* kUnlike = "other must have the same features, targets, alpha and forgetting";
// Float saves little time below this many features. It errs by about 1e-7 of the rows' length, so
// their squares may add up to this many times alpha.
constexpr Index kLeastRoundedFeatures = 2048;
constexpr double kMostRoundedSquares = 1e7;

// Each block of rows reads the whole factor, so a large one takes more at once.
Index rows_in_block(Index size) { return std::clamp<Index>(size / 6, kBlockRows, 6 * kBlockRows); }

// Rows of a triangle in one block. Lower blocks waste less work on its zeros.
Index triangle_block(Index size) {
  return std::min(round_up(ceil_div(size, 4), RunningFactor::kStrip),
                  std::max(kBlockRows, size / 16));
}

// Forgotten numbers would otherwise end as subnormal ones, which are slow.
void flush_forgotten(RunningFactor& factor, Index i) noexcept {
  for (double& value : factor.row(i)) value = std::abs(value) < 1e-280 ? 0 : value;
}

// It visits every place, and mixes early ones, which are dear, with late ones.
Index scattering_stride(Index size) {
  auto stride = static_cast<Index>(0.618 * static_cast<double>(size));
  while (std::gcd(stride, size) != 1) ++stride;
  return stride;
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
      held_(Vector<double>::Constant(features(), held_penalty)),
      rows_(rows),
      downdates_{RowVector<double>::Zero(factor_.width()), RowVector<double>::Zero(targets())} {
  if (!(options.alpha >= kLeastAlpha && options.alpha <= kMostAlpha))
    throw std::invalid_argument("alpha must lie between 1e-140 and 1e140 for online learning");
  if (!(options.forgetting > 0 && options.forgetting <= 1))
    throw std::invalid_argument("forgetting must be above 0 and at most 1");
  if (!(held_penalty <= options.alpha && held_penalty * (1 + kMostLacking) >= options.alpha))
    throw std::invalid_argument("the online state does not fit its alpha");
}

OnlineRidge OnlineRidge::doubled() const {
  const Index size = factor_.size();
  RunningFactor factor(2 * size, targets());
  Downdates downdates{RowVector<double>(factor.width()), downdates_.nonzeros};
  downdates.peaks.tail(targets()) = downdates_.peaks.tail(targets());
  for (Index i = 0; i < 2 * size; ++i) {
    const auto old = factor_.row(i / 2);
    factor.pivots()[i] = factor_.pivots()[i / 2];
    downdates.peaks[i] = downdates_.peaks[i / 2];
    for (Index j = 0; j < old.size() - targets(); ++j) factor.row(i)[2 * j + 1] = old[j];
    if (i % 2 == 0) factor.row(i).tail(targets()) = old.tail(targets());
  }
  OnlineRidge twin(std::move(factor), held_penalty(), 2 * rows_,
                   {options_.alpha, std::sqrt(options_.forgetting)});
  twin.restore(std::move(downdates));
  return twin;
}

void OnlineRidge::restore(Downdates downdates) {
  if (downdates.peaks.size() != factor_.width() || downdates.nonzeros.size() != targets())
    throw std::invalid_argument("the online state is damaged");
  downdates_ = std::move(downdates);
}

template <class Rows>
RowVector<double> OnlineRidge::nonzero_targets(const Rows& rows) const {
  return (rows.middleCols(factor_.size(), targets()).array() != 0)
      .colwise()
      .count()
      .template cast<double>();
}

void OnlineRidge::check_shapes(const Source<double>& a, const Source<double>& b) const {
  if (a.cols() != features() || b.cols() != targets() || a.rows() != b.rows())
    throw std::invalid_argument("the rows do not fit the online state");
}

// Padded rows of [1 A B], each times the root of its weight as it stands after the last row of A.
Matrix<double> OnlineRidge::read_rows(const Source<double>& a, const Source<double>& b,
                                      Weights weights, Index first, Index count, bool fades) const {
  Matrix<double> rows = allocate<double>(count, factor_.padded_width(), "a block of rows");
  rows.col(0).setOnes();
  rows.rightCols(rows.cols() - factor_.width()).setZero();
  a.read(first, 0, rows.middleCols(options_.intercept, features()));
  b.read(first, 0, rows.middleCols(factor_.size(), targets()));
  for (Index i = 0; i < count; ++i) {
    const auto age = static_cast<double>(fades ? a.rows() - 1 - first - i : 0);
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

// The same as columns, without padding.
Matrix<double> OnlineRidge::read_columns(const Source<double>& a, const Source<double>& b,
                                         Weights weights, Index first, Index count,
                                         bool fades) const {
  Matrix<double> columns = allocate<double>(factor_.width(), count, "a block of rows");
  for (Index done = 0; done < count; done += kBlockRows) {
    const Matrix<double> rows =
        read_rows(a, b, weights, first + done, std::min(kBlockRows, count - done), fades);
    kernels<double>().transpose(plain(rows.leftCols(factor_.width())), &columns(0, done), count);
  }
  return columns;
}

void OnlineRidge::restore_penalty(RunningFactor& factor, const Vector<double>& held,
                                  double alpha) const {
  const Index step = triangle_block(factor.size());
  for (const double sign : {1.0, -1.0}) {
    Vector<double> roots = Vector<double>::Zero(factor.size());
    roots.tail(features()) = (sign * (alpha - held.array())).max(0).sqrt();
    if (roots.isZero(0)) continue;
    for (Index first = 0; first < factor.size(); first += step) {
      const Index count = std::min(step, factor.size() - first);
      Matrix<double> rows = Matrix<double>::Zero(factor.width(), count);
      rows.middleRows(first, count).diagonal() = roots.segment(first, count);
      if (sign > 0) {
        factor.add_rows(rows, first);
      } else if (!factor.remove_rows(rows, 0, first)) {
        throw std::invalid_argument("alpha is lost in the rounding errors of the rows; raise it");
      }
    }
  }
  for (Index i = 0; i < factor.size(); ++i) flush_forgotten(factor, i);
}

void OnlineRidge::even_out() {
  if ((held_.array() != held_[0]).any() || held_[0] > options_.alpha ||
      held_[0] * (1 + kMostLacking) < options_.alpha)
    restore_alpha();
}

void OnlineRidge::restore_alpha() { set_alpha(options_.alpha); }

void OnlineRidge::set_alpha(double alpha) {
  if (!(held_.array() == alpha).all()) {
    RunningFactor factor = factor_.copy();
    restore_penalty(factor, held_, alpha);
    factor_ = std::move(factor);
  }
  held_.setConstant(options_.alpha = alpha);
}

bool OnlineRidge::may_round(double squares, Rounding rounding) const {
  return rounding == Rounding::kAllowed && features() >= kLeastRoundedFeatures &&
         options_.forgetting == 1 && options_.alpha > 1e-15 && options_.alpha < 1e15 &&
         squares < kMostRoundedSquares * options_.alpha;
}

void OnlineRidge::reserve() { room_.resize(simd::kMostRotated, factor_.padded_width()); }

void OnlineRidge::load(const double* a) noexcept {
  room_.row(0).setZero();
  room_(0, 0) = 1;
  std::copy_n(a, features(), &room_(0, options_.intercept));
}

void OnlineRidge::predict(const double* a, double* b) noexcept {
  load(a);
  factor_.subtract_fit(room_.topRows(1));
  for (Index v = 0; v < targets(); ++v) b[v] = -room_(0, factor_.size() + v);
}

double OnlineRidge::leverage(const double* a) noexcept {
  load(a);
  factor_.subtract_fit(room_.topRows(1));  // which leaves a U⁻¹
  const auto pivots = factor_.pivots().array();
  return (pivots > 0)
      .select(room_.row(0).head(pivots.size()).transpose().array().square() / pivots, 0)
      .sum();
}

void OnlineRidge::step(const double* a, const double* b, double weight, double* before) noexcept {
  const Index size = factor_.size();
  const double root = weight > 1e-280 ? std::sqrt(weight) : 0;
  load(a);
  std::copy_n(b, targets(), &room_(0, size));
  room_.row(0) *= root;
  downdates_.nonzeros +=
      (room_.row(0).segment(size, targets()).array() != 0).cast<double>().matrix();
  rows_ += 1;

  // A turn in each step costs little. More are taken only to keep the fading within its bound.
  double full = options_.alpha;
  if (options_.forgetting < 1) {
    factor_.pivots() *= options_.forgetting;
    held_ *= options_.forgetting;
    const double fading = -std::log(options_.forgetting) * static_cast<double>(size);
    const double turns =
        std::max(std::min(1.0, fading / std::log1p(kMostLacking)), fading / std::log(kMostFading));
    owed_ += std::min(turns, static_cast<double>(size));
    // So that the harmonic mean of the penalties is alpha.
    if (turns < static_cast<double>(size)) full *= std::expm1(fading / turns) / (fading / turns);
  }
  Index starts[simd::kMostRotated] = {};
  for (Index taken = 1; taken > 0 || owed_ >= 1; taken = 0) {
    Index count = taken;
    for (; count < simd::kMostRotated && owed_ >= 1; owed_ -= 1) {
      flush_forgotten(factor_, turn_);
      if (turn_ >= options_.intercept) starts[count++] = turn_;
      turn_ = (turn_ + scattering_stride(size)) % size;
    }
    for (Index r = taken; r < count; ++r) {
      std::iter_swap(starts + r, std::min_element(starts + r, starts + count));
      double& held = held_[starts[r] - options_.intercept];
      room_.row(r).setZero();
      room_(r, starts[r]) = std::sqrt(std::max(full - held, 0.0));
      held = std::max(full, held);
    }
    factor_.rotate_in(room_.topRows(count), starts);
    for (Index v = 0; taken > 0 && before && root > 0 && v < targets(); ++v)
      before[v] = b[v] - room_(0, size + v) / root;
  }
}

void OnlineRidge::update(const Source<double>& a, const Source<double>& b, Weights weights,
                         Rounding rounding) {
  add(a, b, weights, false, std::nullopt, rounding);
}

void OnlineRidge::update_in_place(const Source<double>& a, const Source<double>& b, Weights weights,
                                  std::optional<double> elapsed, Rounding rounding) {
  add(a, b, weights, true, elapsed, rounding);
}

void OnlineRidge::add(const Source<double>& a, const Source<double>& b, Weights weights,
                      bool in_place, std::optional<double> elapsed, Rounding rounding) {
  check_shapes(a, b);
  const double time = elapsed.value_or(static_cast<double>(a.rows()));
  const double faded = std::pow(options_.forgetting, time);
  Vector<double> held = held_ * faded;
  const bool top_up = held.minCoeff() * (1 + kMostLacking) < options_.alpha;
  RowVector<double> nonzeros = downdates_.nonzeros;
  std::shared_lock<std::shared_mutex> changing;
  if (a.rows() > 0 && a.rows() <= kFewRows && !top_up) {
    Matrix<double> rows = read_rows(a, b, weights, 0, a.rows(), !elapsed);
    nonzeros += nonzero_targets(rows);
    changing = hold_off_fork();
    factor_.pivots() *= faded;
    factor_.rotate_in(rows);
  } else {
    Stage stage("learning", static_cast<double>(a.rows()));
    std::optional<RunningFactor> copy;
    RunningFactor& factor = in_place ? factor_ : copy.emplace(factor_.copy());
    factor.pivots() *= faded;
    if (top_up) {
      restore_penalty(factor, held, options_.alpha);
      held.setConstant(options_.alpha);
    }
    const Index blocks = ceil_div(a.rows(), rows_in_block(factor.size())),
                step = ceil_div(a.rows(), std::max<Index>(blocks, 1));
    for (Index first = 0; first < a.rows(); first += step) {
      const Index count = std::min(step, a.rows() - first);
      if (count <= kFewRows) {
        Matrix<double> rows = read_rows(a, b, weights, first, count, !elapsed);
        nonzeros += nonzero_targets(rows);
        factor.rotate_in(rows);
      } else {
        Matrix<double> columns = read_columns(a, b, weights, first, count, !elapsed);
        nonzeros += nonzero_targets(columns.transpose());
        if (const double squares = columns.squaredNorm(); squares > 0)
          may_round(squares, rounding) ? factor.add_rounded_rows(columns)
                                       : factor.add_rows(columns);
      }
      stage.advance(static_cast<double>(count));
    }
    stage.finish();
    changing = hold_off_fork();
    if (copy) factor_ = std::move(*copy);
  }
  downdates_.nonzeros.swap(nonzeros);
  held_.swap(held);
  rows_ += time;
}

void OnlineRidge::remove(const Source<double>& a, const Source<double>& b, Weights weights) {
  check_shapes(a, b);
  if (options_.forgetting < 1) {
    throw std::invalid_argument(
        "rows can be removed only with forgetting=1; otherwise their weights have faded");
  }
  RunningFactor factor = factor_.copy();
  Downdates downdates = downdates_;
  const Index step = rows_in_block(factor.size());
  for (Index first = 0; first < a.rows(); first += step) {
    Matrix<double> columns = read_columns(a, b, weights, first, std::min(step, a.rows() - first));
    downdates.peaks = downdates.peaks.cwiseMax(columns.cwiseAbs().rowwise().maxCoeff().transpose());
    downdates.nonzeros -= nonzero_targets(columns.transpose());
    // No pivot of a true state lies below alpha.
    if (!factor.remove_rows(columns, options_.intercept ? 0 : options_.alpha / 2)) {
      throw std::invalid_argument(
          "these rows cannot be removed: they were not added with these weights, or alpha is "
          "lost in their rounding errors");
    }
  }
  // A row leaves errors of the size of its squares in AᵀA, and of its targets' own in the rest.
  constexpr double kRatio = kMostDowndateError / std::numeric_limits<double>::epsilon();
  const RowVector<double> lengths = factor.squared_lengths().cwiseSqrt();
  for (Index j = 0; j < factor.width(); ++j) {
    const Index target = j - factor.size();
    if (target >= 0 && downdates.nonzeros[target] <= 0) continue;
    if (downdates.peaks[j] <= (target < 0 ? std::sqrt(kRatio) : kRatio) * lengths[j]) continue;
    throw std::invalid_argument("these rows cannot be removed: what is left of column " +
                                (target < 0 ? std::to_string(j - options_.intercept) + " of A"
                                            : std::to_string(target) + " of B") +
                                " would be lost in the rounding errors of far larger rows; start "
                                "anew from the rows that stay");
  }
  const auto changing = hold_off_fork();
  factor_ = std::move(factor);
  downdates_ = std::move(downdates);
  rows_ -= static_cast<double>(a.rows());
}

void OnlineRidge::merge(const OnlineRidge& later) {
  if (later.options_.alpha != options_.alpha) throw std::invalid_argument(kUnlike);
  absorb(later);
}

void OnlineRidge::absorb(const OnlineRidge& later) {
  const OnlineOptions& theirs = later.options_;
  if (later.features() != features() || later.targets() != targets() ||
      theirs.forgetting != options_.forgetting || theirs.intercept != options_.intercept)
    throw std::invalid_argument(kUnlike);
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
  restore_penalty(factor, faded * held_ + later.held_, options_.alpha);
  if (!(factor.pivots().array() < 1e170).all())
    throw std::overflow_error("the merged state is too large for float64");
  const auto changing = hold_off_fork();
  factor_ = std::move(factor);
  downdates_.peaks = downdates_.peaks.cwiseMax(later.downdates_.peaks);
  downdates_.nonzeros += later.downdates_.nonzeros;
  held_.setConstant(options_.alpha);
  rows_ += later.rows_;
}

void OnlineRidge::map_targets(const Matrix<double>& map, const RowVector<double>& offset) {
  factor_.map_targets(map);
  factor_.row(0).tail(targets()) += offset;
  downdates_ = {RowVector<double>::Zero(factor_.width()), RowVector<double>::Zero(targets())};
}

void OnlineRidge::assume_solution(const Matrix<double>& x) {
  for (Index i = 0; i < factor_.size(); ++i) {
    const Index upper = factor_.size() - i - 1;
    factor_.row(i).tail(targets()) = x.row(i) + factor_.row(i).head(upper) * x.bottomRows(upper);
  }
}

Vector<double> OnlineRidge::leverages(const Source<double>& a, Rounding rounding) const {
  Vector<double> found(a.rows());
  const auto solve = [&](Index row, View<double> block, auto rows) {
    rows.setOnes(block.rows(), factor_.size());
    using T = typename decltype(rows)::Scalar;
    rows.rightCols(features()) = block.cast<T>();
    found.segment(row, block.rows()) = factor_.inverse_forms<T>(rows);
  };
  for_row_blocks(a, [&](Index row, View<double> block) {
    may_round(block.squaredNorm(), rounding) ? solve(row, block, Matrix<float>())
                                             : solve(row, block, Matrix<double>());
  });
  return found;
}

// With M the matrix in the factor and Δ the penalty that it lacks, this solves (I + M⁻¹Δ) x = x₀ by
// Chebyshev's iteration. The eigenvalues lie between 1 and the ratios of alpha to what is held.
Matrix<double> OnlineRidge::solution() const {
  Matrix<double> x = factor_.solution();
  const double low = std::min(1.0, options_.alpha / held_.maxCoeff()),
               high = std::max(1.0, options_.alpha / held_.minCoeff());
  if (high > low) {
    Vector<double> lacking = Vector<double>::Zero(x.cols());
    lacking.segment(options_.intercept, features()) = options_.alpha - held_.array();
    const auto effect = [&](const Matrix<double>& rows) {
      Matrix<double> found = rows * lacking.asDiagonal();
      factor_.solve(found);
      return found;
    };
    const auto sizes = [](const Matrix<double>& m) { return m.array().abs().rowwise().maxCoeff(); };
    const Eigen::ArrayXd negligible = 1e-13 * sizes(x);
    const double middle = (high + low) / 2, radius = (high - low) / 2;
    Matrix<double> residual = -effect(x), move = residual / middle;
    double ratio = radius / middle;
    for (int k = 0; k < kMostTerms && (sizes(move) > negligible).any(); ++k) {
      x += move;
      residual -= move + effect(move);
      const double gain = 1 / (2 * middle - ratio * radius);
      move = gain * (radius * ratio * move + 2 * residual);
      ratio = gain * radius;
    }
  }
  return x.leftCols(factor_.size()).transpose();
}

}  // namespace elmcore
