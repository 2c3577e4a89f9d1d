// The running mean of the targets in each category of a stream's table.
//
// A row's cells are extended by the means of its categories as they were before it came. So a mean
// never holds the row's own target, and any number of categories costs a few inputs.
#pragma once

#include <vector>

#include "model/cells.hpp"
#include "training/stream/online_network.hpp"

namespace elmcore {

class CategoryMeans {
 public:
  CategoryMeans() = default;
  // For each column that holds categories, or may come to.
  CategoryMeans(const std::vector<CellType>& types, const TargetKind& kind, double forgetting);

  bool empty() const { return tables_.empty(); }
  // The numbers that extend a row.
  Index width() const { return static_cast<Index>(tables_.size()) * size_; }

  // Writes them behind the cells of `row`.
  void extend(double* row) const noexcept;
  // Extends these rows in turn, and learns each. Until a `commit`, `undo` takes that back.
  void learn(View<double> rows, const Matrix<double>& y, Weights weights,
             const std::vector<CellType>& types);
  void undo() noexcept;
  void commit() noexcept { journal_.clear(); }
  // Whether that needs no allocation, which takes a `reserve` too.
  bool has_room(ConstView<double> rows, const std::vector<CellType>& types) const noexcept;
  void reserve(Index rows);

  // Class i becomes class places[i].
  void add_classes(const std::vector<Index>& places, Index classes);

  // Adds copies of the means of this column to a plan of extended rows.
  void plan_copies(ColumnPlan& plan, Index column, Index classes_present) const;
  // The same plan for rows that are not extended, with the means as they are now, and the way back.
  ColumnPlan looked_up(ColumnPlan plan, bool with_values = true) const;
  ColumnPlan copied(ColumnPlan plan) const;

  void write(Record& state) const;
  // Throws BadModelFile.
  static CategoryMeans read(Record& state, Index inputs, const TargetKind& kind, double forgetting);

 private:
  // An entry is a weight, and then the means.
  struct ColumnTable {
    Index column;
    std::vector<double> entries = {};
  };

  Index codes(const ColumnTable& table) const noexcept {
    return static_cast<Index>(table.entries.size()) / (1 + size_);
  }
  const double* means_of(const ColumnTable& table, double code) const noexcept;
  void write_aims(const double* y) noexcept;
  void average_in(double* entry, double weight) const noexcept;

  Index inputs_ = 0, size_ = 0;
  TargetKind kind_;
  double forgetting_ = 1;
  std::vector<ColumnTable> tables_;
  // The entry of all rows; their number; and for each class, how many others came before it, or −1.
  std::vector<double> overall_;
  std::vector<double> aims_;  // what is averaged, for the row at hand
  // For `undo`: `overall_` as it was, and each changed entry, after its table and its code.
  std::vector<double> overall_before_, journal_;
  std::vector<std::size_t> sizes_before_;
};

}  // namespace elmcore
