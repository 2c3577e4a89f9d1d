// Tables whose rows are not in memory, and reading scattered rows from any table.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "data/table.hpp"

namespace elmcore {

// Fetches runs of whole rows, and keeps the last few. Any thread may call it, but only the one that
// started the work loads pages.
class Pager {
 public:
  struct Page {
    Index first;
    Table rows;  // in memory
    std::shared_ptr<const void> owner;
  };

  virtual ~Pager() = default;
  // The page that holds this row.
  virtual Page page(Index row) const;
  // These rows, which ascend, as one page.
  virtual Page take(const std::vector<Index>& rows) const = 0;

 private:
  virtual Page load(Index row) const = 0;
  std::optional<Page> kept(Index row) const;

  mutable std::mutex mutex_;
  mutable std::deque<Page> recent_;
};

// A page that owns this matrix.
template <class T>
Pager::Page page_of(Matrix<T> matrix) {
  const auto held = std::make_shared<const Matrix<T>>(std::move(matrix));
  return {0, Table::of(*held), held};
}

// Calls visit(i, values) with row rows[i], from several threads at once. Read one by one, scattered
// rows would each cost a page.
void for_picked_rows(const Table& table, const std::vector<Index>& rows,
                     const std::function<void(Index, const Matrix<double>&)>& visit);

Matrix<double> pick_rows(const Table& table, const std::vector<Index>& rows);
// The same as a table, which is sparse if this one is.
Pager::Page copy_rows(const Table& table, const std::vector<Index>& rows);

}  // namespace elmcore
