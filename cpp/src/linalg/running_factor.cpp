#include "linalg/running_factor.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

#include "linalg/cholesky.hpp"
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

// A large factor has some columns to spare, so that more targets need not move it.
Index spare_columns(Index size) { return size / 1024 * simd::kFactorLanes; }

// From this many right sides on, a substitution is faster as products.
constexpr Index kManySides = 16;

// The rows of the factor that act on the later ones together. Higher panels read those less often,
// and spend more on themselves.
Index panel_height(Index size, Index depth) {
  const Index strips = std::min(size / 16, depth / 4) / RunningFactor::kStrip;
  return std::clamp<Index>(strips, 1, 8) * RunningFactor::kStrip;
}

}  // namespace

RunningFactor::RunningFactor(Index size, Index targets) : targets_(targets) {
  require_factor_memory(size, targets);
  pivots_.setZero(size);
  for (Index first = 0; first < size; first += kStrip) {
    const Index rows = std::min(kStrip, round_up(size - first, kLanes));
    strips_.push_back(Matrix<double>::Zero(rows, padded_width() + spare_columns(size) - first));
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
      kernels().rotate_into(writable(strips_[top / kStrip].topLeftCorner(
                                std::min(kStrip, size() - top), padded_width() - top)),
                            &pivots_[top],
                            {&rows(first, top), count, padded_width() - top, rows.outerStride()},
                            weights);
    }
  }
}

void RunningFactor::subtract_fit(View<double> rows) const noexcept {
  for (Index top = 0; top < size(); top += kLanes) {
    kernels().substitute_forward(&at(top, top), strips_[top / kStrip].cols(),
                                 writable(rows.rightCols(rows.cols() - top)));
  }
}

// A strip's reflections are found one by one. A panel's reach the later columns as two products.
template <class T>
class RunningFactor::Reflector {
 public:
  Reflector(RunningFactor& factor, View<T> rows, double sign, double least)
      : factor_(factor), rows_(rows), sign_(sign), least_(least), steps_(factor.size()) {}

  bool run(Index first, Index last) {
    const Index height = panel_height(factor_.size(), rows_.cols());
    buffer_.resize(height, factor_.width());
    for (Index top = first; top < last;) {
      const Index end = std::min(top / height * height + height, last);
      if (!find(top, end)) return false;
      apply(top, end, factor_.width());
      checkpoint();
      top = end;
    }
    return true;
  }

 private:
  // One reflection's effect on a later column, where the factor holds u and the new rows hold c:
  //   u' = keep u + gain (v·c),  c' = c − (share u + (1 − share) u') v
  // with v the pivot's column of the new rows.
  struct Step {
    double keep = 1, gain = 0, share = 1;
  };

  // It changes the columns from `top` to `end` alone.
  bool find(Index top, Index end) {
    const Index middle = (top / kStrip + ceil_div(end, kStrip)) / 2 * kStrip;
    if (middle > top) {
      if (!find(top, middle)) return false;
      apply(top, middle, end);
      return find(middle, end);
    }
    const auto& kernel = kernels<T>();
    const Index depth = rows_.cols();
    for (Index i = top; i < end; ++i) {
      auto v = rows_.row(i);
      const double old = factor_.pivots_[i],
                   pivot = old + sign_ * kernel.dot(v.data(), v.data(), depth);
      if (!(pivot >= least_)) return false;
      if (pivot < kLeastPivot) {
        v.setZero();
        continue;
      }
      factor_.pivots_[i] = pivot;
      const Step step = steps_[i] = {old / pivot, sign_ / pivot,
                                     std::sqrt(old) / (std::sqrt(old) + std::sqrt(pivot))};
      for (Index j = i + 1; j < end; ++j) {
        const double u = factor_.at(i, j),
                     next = step.keep * u + step.gain * kernel.dot(v.data(), &rows_(j, 0), depth);
        factor_.at(i, j) = next;
        kernel.add_scaled(static_cast<T>(-(step.share * u + (1 - step.share) * next)), v.data(),
                          &rows_(j, 0), depth);
      }
    }
    return true;
  }

  // The reflections from `top` to `end` act on the columns from there to `last`.
  void apply(Index top, Index end, Index last) {
    const View<T> v = rows_.middleRows(top, end - top);
    View<T> products = buffer_.topLeftCorner(end - top, last - top);
    multiply<T>(v, rows_.middleRows(top, last - top).transpose(), products);
    View<T> amounts = products.rightCols(last - end);
    for (Index done = 0; done < v.rows(); done += kStrip) {
      const Index count = std::min(kStrip, v.rows() - done);
      View<T> own = amounts.middleRows(done, count);
      if (done > 0) {
        multiply<T>(products.block(done, 0, count, done), amounts.topRows(done), own,
                    Update::kSubtract);
      }
      parallel_ranges(ceil_div(own.cols(), kBand), kBand * kStrip * kLanes,
                      [&](Index first, Index bands) {
                        for (Index band = first; band < first + bands; ++band) {
                          const Index col = band * kBand;
                          settle(top + done, end + col, products.block(done, done, count, count),
                                 own.middleCols(col, std::min(kBand, own.cols() - col)));
                        }
                      });
    }
    multiply<T>(amounts.transpose(), v, rows_.middleRows(end, last - end), Update::kSubtract);
  }

