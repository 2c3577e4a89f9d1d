#include "linalg/running_factor.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

#include "linalg/product.hpp"
#include "platform/monitor.hpp"
#include "platform/resources.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

using simd::kLeastPivot;

void require_factor_memory(Index size, Index targets) {
  const auto rows = static_cast<double>(size);
  require_memory(sizeof(double) * rows * (rows / 2 + static_cast<double>(targets)),
                 "online learning with " + std::to_string(size) + " features");
}

Index joined_length(Index size, Index targets) { return size * (size - 1) / 2 + size * targets; }

// One reflection's effect on a later column, where the factor holds u and the new rows hold c:
//   u' = keep u + gain (v·c),  c' = c − (share u + (1 − share) u') v
// with v the pivot's column of the new rows.
struct Reflection {
  double keep = 1, gain = 0, share = 1;
};

}  // namespace

RunningFactor::RunningFactor(Index size, Index targets) : targets_(targets) {
  require_factor_memory(size, targets);
  pivots_.setZero(size);
  for (Index first = 0; first < size; first += kStrip) {
    const Index rows = std::min(kStrip, round_up(size - first, kLanes));
    strips_.push_back(Matrix<double>::Zero(rows, padded_width() - first));
  }
}

Matrix<double> RunningFactor::joined() const {
  Matrix<double> upper(1, joined_length(size(), targets_));
  for (Index i = 0, place = 0; i < size(); place += row(i++).size())
    upper.row(0).segment(place, row(i).size()) = row(i);
  return upper;
}

RunningFactor RunningFactor::of_joined(const Vector<double>& pivots, const Matrix<double>& upper,
                                       Index targets) {
  if (!(pivots.size() > 0 && targets > 0 && targets <= upper.size() &&
        upper.size() == joined_length(pivots.size(), targets) && upper.allFinite() &&
        pivots.allFinite() && pivots.minCoeff() >= 0)) {
    throw std::invalid_argument("the online state is damaged");
  }
  RunningFactor factor(pivots.size(), targets);
  factor.pivots_ = pivots;
  for (Index i = 0, place = 0; i < factor.size(); place += factor.row(i++).size())
    factor.row(i) = RowVector<double>::Map(upper.data() + place, factor.row(i).size());
  return factor;
}

RunningFactor RunningFactor::copy() const {
  require_factor_memory(size(), targets_);
  return *this;
}

void RunningFactor::rotate_in(View<double> rows, const Index* starts) noexcept {
  for (Index first = 0; first < rows.rows(); first += simd::kMostRotated) {
    const Index most = std::min<Index>(simd::kMostRotated, rows.rows() - first);
    double weights[simd::kMostRotated];
    std::fill_n(weights, most, 1.0);
    for (Index top = 0, count = 0; top < size(); top += kStrip) {
      while (count < most && (!starts || starts[first + count] < top + kStrip)) ++count;
      kernels().rotate_into(
          writable(strips_[top / kStrip].topRows(std::min(kStrip, size() - top))), &pivots_[top],
          {&rows(first, top), count, padded_width() - top, rows.outerStride()}, weights);
    }
  }
}

void RunningFactor::subtract_fit(View<double> rows) const noexcept {
  for (Index top = 0; top < size(); top += kLanes) {
    kernels().substitute_forward(&at(top, top), strips_[top / kStrip].cols(),
                                 writable(rows.rightCols(rows.cols() - top)));
  }
}

