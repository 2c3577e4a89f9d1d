// Passes over rows of numbers.
#pragma once

#include <cstring>
#include <limits>

#include "simd/packets.hpp"

namespace elmcore::simd::ELMCORE_ISA {

template <class T>
T dot(const T* x, const T* y, Index size) {
  return (span(x, size) * span(y, size)).sum();
}

template <class T>
void add_scaled(T factor, const T* __restrict x, T* __restrict y, Index size) {
  for (Index j = 0; j < size; ++j) y[j] += factor * x[j];
}

// Without their signs, floating-point numbers are ordered as their bits are, and NaN comes last.
template <class T>
T largest_magnitude(const T* x, Index size) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  Bits most = 0;
  for (Index j = 0; j < size; ++j) {
    Bits bits;
    std::memcpy(&bits, x + j, sizeof bits);
    most = std::max<Bits>(most, bits & std::numeric_limits<Bits>::max());
  }
  T largest;
  std::memcpy(&largest, &most, sizeof largest);
  return largest + largest * 0;
}

template <class T>
void centre(T* __restrict x, const T* __restrict middle, T factor, Index size) {
  for (Index j = 0; j < size; ++j) x[j] = (x[j] - middle[j]) * factor;
}

template <class From, class T>
void convert_from(const std::byte* from, Index row_bytes, Block<T> out) {
  if (out.stride == out.cols && row_bytes == out.cols * Index{sizeof(From)})
    out = {out.data, 1, out.rows * out.cols, 0};  // so that short rows fill the lanes
  for (Index i = 0; i < out.rows; ++i, from += row_bytes) {
    T* __restrict to = row_of(out, i);
    for (Index j = 0; j < out.cols; ++j) {
      From value;
      std::memcpy(&value, from + j * Index{sizeof value}, sizeof value);
      to[j] = static_cast<T>(value);
    }
  }
}

template <class T>
void convert(Element element, const std::byte* from, Index row_bytes, Block<T> out) {
  with_type_of(element, [&](auto zero) { convert_from<decltype(zero)>(from, row_bytes, out); });
}

template <class T>
void affine(Block<const double> x, const double* offset, const double* scale, const double* shift,
            T* out, Index out_stride) {
  for (Index i = 0; i < x.rows; ++i, out += out_stride) {
    const double* row = row_of(x, i);
    for (Index j = 0; j < x.cols; ++j)
      out[j] = static_cast<T>((row[j] - offset[j]) * scale[j] + (shift ? shift[j] : 0));
  }
}

template <class T>
void moments(Block<const T> x, const double* weights, double total, double* __restrict mean,
             double* __restrict squares) {
  const auto each_number = [&](const auto& add) {
    for (Index i = 0; i < x.rows; ++i) {
      const double weight = weights ? weights[i] : 1;
      const T* __restrict row = row_of(x, i);
      for (Index j = 0, end = weight > 0 ? x.cols : 0; j < end; ++j) add(j, weight, row[j]);
    }
  };
  for (Index j = 0; j < x.cols; ++j) mean[j] = squares[j] = 0;
  each_number([=](Index j, double weight, double value) { mean[j] += weight * value; });
  for (Index j = 0; j < x.cols; ++j) mean[j] /= total;
  each_number([=](Index j, double weight, double value) {
    squares[j] += weight * ((value - mean[j]) * (value - mean[j]));
  });
}

template <class T>
void widen(Block<const T> x, const double* weights, T* __restrict low, T* __restrict high) {
  for (Index i = 0; i < x.rows; ++i) {
    const T* __restrict row = row_of(x, i);
    for (Index j = 0, end = !weights || weights[i] > 0 ? x.cols : 0; j < end; ++j) {
      low[j] = std::min(low[j], row[j]);
      high[j] = std::max(high[j], row[j]);
    }
  }
}

template <class T>
void draw_bells(Random random, double scale, T* out, Index size) {
  for (Index j = 0; j < size; ++j) out[j] = static_cast<T>(random.bell() * scale);
}

inline void standardize(double* x, Index size, double floor) {
  auto values = span(x, size);
  values -= values.mean();
  values *= 1 / std::sqrt(values.square().mean() + floor);
}

