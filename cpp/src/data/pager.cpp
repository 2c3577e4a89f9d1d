#include "data/pager.hpp"

#include <algorithm>
#include <numeric>

#include "platform/threads.hpp"

namespace elmcore {
namespace {

// Threads that share a pass may be on both sides of a page's edge.
constexpr std::size_t kKeptPages = 2;
constexpr Index kNumbersTakenAtOnce = Index{1} << 21;

}  // namespace

std::optional<Pager::Page> Pager::kept(Index row) const {
  const std::lock_guard<std::mutex> lock(mutex_);
  for (const Page& page : recent_) {
    if (page.first <= row && row < page.first + page.rows.rows) return page;
  }
  return std::nullopt;
}

Pager::Page Pager::page(Index row) const {
  std::optional<Page> found = kept(row);
  if (found) return *found;
  on_starting_thread([&] {
    found = kept(row);
    if (found) return;
    std::unique_lock<std::mutex> lock(mutex_);
    if (recent_.size() >= kKeptPages) recent_.pop_front();
    lock.unlock();
    found = load(row);
    lock.lock();
    recent_.push_back(*found);
  });
  return *found;
}

void for_picked_rows(const Table& table, const std::vector<Index>& rows,
                     const std::function<void(Index, const Matrix<double>&)>& visit) {
  const auto size = static_cast<Index>(rows.size());
  const auto read = [&](const Table& from, Index count, const auto& row_of, const auto& place_of) {
    parallel_ranges(count, from.cols, [&](Index first, Index height) {
      Matrix<double> values(1, from.cols);
      for (Index i = first; i < first + height; ++i) {
        from.read<double>(row_of(i), 0, values);
        visit(place_of(i), values);
      }
    });
  };
  const auto same = [](Index i) { return i; };
  if (!table.pager) return read(table, size, [&](Index i) { return rows[i]; }, same);

  std::vector<Index> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return rows[a] < rows[b]; });
  const Index step = ceil_div(kNumbersTakenAtOnce, table.cols);
  for (Index first = 0; first < size; first += step) {
    std::vector<Index> batch;
    for (Index i = first; i < std::min(first + step, size); ++i) batch.push_back(rows[order[i]]);
    const Pager::Page page = table.pager->take(batch);
    read(page.rows, page.rows.rows, same, [&](Index i) { return order[first + i]; });
  }
}

Matrix<double> pick_rows(const Table& table, const std::vector<Index>& rows) {
  Matrix<double> picked =
      allocate<double>(static_cast<Index>(rows.size()), table.cols, "a sample of rows");
  for_picked_rows(table, rows,
                  [&](Index i, const Matrix<double>& values) { picked.row(i) = values; });
  return picked;
}

Pager::Page copy_rows(const Table& table, const std::vector<Index>& rows) {
  if (!table.sparse()) {
    const auto dense = std::make_shared<const Matrix<double>>(pick_rows(table, rows));
    return {0, Table::of(*dense), dense};
  }
  struct Arrays {
    std::vector<std::int64_t> starts{0}, cols;
    std::vector<double> values;
  };
  const auto arrays = std::make_shared<Arrays>();
  const auto [starts, cols, values] = table.nonzeros;
  for (Index row : rows) {
    arrays->cols.insert(arrays->cols.end(), cols + starts[row], cols + starts[row + 1]);
    arrays->values.insert(arrays->values.end(), values + starts[row], values + starts[row + 1]);
    arrays->starts.push_back(static_cast<std::int64_t>(arrays->cols.size()));
  }
  Table copy = table;
  copy.rows = static_cast<Index>(rows.size());
  copy.nonzeros = {arrays->starts.data(), arrays->cols.data(), arrays->values.data()};
  return {0, copy, arrays};
}

}  // namespace elmcore
