// Small triangular factors and solves.
#pragma once

#include "simd/products.hpp"
#include "simd/vectors.hpp"

namespace elmcore::simd::ELMCORE_ISA {

// One right-hand side lies in each vector lane.
template <class T>
void substitute(Block<const T> lower, Block<T> rows, bool transposed) {
  constexpr Index kGroup = 256 / sizeof(T) / (sizeof(Packet<T>) >= 32 ? 1 : 2);
  using Lanes = Eigen::Array<T, kGroup, 1>;
  const Index n = lower.rows;
  Eigen::Array<T, kGroup, kLeaf> x;
  for (Index row = 0; row < rows.rows; row += kGroup) {
    const Index count = std::min(kGroup, rows.rows - row);
    if (count < kGroup) x.setZero();
    transpose(row_of(rows, row), count, n, rows.stride, x.data(), kGroup);
    for (Index step = 0; step < n; ++step) {
      const Index j = transposed ? n - 1 - step : step;
      Lanes sum = x.col(j);
      for (Index k = transposed ? j + 1 : 0; k < (transposed ? n : j); ++k) {
        const T factor = transposed ? row_of(lower, k)[j] : row_of(lower, j)[k];
        ELMCORE_UNROLL
        for (int i = 0; i < kGroup; i += 16)
          sum.template segment<16>(i) -= factor * x.col(k).template segment<16>(i);
      }
      x.col(j) = sum * (1 / row_of(lower, j)[j]);
    }
    transpose(x.data(), n, count, kGroup, row_of(rows, row), rows.stride);
  }
}

template <class T>
void substitute_few(Block<const T> lower, Block<T> rows, bool transposed) {
  for (Index step = 0; step < lower.rows; ++step) {
    const Index j = transposed ? lower.rows - 1 - step : step;
    const T* known = row_of(lower, j);
    const T reciprocal = 1 / known[j];
    for (Index r = 0; r < rows.rows; ++r) {
      T* x = row_of(rows, r);
      if (transposed) {
        add_scaled(-(x[j] *= reciprocal), known, x, j);
      } else {
        x[j] = (x[j] - dot(known, x, j)) * reciprocal;
      }
    }
  }
}

// Column after column, each in a few vector registers. Those from `First` on skip the rows above.
template <int First, class T>
bool factor_columns(Eigen::Array<T, kLeaf, kLeaf>& columns, Index size) {
  constexpr int kBand = 16, kRest = kLeaf - First;
  for (Index j = First; j < std::min<Index>(First + kBand, size); ++j) {
    Eigen::Array<T, kRest, 1> sum = columns.col(j).template tail<kRest>();
    for (Index k = 0; k < j; ++k) {
      const T* __restrict column = &columns(First, k), factor = columns(j, k);
      ELMCORE_UNROLL
      for (int i = 0; i < kRest; i += 8)
        sum.template segment<8>(i) -= factor * Eigen::Array<T, 8, 1>::Map(column + i);
    }
    columns.col(j).template tail<kRest>() = sum;
    const T pivot = columns(j, j);
    if (!(pivot > 0) || !std::isfinite(pivot)) return false;
    columns.col(j).template tail<kRest>() = sum * (1 / std::sqrt(pivot));
    columns.col(j).segment(First, j - First).setZero();
  }
  if constexpr (kRest > kBand) return factor_columns<First + kBand>(columns, size);
  return true;
}

template <class T>
bool factor_leaf(Block<T> a) {
  Eigen::Array<T, kLeaf, kLeaf> columns = Eigen::Array<T, kLeaf, kLeaf>::Zero();
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j <= i; ++j) columns(i, j) = row_of(a, i)[j];
  }
  if (!factor_columns<0>(columns, a.rows)) return false;
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j <= i; ++j) row_of(a, i)[j] = columns(i, j);
  }
  return true;
}

inline void bidiagonal_forms(Block<const double> x, const double* below, const double* pivots,
                             double* __restrict forms) {
  constexpr Index kRun = 512;
  for (Index first = 0; first < x.cols; first += kRun) {
    const Index count = std::min(kRun, x.cols - first);
    double solved[kRun] = {};
    for (Index i = 0; i < x.rows; ++i) {
      const double *row = row_of(x, i) + first, factor = i > 0 ? below[i - 1] : 0,
                   inverse = 1 / pivots[i];
      for (Index j = 0; j < count; ++j) {
        solved[j] = row[j] - factor * solved[j];
        forms[first + j] += solved[j] * solved[j] * inverse;
      }
    }
  }
}

