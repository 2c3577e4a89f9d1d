#include "linalg/product.hpp"

#include <algorithm>

#include "linalg/blocked_product.hpp"

namespace elmcore {
namespace {

template <class T>
using Strided = Eigen::Map<Vector<T>, 0, Eigen::InnerStride<>>;

// out (op)= lines * x, for `count` lines of x.size() numbers with one stride or the other 1.
// Each number is used once, so packing would not pay.
template <class T>
void multiply_vector(const T* lines, Index line_stride, Index step_stride, const Vector<T>& x,
                     Strided<T> out, Update update) {
  // Lines that lie side by side come quickly from memory only in wide groups.
  const Index width = step_stride == 1 ? 64 : std::clamp<Index>(out.size() / 128 * 64, 64, 512);
  parallel_ranges(ceil_div(out.size(), width), width * x.size(), [&](Index group, Index groups) {
    const Index first = group * width, count = std::min(groups * width, out.size() - first);
    const T* data = lines + first * line_stride;
    Vector<T> sum(count);
    if (step_stride == 1) {
      kernels<T>().times_vector({data, count, x.size(), line_stride}, x.data(), sum.data());
    } else {
      kernels<T>().vector_times({data, x.size(), count, step_stride}, x.data(), sum.data());
    }
    auto part = out.segment(first, count);
    if (update == Update::kAssign) part.setZero();
    part += T(update == Update::kSubtract ? -1 : 1) * sum;
  });
}

template <class T>
Vector<T> gather(const T* data, Index size, Index stride) {
  Vector<T> x(size);
  for (Index i = 0; i < size; ++i) x[i] = data[i * stride];
  return x;
}

template <class T>
bool has_unit_stride(const Operand<T>& m) {
  return m.row_stride == 1 || m.col_stride == 1;
}

// With one panel of columns, each number of `a` is used once, so it is read where it lies.
template <class T>
void multiply_narrow(Operand<T> a, Operand<T> b, View<T>& c, Update update) {
  const auto& kernel = kernels<T>().product;
  const Index height = kernel.rows, most_depth = 4 * kernel.slab_depth;
  Vector<T> panel(kernel.cols * std::min(most_depth, a.cols));
  for (Index step = 0; step < a.cols; step += most_depth) {
    const Index depth = std::min(most_depth, a.cols - step);
    kernel.pack_right(b.data + step * b.row_stride, b.cols, b.col_stride, depth, b.row_stride,
                      panel.data());
    parallel_ranges(ceil_div(a.rows, height), height * depth, [&](Index first, Index count) {
      kernels<T>().narrow_product({a.data + step, a.rows, depth, a.row_stride}, first * height,
                                  (first + count) * height, panel.data(), writable(c),
                                  step > 0 && update == Update::kAssign ? Update::kAdd : update);
    });
  }
}

template <class T>
void dispatch(Operand<T> a, Operand<T> b, View<T>& c, Update update, bool lower,
              const TileHook<T>& hook) {
  if (c.size() == 0) return;
  if (a.cols == 0) {
    if (update == Update::kAssign) c.setZero();
  } else if (b.cols == 1 && has_unit_stride(a)) {
    multiply_vector(a.data, a.row_stride, a.col_stride, gather(b.data, b.rows, b.row_stride),
                    Strided<T>(c.data(), c.rows(), Eigen::InnerStride<>(c.outerStride())), update);
  } else if (a.rows == 1 && has_unit_stride(b)) {
    multiply_vector(b.data, b.col_stride, b.row_stride, gather(a.data, a.cols, a.col_stride),
                    Strided<T>(c.data(), c.cols(), Eigen::InnerStride<>(1)), update);
  } else if (!lower && a.rows == 2 && has_unit_stride(b)) {
    for (Index i = 0; i < 2; ++i) {
      View<T> row = c.middleRows(i, 1);
      dispatch<T>(a.middle_rows(i, 1), b, row, update, false, nullptr);
    }
  } else if (!lower && a.col_stride == 1 && b.cols <= kernels<T>().product.cols && !hook &&
             a.rows >= 256) {
    return multiply_narrow(a, b, c, update);
  } else {
    return detail::BlockedProduct(kernels<T>().product, a, b, c, update, lower, hook).run();
  }
  if (hook) hook(c, 0, 0);
}

}  // namespace

template <class T>
void multiply(Operand<T> a, Operand<T> b, View<T> c, Update update, const TileHook<T>& hook) {
  dispatch(a, b, c, update, false, hook);
}

template <class T>
void multiply_lower(Operand<T> a, Operand<T> b, View<T> c, Update update) {
  dispatch<T>(a, b, c, update, true, nullptr);
}

template <class T>
void mirror_lower(View<T> c) {
  constexpr Index kBand = 16;
  parallel_ranges(ceil_div(c.rows(), kBand), kBand * c.rows(), [&](Index band, Index bands) {
    const Index first = band * kBand, end = std::min(first + bands * kBand, c.rows());
    for (Index j = first; j < c.rows(); ++j) {
      for (Index i = first; i < std::min(end, j); ++i) c(i, j) = c(j, i);
    }
  });
}

#define ELMCORE_INSTANTIATE(T)                                                         \
  template void multiply(Operand<T>, Operand<T>, View<T>, Update, const TileHook<T>&); \
  template void multiply_lower(Operand<T>, Operand<T>, View<T>, Update);               \
  template void mirror_lower<T>(View<T>);
ELMCORE_INSTANTIATE(float)
ELMCORE_INSTANTIATE(double)
#undef ELMCORE_INSTANTIATE

}  // namespace elmcore