// A strip's reflections are found one by one, and reach the later columns as two products.
bool RunningFactor::reflect(View<double>& rows, Index first, double sign, double least) {
  const auto& kernel = kernels<double>();
  const Index depth = rows.cols();
  Matrix<double> buffer(kStrip, width());
  for (Index top = first; top < size();) {
    const Index end = std::min(top / kStrip * kStrip + kStrip, size()), count = end - top;
    Reflection steps[kStrip];
    for (Index i = top; i < end; ++i) {
      auto v = rows.row(i);
      const double old = pivots_[i], pivot = old + sign * kernel.dot(v.data(), v.data(), depth);
      if (!(pivot >= least)) return false;
      if (pivot < kLeastPivot) {
        v.setZero();
        continue;
      }
      pivots_[i] = pivot;
      const Reflection step{old / pivot, sign / pivot,
                            std::sqrt(old) / (std::sqrt(old) + std::sqrt(pivot))};
      steps[i - top] = step;
      for (Index j = i + 1; j < end; ++j) {
        const double u = at(i, j),
                     next = step.keep * u + step.gain * kernel.dot(v.data(), &rows(j, 0), depth);
        at(i, j) = next;
        kernel.add_scaled(-(step.share * u + (1 - step.share) * next), v.data(), &rows(j, 0),
                          depth);
      }
    }
    const View<double> v = rows.middleRows(top, count);
    View<double> later = rows.bottomRows(width() - end);
    View<double> products = buffer.topLeftCorner(count, width() - top);
    multiply<double>(v, rows.bottomRows(width() - top).transpose(), products);
    View<double> amounts = products.rightCols(later.rows());
    parallel_ranges(later.rows(), kStrip * kLanes, [&](Index col, Index cols) {
      Eigen::Array<double, 1, Eigen::Dynamic> next(cols);
      for (Index k = 0; k < count; ++k) {
        kernel.vector_times(plain(amounts.block(0, col, k, cols)), &products(k, 0), next.data());
        auto u = RowVector<double>::Map(&at(top + k, end + col), cols).array();
        next =
            steps[k].keep * u + steps[k].gain * (amounts.row(k).segment(col, cols).array() - next);
        amounts.row(k).segment(col, cols) = steps[k].share * u + (1 - steps[k].share) * next;
        u = next;
      }
    });
    multiply<double>(amounts.transpose(), v, later, Update::kSubtract);
    checkpoint();
    top = end;
  }
  return true;
}

void RunningFactor::add_rows(View<double> rows, Index first) { reflect(rows, first, 1, 0); }

bool RunningFactor::remove_rows(View<double> rows, double least, Index first) {
  return reflect(rows, first, -1, least);
}

void RunningFactor::substitute_back(Matrix<double>& rows) const {
  for (Index top = round_up(size(), kLanes) - kLanes; top >= 0; top -= kLanes) {
    kernels().substitute_back(&at(top, top), strips_[top / kStrip].cols(),
                              writable(rows.middleCols(top, size() - top)));
  }
}

Matrix<double> RunningFactor::solution() const {
  Matrix<double> x = Matrix<double>::Zero(targets_, padded_width());
  for (Index i = 0; i < size(); ++i) x.col(i) = Vector<double>::Map(&at(i, size()), targets_);
  substitute_back(x);
  return x;
}

Vector<double> RunningFactor::inverse_forms(View<double> rows) const {
  for (Index top = 0; top < size(); top += kStrip) {
    const Matrix<double>& strip = strips_[top / kStrip];
    const Index height = std::min(kStrip, size() - top), rest = size() - top - height;
    for (Index r = 0; r < rows.rows(); ++r) {
      auto x = RowVector<double>::Map(&rows(r, top), height);
      for (Index i = 0; i + 1 < height; ++i)
        x.tail(height - i - 1) -= x[i] * strip.row(i).segment(i + 1, height - i - 1);
    }
    if (rest > 0) {
      multiply<double>(rows.middleCols(top, height), strip.block(0, height, height, rest),
                       rows.rightCols(rest), Update::kSubtract);
    }
  }
  const RowVector<double> inverses =
      (pivots_.array() >= kLeastPivot).select(pivots_.cwiseInverse(), 0.0);
  return Vector<double>::NullaryExpr(
      rows.rows(), [&](Index i) { return rows.row(i).cwiseAbs2().dot(inverses); });
}

RowVector<double> RunningFactor::squared_lengths() const {
  RowVector<double> squares = RowVector<double>::Zero(width());
  squares.head(size()) = pivots_;
  for (Index i = 0; i < size(); ++i)
    squares.tail(width() - i - 1) += pivots_[i] * row(i).cwiseAbs2();
  return squares;
}

void RunningFactor::solve(Matrix<double>& rows) const {
  subtract_fit(rows);
  rows.rightCols(rows.cols() - size()).setZero();
  const auto pivots = pivots_.transpose().array();
  for (auto x : rows.rowwise())
    x.head(size()) = (pivots >= kLeastPivot).select(x.head(size()).array() / pivots, 0.0);
  substitute_back(rows);
}

}  // namespace elmcore