// Gentleman's rotations, for Count rows in one pass. The mask spares what lies left of the
// diagonal.
template <int Count>
ELMCORE_FLATTEN void rotate_rows(Block<double> strip, double* pivots, Block<double> rows,
                                 double* weights) {
  using Lanes = Eigen::Array<double, kFactorLanes, 1>;
  static constexpr double kMasks[2 * kFactorLanes] = {0, 0, 0, 0, 0, 0, 0, 0,
                                                      1, 1, 1, 1, 1, 1, 1, 1};
  double *values[Count], left[Count];
  for (int r = 0; r < Count; ++r) {
    values[r] = row_of(rows, r);
    left[r] = weights[r];
  }
  for (Index i = 0; i < strip.rows; ++i) {
    double lead[Count], keep[Count], gain[Count], pivot = pivots[i];
    bool turns = false;
    ELMCORE_UNROLL
    for (int r = 0; r < Count; ++r) {
      const double weighted = left[r] * values[r][i], next = pivot + weighted * values[r][i];
      lead[r] = gain[r] = 0;
      keep[r] = 1;
      if (weighted == 0 || next < kLeastPivot) continue;
      const double inverse = 1 / next;
      lead[r] = values[r][i];
      keep[r] = pivot * inverse;
      gain[r] = weighted * inverse;
      left[r] *= keep[r];
      pivot = next;
      turns = true;
    }
    if (!turns) continue;
    pivots[i] = pivot;
    double* entries = row_of(strip, i);
    const auto turn = [&](Index j, const auto& masked) {
      Lanes u = Lanes::Map(entries + j);
      ELMCORE_UNROLL
      for (int r = 0; r < Count; ++r) {
        const Lanes x = masked(Lanes::Map(values[r] + j));
        Lanes::Map(values[r] + j) = x - lead[r] * u;
        u = keep[r] * u + gain[r] * x;
      }
      Lanes::Map(entries + j) = u;
    };
    const Index first = i / kFactorLanes * kFactorLanes;
    const Lanes mask = Lanes::Map(kMasks + kFactorLanes - 1 - i % kFactorLanes);
    turn(first, [&](const Lanes& x) -> Lanes { return x * mask; });
    for (Index j = first + kFactorLanes; j < strip.cols; j += kFactorLanes)
      turn(j, [](const Lanes& x) { return x; });
  }
  for (int r = 0; r < Count; ++r) weights[r] = left[r];
}

template <int Count = kMostRotated>
void rotate_into(Block<double> strip, double* pivots, Block<double> rows, double* weights) {
  if (rows.rows == Count) return rotate_rows<Count>(strip, pivots, rows, weights);
  if constexpr (Count > 1) rotate_into<Count - 1>(strip, pivots, rows, weights);
}

inline void substitute_forward(const double* u, Index stride, Block<double> rows) {
  using Lanes = Eigen::Array<double, kFactorLanes, 1>;
  for (Index target = 0; target < rows.rows; ++target) {
    double *x = row_of(rows, target), y[kFactorLanes];
    for (Index i = 0; i < kFactorLanes; ++i) {
      y[i] = x[i];
      for (Index k = 0; k < i; ++k) y[i] -= u[k * stride + i] * y[k];
      x[i] = y[i];
    }
    for (Index j = kFactorLanes; j < rows.cols; j += kFactorLanes) {
      Lanes sum = Lanes::Map(x + j);
      for (Index i = 0; i < kFactorLanes; ++i) sum -= y[i] * Lanes::Map(u + i * stride + j);
      Lanes::Map(x + j) = sum;
    }
  }
}

inline void substitute_back(const double* u, Index stride, Block<double> rows) {
  using Lanes = Eigen::Array<double, kFactorLanes, 1>;
  for (Index target = 0; target < rows.rows; ++target) {
    double *x = row_of(rows, target), y[kFactorLanes];
    Lanes sums[kFactorLanes];
    for (Lanes& sum : sums) sum.setZero();
    for (Index j = kFactorLanes; j < rows.cols; j += kFactorLanes) {
      const Lanes known = Lanes::Map(x + j);
      for (Index i = 0; i < kFactorLanes; ++i) sums[i] += Lanes::Map(u + i * stride + j) * known;
    }
    for (Index i = kFactorLanes - 1; i >= 0; --i) {
      y[i] = x[i] - sums[i].sum();
      for (Index k = kFactorLanes - 1; k > i; --k) y[i] -= u[i * stride + k] * y[k];
      x[i] = y[i];
    }
  }
}

}  // namespace elmcore::simd::ELMCORE_ISA
