// Matrices that are read a block at a time, so that they need never be held whole.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "data/allocate.hpp"

namespace elmcore {

template <class T>
class Source {
 public:
  virtual ~Source() = default;
  virtual Index rows() const = 0;
  virtual Index cols() const = 0;
  // Fills `out` with the block of its size whose corner is (row, col).
  virtual void read(Index row, Index col, View<T> out) const = 0;
  // The matrix itself, if it lies in memory as a product can read it. One stride is 1.
  virtual std::optional<Operand<T>> held() const { return std::nullopt; }

  // Whole rows, from anywhere.
  virtual Matrix<T> pick(const std::vector<Index>& rows) const {
    Matrix<T> picked = allocate<T>(static_cast<Index>(rows.size()), cols(), "a sample of rows");
    std::multimap<Index, Index> places;  // in order, so that no page is fetched twice
    for (Index i = 0; i < picked.rows(); ++i) places.emplace(rows[i], i);
    for (const auto& [row, place] : places) read(row, 0, picked.middleRows(place, 1));
    return picked;
  }
};

class Widened final : public Source<double> {
 public:
  explicit Widened(const Source<float>& narrow) : narrow_(narrow) {}
  Index rows() const override { return narrow_.rows(); }
  Index cols() const override { return narrow_.cols(); }
  void read(Index row, Index col, View<double> out) const override {
    buffer_.resize(out.rows(), out.cols());
    narrow_.read(row, col, buffer_);
    for (Index i = 0; i < out.rows(); ++i)
      cast_row(buffer_.row(i).data(), out.cols(), out.row(i).data());
  }

 private:
  const Source<float>& narrow_;
  mutable Matrix<float> buffer_;
};

inline const Source<double>& in_double(const Source<double>& source) { return source; }
inline Widened in_double(const Source<float>& source) { return Widened(source); }

// The columns of a source from `first` on, in the precision Sum.
template <class Sum, class T>
class Tail final : public Source<Sum> {
 public:
  explicit Tail(const Source<T>& source, Index first = 0) : source_(source), first_(first) {}
  Index rows() const override { return source_.rows(); }
  Index cols() const override { return source_.cols() - first_; }
  void read(Index row, Index col, View<Sum> out) const override {
    if constexpr (std::is_same_v<Sum, T>) {
      source_.read(row, first_ + col, out);
    } else {
      Widened(source_).read(row, first_ + col, out);
    }
  }

 private:
  const Source<T>& source_;
  Index first_;
};

// Lines in a block of a matrix whose lines hold `length` numbers: enough for products to run
// at full speed, and more while the block stays small. Only huge lines make it fewer.
inline Index block_lines(Index length) {
  const Index fitting = (Index{1} << 21) / std::max<Index>(length, 1);
  return fitting < 64 ? 48 : std::clamp<Index>(fitting / 768, 1, 8) * 768;
}

// Calls visit(first_row, block) for each block of whole rows. `visit` may overwrite the block.
template <class T, class Visit>
void for_row_blocks(const Source<T>& source, const Visit& visit, Index least_rows = 0) {
  const Index step = std::min(std::max(block_lines(source.cols()), least_rows), source.rows());
  Matrix<T> buffer = allocate<T>(step, source.cols(), "a block of rows");
  for (Index row = 0; row < source.rows(); row += step) {
    View<T> block = buffer.topRows(std::min(step, source.rows() - row));
    source.read(row, 0, block);
    visit(row, block);
  }
}

// Calls visit(first_col, block) for each block of whole columns.
template <class T, class Visit>
void for_col_blocks(const Source<T>& source, const Visit& visit) {
  const Index step = std::min(block_lines(source.rows()), source.cols());
  Matrix<T> buffer = allocate<T>(source.rows(), step, "a block of columns");
  for (Index col = 0; col < source.cols(); col += step) {
    View<T> block = buffer.leftCols(std::min(step, source.cols() - col));
    source.read(0, col, block);
    visit(col, block);
  }
}

// The same two for a `visit` that only reads, which spares a held matrix the copies.
template <class T, class Visit>
void for_row_operands(const Source<T>& source, const Visit& visit) {
  const auto held = source.held();
  if (!held) return for_row_blocks(source, visit);
  const Index step = held->col_stride == 1 ? block_lines(held->cols) : Index{1} << 14;
  for (Index row = 0; row < held->rows; row += step)
    visit(row, held->middle_rows(row, std::min(step, held->rows - row)));
}

template <class T, class Visit>
void for_col_operands(const Source<T>& source, const Visit& visit) {
  const auto held = source.held();
  if (!held) return for_col_blocks(source, visit);
  const Index step = block_lines(held->rows);
  for (Index col = 0; col < held->cols; col += step)
    visit(col, held->transposed().middle_rows(col, std::min(step, held->cols - col)).transposed());
}

template <class T>
Matrix<T> read_all(const Source<T>& source, const std::string& what) {
  Matrix<T> all = allocate<T>(source.rows(), source.cols(), what);
  source.read(0, 0, all);
  return all;
}

}  // namespace elmcore
