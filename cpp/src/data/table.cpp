#include "data/table.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include "data/pager.hpp"
#include "platform/threads.hpp"

namespace elmcore {
namespace {

template <class From, class T>
void convert(const Table& table, const std::byte* corner, View<T>& out) {
  const Index rows = out.rows(), cols = out.cols();
  const Index row_bytes = table.row_bytes, col_bytes = table.col_bytes;
  if (col_bytes == sizeof(From))
    return kernels<T>().convert(table.element, corner, row_bytes, writable(out));
  constexpr Index kBand = 16;  // uses whole cache lines of a column-major table
  for (Index first = 0; first < rows; first += kBand) {
    for (Index j = 0; j < cols; ++j) {
      for (Index i = first; i < std::min(first + kBand, rows); ++i) {
        From value;
        std::memcpy(&value, corner + i * row_bytes + j * col_bytes, sizeof value);
        out(i, j) = static_cast<T>(value);
      }
    }
  }
}

template <class T>
void scatter(const Nonzeros& nonzeros, Index row, Index col, View<T>& out) {
  out.setZero();
  for (Index i = 0; i < out.rows(); ++i) {
    const std::int64_t* end = nonzeros.cols + nonzeros.starts[row + i + 1];
    for (auto at = std::lower_bound(nonzeros.cols + nonzeros.starts[row + i], end, col);
         at != end && *at < col + out.cols(); ++at) {
      out(i, *at - col) = static_cast<T>(nonzeros.values[at - nonzeros.cols]);
    }
  }
}

// The largest magnitude in a held table, without a copy. Nothing if it is not held, or not finite.
template <class T>
std::optional<double> largest_in_place(const Table& table) {
  auto held = TableSource<T>(table).held();
  if (!held) return std::nullopt;
  if (held->col_stride != 1) held = held->transposed();
  const bool joined = held->row_stride == held->cols;
  std::mutex mutex;
  double largest = 0;
  bool finite = true;
  parallel_ranges(held->rows, held->cols, [&](Index first, Index count) {
    for (Index i = first; i < first + count; i += joined ? count : 1) {
      const double here = kernels<T>().largest_magnitude(held->data + i * held->row_stride,
                                                         (joined ? count : 1) * held->cols);
      const std::lock_guard<std::mutex> lock(mutex);
      finite = finite && here >= 0;
      largest = std::max(largest, here);
    }
  });
  return finite ? std::optional(largest) : std::nullopt;
}

}  // namespace

template <class T>
void Table::read(Index row, Index col, View<T> out) const {
  if (sparse()) return scatter(nonzeros, row, col, out);
  if (pager) {
    for (Index done = 0; done < out.rows();) {
      const Pager::Page page = pager->page(row + done);
      const Index skipped = row + done - page.first;
      const Index count = std::min(out.rows() - done, page.rows.rows - skipped);
      page.rows.read<T>(skipped, col, out.middleRows(done, count));
      done += count;
    }
    return;
  }
  const std::byte* corner = data + row * row_bytes + col * col_bytes;
  with_type_of(element, [&](auto zero) { convert<decltype(zero)>(*this, corner, out); });
}

double largest_finite_magnitude(const Table& table, const std::string& name) {
  if (table.sparse()) {
    const Nonzeros& all = table.nonzeros;
    const double found = kernels<double>().largest_magnitude(all.values, all.starts[table.rows]);
    if (found >= 0) return found;
  }
  if (const auto found = largest_in_place<double>(table)) return *found;
  if (const auto found = largest_in_place<float>(table)) return *found;
  const bool flipped = std::abs(table.row_bytes) < std::abs(table.col_bytes) && table.rows > 64;
  const Table lines = flipped ? table.transposed() : table;
  std::mutex mutex;
  double largest = 0;
  std::optional<std::pair<Index, Index>> first_bad;
  parallel_ranges(lines.rows, lines.cols, [&](Index first, Index count) {
    constexpr Index kWidth = Index{1} << 16;
    Matrix<double> block;
    for (Index col = 0; col < lines.cols; col += kWidth) {
      block.resize(count, std::min(kWidth, lines.cols - col));
      lines.read<double>(first, col, block);
      const double here = kernels<double>().largest_magnitude(block.data(), block.size());
      const bool finite = here >= 0;
      std::lock_guard<std::mutex> lock(mutex);
      largest = std::max(largest, here);
      for (Index i = 0; !finite && i < block.size(); ++i) {
        if (std::isfinite(block.data()[i])) continue;
        std::pair place(first + i / block.cols(), col + i % block.cols());
        if (flipped) std::swap(place.first, place.second);
        first_bad = std::min(first_bad.value_or(place), place);
      }
    }
  });
  if (!first_bad) return largest;
  Matrix<double> value(1, 1);
  table.read<double>(first_bad->first, first_bad->second, value);
  throw std::invalid_argument(name + " contains " + (std::isnan(value(0, 0)) ? "NaN" : "infinity") +
                              " at row " + std::to_string(first_bad->first) + ", column " +
                              std::to_string(first_bad->second));
}

template <class T>
void TableSource<T>::read(Index row, Index col, View<T> out) const {
  parallel_ranges(out.rows(), out.cols(), [&](Index first, Index count) {
    if (factor_ == 1 && !weights_)
      return table_.read<T>(row + first, col, out.middleRows(first, count));
    Matrix<double> block(count, out.cols());
    table_.read<double>(row + first, col, block);
    for (Index i = 0; i < count; ++i) {
      const double factor = factor_ * (weights_ ? std::sqrt(weights_[row + first + i]) : 1.0);
      out.row(first + i) = (block.row(i) * factor).template cast<T>();
    }
  });
}

template <class T>
std::optional<Operand<T>> TableSource<T>::held() const {
  constexpr Index kSize = sizeof(T);
  Table t = table_;
  if (t.cols == 1) t.col_bytes = kSize;  // NumPy gives such an axis any stride
  const bool plain = !t.sparse() && !t.pager && factor_ == 1 && !weights_ &&
                     t.element == (kSize == 4 ? Element::kFloat32 : Element::kFloat64);
  if (!plain || std::min(t.row_bytes, t.col_bytes) != kSize || t.row_bytes % kSize != 0 ||
      t.col_bytes % kSize != 0 || reinterpret_cast<std::uintptr_t>(t.data) % kSize != 0) {
    return std::nullopt;
  }
  return Operand<T>(reinterpret_cast<const T*>(t.data), t.rows, t.cols, t.row_bytes / kSize,
                    t.col_bytes / kSize);
}

template void Table::read<float>(Index, Index, View<float>) const;
template void Table::read<double>(Index, Index, View<double>) const;
template class TableSource<float>;
template class TableSource<double>;

}  // namespace elmcore