  // Renews a block of the factor, and turns its products v·c into the amounts of v that c loses.
  void settle(Index top, Index col, ConstView<T> overlaps, View<T> amounts) {
    T earlier[kBand];
    for (Index k = 0; k < amounts.rows(); ++k) {
      kernels<T>().vector_times(plain(amounts.topRows(k)), overlaps.row(k).data(), earlier);
      const Step step = steps_[top + k];
      double* u = &factor_.at(top + k, col);
      T* amount = &amounts(k, 0);
      for (Index j = 0; j < amounts.cols(); ++j) {
        const double next = step.keep * u[j] + step.gain * (amount[j] - earlier[j]);
        amount[j] = static_cast<T>(step.share * u[j] + (1 - step.share) * next);
        u[j] = next;
      }
    }
  }

  static constexpr Index kBand = 256;

  RunningFactor& factor_;
  View<T> rows_;
  const double sign_, least_;
  std::vector<Step> steps_;
  Matrix<T> buffer_;
};

void RunningFactor::add_rows(View<double> rows, Index first) {
  Reflector<double>(*this, rows, 1, 0).run(first, size());
}

void RunningFactor::add_rounded_rows(View<double> rows) {
  Reflector<double>(*this, rows, 1, 0).run(0, 1);
  Matrix<float> rounded = rows.cast<float>();
  Reflector<float>(*this, rounded, 1, 0).run(1, size());
}

bool RunningFactor::remove_rows(View<double> rows, double least, Index first) {
  return Reflector<double>(*this, rows, -1, least).run(first, size());
}

void RunningFactor::map_targets(const Matrix<double>& map) {
  require_factor_memory(size(), map.cols());
  const Index old = std::exchange(targets_, map.cols());
  for (Index top = 0; top < size(); top += kStrip) {
    Matrix<double>& strip = strips_[top / kStrip];
    const Matrix<double> mapped = product<double>(strip.middleCols(size() - top, old), map);
    if (strip.cols() < padded_width() - top)
      strip.conservativeResize(Eigen::NoChange, padded_width() + spare_columns(size()) - top);
    strip.middleCols(size() - top, targets_) = mapped;
    strip.rightCols(strip.cols() - (width() - top)).setZero();
  }
}

template <class T>
void RunningFactor::substitute_forward(View<T> rows) const {
  const Index height = panel_height(size(), rows.rows());
  Matrix<T> panel(height, size()), corner;
  for (Index top = 0; top < size(); top += height) {
    const Index count = std::min(height, size() - top), rest = size() - top - count;
    corner.setZero(count, count);
    parallel_ranges(count, size() - top, [&](Index first, Index some) {
      for (Index i = first; i < first + some; ++i) {
        const auto own = row(top + i).template cast<T>();
        corner.col(i).tail(count - i - 1) = own.head(count - i - 1).transpose();
        panel.row(i).head(rest) = own.segment(count - i - 1, rest);
      }
    });
    corner.diagonal().setOnes();
    solve_lower<T>(corner, rows.middleCols(top, count));
    multiply<T>(rows.middleCols(top, count), panel.topLeftCorner(count, rest), rows.rightCols(rest),
                Update::kSubtract);
    checkpoint();
  }
}

void RunningFactor::substitute_back(Matrix<double>& rows) const {
  const bool many = rows.rows() >= kManySides;
  for (Index top = round_up(size(), kLanes) - kLanes; top >= 0; top -= kLanes) {
    const Matrix<double>& strip = strips_[top / kStrip];
    const Index end = many ? std::min(top / kStrip * kStrip + kStrip, size()) : size();
    if (end < size() && top + kLanes == end) {
      multiply<double>(rows.middleCols(end, size() - end),
                       strip.middleCols(kStrip, size() - end).transpose(),
                       rows.middleCols(end - kStrip, kStrip), Update::kSubtract);
    }
    kernels().substitute_back(&at(top, top), strip.cols(),
                              writable(rows.middleCols(top, end - top)));
  }
}

Matrix<double> RunningFactor::solution() const {
  Matrix<double> x = Matrix<double>::Zero(targets_, padded_width());
  for (Index i = 0; i < size(); ++i) x.col(i) = Vector<double>::Map(&at(i, size()), targets_);
  substitute_back(x);
  return x;
}

template <class T>
Vector<double> RunningFactor::inverse_forms(View<T> rows) const {
  substitute_forward<T>(rows);
  const RowVector<double> inverses =
      (pivots_.array() >= kLeastPivot).select(pivots_.cwiseInverse(), 0.0);
  return Vector<double>::NullaryExpr(rows.rows(), [&](Index i) {
    return rows.row(i).template cast<double>().cwiseAbs2().dot(inverses);
  });
}
template Vector<double> RunningFactor::inverse_forms(View<float>) const;
template Vector<double> RunningFactor::inverse_forms(View<double>) const;

RowVector<double> RunningFactor::squared_lengths() const {
  RowVector<double> squares = RowVector<double>::Zero(width());
  squares.head(size()) = pivots_;
  for (Index i = 0; i < size(); ++i)
    squares.tail(width() - i - 1) += pivots_[i] * row(i).cwiseAbs2();
  return squares;
}

void RunningFactor::solve(Matrix<double>& rows) const {
  rows.rows() >= kManySides ? substitute_forward<double>(rows.leftCols(size()))
                            : subtract_fit(rows);
  rows.rightCols(rows.cols() - size()).setZero();
  const auto pivots = pivots_.transpose().array();
  for (auto x : rows.rowwise())
    x.head(size()) = (pivots >= kLeastPivot).select(x.head(size()).array() / pivots, 0.0);
  substitute_back(rows);
}

}  // namespace elmcore