inline std::uint64_t fingerprint(const double* x, Index size) {
  std::uint64_t sum = 0;
  for (Index j = 0; j < size; ++j) sum += fingerprint_of(j, x[j]);
  return sum;
}

inline void exponential(double* x, Index size) { span(x, size) = span(x, size).max(-100).exp(); }

inline void logarithm(double* x, Index size) { span(x, size) = span(x, size).log(); }

inline double logistic(double* x, const double* truth, const double* weights, Index size) {
  constexpr Index kRun = 256;
  double entropy = 0, small[kRun], softplus[kRun];
  for (Index first = 0; first < size; first += kRun) {
    const Index count = std::min(kRun, size - first);
    auto z = span(x + first, count), lesser = span(small, count), soft = span(softplus, count);
    lesser = -z.abs();
    exponential(small, count);
    soft = 1 + lesser;
    logarithm(softplus, count);
    entropy +=
        ((soft + z.max(0) - span(truth + first, count) * z) * span(weights + first, count)).sum();
    z = (z < 0).select(lesser, 1) / (1 + lesser);
  }
  return entropy;
}

// A few rows at a time, which spares most loads and stores of the sums.
inline void add_column_sums(Block<const double> x, const double* weights, const double* y,
                            double* __restrict sums, double* __restrict squares,
                            double* __restrict products) {
  constexpr int kRows = 4;
  for (Index top = 0; top < x.rows; top += kRows) {
    const double* rows[kRows];
    double shares[kRows], factors[kRows];
    for (int k = 0; k < kRows; ++k) {  // a short last group repeats a row, without weight
      const bool inside = top + k < x.rows;
      rows[k] = row_of(x, inside ? top + k : top);
      shares[k] = !inside ? 0 : weights ? weights[top + k] : 1;
      factors[k] = inside && y ? y[top + k] : 0;
    }
    for (Index j = 0; j < x.cols; ++j) {
      double sum = sums[j], square = squares[j], product = products[j];
      ELMCORE_UNROLL
      for (int k = 0; k < kRows; ++k) {
        const double value = rows[k][j];
        sum += shares[k] * value;
        square += shares[k] * (value * value);
        product += factors[k] * value;
      }
      sums[j] = sum;
      squares[j] = square;
      products[j] = product;
    }
  }
}

inline void rotate(double* __restrict x, double* __restrict y, Index size, double cosine,
                   double sine) {
  for (Index j = 0; j < size; ++j) {
    const double first = cosine * x[j] + sine * y[j];
    y[j] = cosine * y[j] - sine * x[j];
    x[j] = first;
  }
}

template <class T>
auto matrix_of(Block<const T> a) {
  using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Rows::Map(a.data, a.rows, a.cols, Eigen::OuterStride<>(a.stride));
}

template <class T>
void times_vector(Block<const T> a, const T* x, T* out) {
  span(out, a.rows).matrix().noalias() = matrix_of(a) * span(x, a.cols).matrix();
}

template <class T>
void vector_times(Block<const T> a, const T* x, T* out) {
  span(out, a.cols).matrix().noalias() = matrix_of(a).transpose() * span(x, a.rows).matrix();
}

// Width numbers of the result, summed in registers. Returns how many are done.
template <int Width, class T>
Index combine_strips(const SparseEntry<T>* first, const SparseEntry<T>* end, Block<const T> b,
                     T* out, Index done) {
  using Strip = Eigen::Array<T, Width, 1>;
  for (; done + Width <= b.cols; done += Width) {
    Strip sum = Strip::Zero();
    for (auto entry = first; entry != end; ++entry)
      sum += entry->value * Strip::Map(row_of(b, entry->col) + done);
    Strip::Map(out + done) = sum;
  }
  return done;
}

// Eight sums hide the latency of the additions.
template <class T>
void combine_rows(const SparseEntry<T>* first, const SparseEntry<T>* end, Block<const T> b,
                  T* out) {
  Index done = combine_strips<8 * kLanes<T>>(first, end, b, out, 0);
  done = combine_strips<2 * kLanes<T>>(first, end, b, out, done);
  combine_strips<1>(first, end, b, out, combine_strips<4>(first, end, b, out, done));
}

}  // namespace elmcore::simd::ELMCORE_ISA
