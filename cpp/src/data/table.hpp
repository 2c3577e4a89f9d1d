// Numbers as the caller holds them: any common type, strides and alignment. They are converted
// a block at a time, and never written to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "data/source.hpp"

namespace elmcore {

class Pager;

// Compressed rows: row i has the entries from starts[i] to starts[i + 1], and its columns ascend.
struct Nonzeros {
  const std::int64_t *starts = nullptr, *cols = nullptr;
  const double* values = nullptr;
};

struct Table {
  const std::byte* data;
  Element element;
  Index rows, cols;
  Index row_bytes, col_bytes;  // strides; they may be zero or negative
  // If set, the rows are not in memory, and of the members above only the shape counts.
  std::shared_ptr<const Pager> pager = nullptr;
  // If set, all other numbers are zero, and again only the shape counts.
  Nonzeros nonzeros = {};

  bool sparse() const { return nonzeros.starts != nullptr; }

  // Does not own `matrix`.
  template <class Derived>
  static Table of(const Eigen::MatrixBase<Derived>& matrix) {
    using T = typename Derived::Scalar;
    static_assert(std::is_floating_point_v<T>);
    constexpr Index size = sizeof(T);
    return {reinterpret_cast<const std::byte*>(matrix.derived().data()),
            size == 4 ? Element::kFloat32 : Element::kFloat64,
            matrix.rows(),
            matrix.cols(),
            matrix.derived().rowStride() * size,
            matrix.derived().colStride() * size};
  }

  // Of a dense table in memory.
  Table transposed() const { return {data, element, cols, rows, col_bytes, row_bytes}; }

  // Converts the block of out's size whose corner is (row, col), on the calling thread.
  template <class T>
  void read(Index row, Index col, View<T> out) const;
};

// Throws std::invalid_argument, with `name` and the place, if the table holds NaN or infinity.
double largest_finite_magnitude(const Table& table, const std::string& name);

// A Table times `factor` as a Source. If there are `weights`, each row is also multiplied by the
// square root of its own. It owns neither the table nor the weights.
template <class T>
class TableSource final : public Source<T> {
 public:
  explicit TableSource(const Table& table, double factor = 1, const double* weights = nullptr)
      : table_(table), factor_(factor), weights_(weights) {}
  Index rows() const override { return table_.rows; }
  Index cols() const override { return table_.cols; }
  void read(Index row, Index col, View<T> out) const override;
  std::optional<Operand<T>> held() const override;

 private:
  Table table_;
  double factor_;
  const double* weights_;
};

}  // namespace elmcore
