// Matrix types. Everything is row-major, and rows are samples.
#pragma once

#include <Eigen/Core>
#include <type_traits>

#include "platform/cpu.hpp"

#if EIGEN_MAJOR_VERSION >= 5
// With 128-bit packets, Eigen 5 widens floats through memory, ten times as slowly as a plain loop.
template <>
struct Eigen::internal::functor_traits<Eigen::internal::core_cast_op<float, double>> {
  enum { Cost = 1, PacketAccess = false };
};
#endif

namespace elmcore {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
template <class T>
using RowVector = Eigen::Matrix<T, 1, Eigen::Dynamic>;

// A window on a matrix: contiguous rows, any distance apart.
template <class T>
using View = Eigen::Ref<Matrix<T>, 0, Eigen::OuterStride<>>;
template <class T>
using ConstView = Eigen::Ref<const Matrix<T>, 0, Eigen::OuterStride<>>;

// Whether a float matrix may be rounded to about 12 bits where the processor has a use for that;
// see add_fixed_point_gram and multiply_fixed_point.
enum class Rounding { kNone, kAllowed };

// A factor of a product: any Eigen matrix, block or transpose. It does not own its numbers.
template <class T>
struct Operand {
  template <class Derived>
  Operand(const Eigen::MatrixBase<Derived>& matrix)
      : data(matrix.derived().data()),
        rows(matrix.rows()),
        cols(matrix.cols()),
        row_stride(matrix.derived().rowStride()),
        col_stride(matrix.derived().colStride()) {}
  Operand(const T* numbers, Index height, Index width, Index down, Index across)
      : data(numbers), rows(height), cols(width), row_stride(down), col_stride(across) {}

  Operand transposed() const { return {data, cols, rows, col_stride, row_stride}; }
  Operand middle_rows(Index first, Index count) const {
    return {data + first * row_stride, count, cols, row_stride, col_stride};
  }

  const T* data;
  Index rows, cols, row_stride, col_stride;
};

// Contiguous rows as the kernels take them: to read, and to write.
template <class Derived, class T = typename Derived::Scalar>
simd::Block<const T> plain(const Eigen::MatrixBase<Derived>& rows) {
  return {rows.derived().data(), rows.rows(), rows.cols(), rows.derived().rowStride()};
}
template <class Rows, class T = typename std::decay_t<Rows>::Scalar>
simd::Block<T> writable(Rows&& rows) {
  return {rows.data(), rows.rows(), rows.cols(), rows.rowStride()};
}

template <class From, class To>
void cast_row(const From* from, Index size, To* to) {
  kernels<To>().convert(sizeof(From) == 4 ? Element::kFloat32 : Element::kFloat64,
                        reinterpret_cast<const std::byte*>(from), 0, {to, 1, size, size});
}

template <class T>
bool all_finite(const T* values, Index size) {
  return kernels<T>().largest_magnitude(values, size) >= 0;
}

}  // namespace elmcore
