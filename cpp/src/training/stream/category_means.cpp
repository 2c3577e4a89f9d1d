#include "training/stream/category_means.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "data/random.hpp"

namespace elmcore {
namespace {

// More classes or targets share these, each by a random pattern of signs.
constexpr Index kMostMeans = 16;
// A category starts at the overall mean, as if this many rows had it.
constexpr double kPriorRows = 2;
constexpr Index kMostCodes = Index{1} << 22;

double pattern(Index number, Index mean) {
  if (number < kMostMeans) return number == mean;
  return Random(number).spawn(mean).bits() & 1 ? 0.25 : -0.25;
}

}  // namespace

CategoryMeans::CategoryMeans(const std::vector<CellType>& types, const TargetKind& kind,
                             double forgetting)
    : inputs_(static_cast<Index>(types.size())),
      size_(kind.classes > 0 ? kMostMeans : std::min(kind.columns, kMostMeans)),
      kind_(kind),
      forgetting_(forgetting),
      overall_(2 + size_),
      aims_(size_) {
  overall_.resize(overall_.size() + kind.classes, -1);
  for (Index j = 0; j < inputs_; ++j) {
    if (types[j] == CellType::kCategory || types[j] == CellType::kUnused) tables_.push_back({j});
  }
}

const double* CategoryMeans::means_of(const ColumnTable& table, double code) const noexcept {
  const double* entry = is_index(code, codes(table))
                            ? &table.entries[static_cast<Index>(code) * (1 + size_)]
                            : nullptr;
  return (entry && entry[0] > 0 ? entry : overall_.data()) + 1;
}

void CategoryMeans::extend(double* row) const noexcept {
  double* out = row + inputs_;
  for (const ColumnTable& table : tables_)
    out = std::copy_n(means_of(table, row[table.column]), size_, out);
}

void CategoryMeans::write_aims(const double* y) noexcept {
  if (kind_.classes == 0) {
    std::copy_n(y, size_, aims_.begin());
    for (Index v = size_; v < kind_.columns; ++v) {
      for (Index k = 0; k < size_; ++k) aims_[k] += pattern(v, k) * y[v];
    }
    return;
  }
  const auto ranks = overall_.begin() + 2 + size_;
  double& rank = ranks[static_cast<Index>(y[0])];
  if (rank < 0) rank = *std::max_element(ranks, overall_.end()) + 1;
  for (Index k = 0; k < size_; ++k) aims_[k] = pattern(static_cast<Index>(rank), k);
}

void CategoryMeans::average_in(double* entry, double weight) const noexcept {
  entry[0] = forgetting_ * entry[0] + weight;
  const double share = weight / entry[0];
  for (Index k = 0; k < size_; ++k) entry[1 + k] = (1 - share) * entry[1 + k] + share * aims_[k];
}

void CategoryMeans::reserve(Index rows) {
  overall_before_.reserve(overall_.size());
  sizes_before_.reserve(tables_.size());
  journal_.reserve(rows * tables_.size() * (3 + size_));
}

bool CategoryMeans::has_room(ConstView<double> rows,
                             const std::vector<CellType>& types) const noexcept {
  for (const ColumnTable& table : tables_) {
    if (types[table.column] == CellType::kCategory &&
        (rows.col(table.column).array() >= static_cast<double>(codes(table))).any())
      return false;
  }
  return journal_.capacity() >= rows.rows() * tables_.size() * (3 + size_) &&
         overall_before_.capacity() >= overall_.size() &&
         sizes_before_.capacity() >= tables_.size();
}

void CategoryMeans::learn(View<double> rows, const Matrix<double>& y, Weights weights,
                          const std::vector<CellType>& types) {
  sizes_before_.clear();
  overall_before_ = overall_;
  reserve(rows.rows());
  for (const ColumnTable& table : tables_) sizes_before_.push_back(table.entries.size());
  double& counted = overall_[1 + size_];
  for (Index i = 0; i < rows.rows(); ++i) {
    extend(&rows(i, 0));
    const bool learns = weights[i] > 0;
    if (learns) write_aims(&y(i, 0));
    for (std::size_t t = 0; t < tables_.size(); ++t) {
      ColumnTable& table = tables_[t];
      const double code = rows(i, table.column);
      if (types[table.column] != CellType::kCategory || !is_index(code, kMostCodes)) continue;
      const auto place = static_cast<std::size_t>(code) * (1 + size_);
      table.entries.resize(std::max(table.entries.size(), place + 1 + size_));
      if (!learns) continue;
      double* entry = &table.entries[place];
      journal_.insert(journal_.end(), {static_cast<double>(t), code});
      journal_.insert(journal_.end(), entry, entry + 1 + size_);
      if (entry[0] == 0) {
        std::copy_n(&overall_[1], size_, entry + 1);
        entry[0] = counted > 0 ? kPriorRows * overall_[0] / counted : 0;
      }
      average_in(entry, weights[i]);
    }
    if (!learns) continue;
    average_in(overall_.data(), weights[i]);
    counted = forgetting_ * counted + 1;
  }
}

void CategoryMeans::undo() noexcept {
  for (auto end = journal_.end(); end != journal_.begin(); end -= 3 + size_) {
    const auto change = end - (3 + size_);
    std::vector<double>& entries = tables_[static_cast<std::size_t>(change[0])].entries;
    std::copy(change + 2, end, entries.begin() + static_cast<Index>(change[1]) * (1 + size_));
  }
  journal_.clear();
  for (std::size_t t = 0; t < sizes_before_.size(); ++t)
    tables_[t].entries.resize(sizes_before_[t]);
  std::copy(overall_before_.begin(), overall_before_.end(), overall_.begin());
}

void CategoryMeans::add_classes(const std::vector<Index>& places, Index classes) {
  if (empty()) return;
  std::vector<double> longer(overall_.begin(), overall_.begin() + 2 + size_);
  longer.resize(longer.size() + classes, -1);
  for (Index i = 0; i < kind_.classes; ++i) longer[2 + size_ + places[i]] = overall_[2 + size_ + i];
  overall_ = std::move(longer);
  kind_.classes = classes;
}

void CategoryMeans::plan_copies(ColumnPlan& plan, Index column, Index classes_present) const {
  const Index used = kind_.classes == 0 ? size_ : std::min(label_columns(classes_present), size_);
  for (std::size_t t = 0; t < tables_.size(); ++t) {
    for (Index k = 0; tables_[t].column == column && k < used; ++k) {
      const auto place = static_cast<std::int32_t>(inputs_ + static_cast<Index>(t) * size_ + k);
      plan.plan.push_back({place, ColumnPlan::kCopy, 0, 0, 0});
    }
  }
}

ColumnPlan CategoryMeans::looked_up(ColumnPlan plan, bool with_values) const {
  if (empty()) return plan;
  std::vector<double> values;
  for (ColumnPlan::Output& each : plan.plan) {
    if (each.column < inputs_) continue;
    const ColumnTable& table = tables_[(each.column - inputs_) / size_];
    const Index k = (each.column - inputs_) % size_, count = with_values ? codes(table) : 0;
    each = {static_cast<std::int32_t>(table.column), ColumnPlan::kMean,
            static_cast<double>(values.size()), static_cast<double>(count),
            with_values ? overall_[1 + k] : 0};
    for (Index code = 0; code < count; ++code)
      values.push_back(means_of(table, static_cast<double>(code))[k]);
  }
  plan.width = inputs_;
  plan.values = RowVector<double>::Map(values.data(), static_cast<Index>(values.size()));
  return plan;
}

ColumnPlan CategoryMeans::copied(ColumnPlan plan) const {
  if (empty()) return plan;
  std::vector<Index> taken(tables_.size());
  for (ColumnPlan::Output& each : plan.plan) {
    if (each.kind == ColumnPlan::kLookUp && each.b > 0) refuse_damaged("its means are not valid");
    if (each.kind != ColumnPlan::kMean) continue;
    const auto own = [&](const ColumnTable& table) { return table.column == each.column; };
    const Index t = std::find_if(tables_.begin(), tables_.end(), own) - tables_.begin();
    if (t == static_cast<Index>(tables_.size()) || taken[t] == size_)
      refuse_damaged("its means are not valid");
    each = {static_cast<std::int32_t>(inputs_ + t * size_ + taken[t]++), ColumnPlan::kCopy, 0, 0,
            0};
  }
  plan.width = inputs_ + width();
  plan.values = {};
  return plan;
}

void CategoryMeans::write(Record& state) const {
  if (empty()) return;
  std::vector<double> entries;
  Matrix<double> shapes(tables_.size(), 2);
  for (Index t = 0; t < shapes.rows(); ++t) {
    shapes.row(t) << static_cast<double>(tables_[t].column), static_cast<double>(codes(tables_[t]));
    entries.insert(entries.end(), tables_[t].entries.begin(), tables_[t].entries.end());
  }
  entries.insert(entries.end(), overall_.begin(), overall_.end());
  state.add("tables", shapes)
      .add("means", RowVector<double>::Map(entries.data(), static_cast<Index>(entries.size())));
}

CategoryMeans CategoryMeans::read(Record& state, Index inputs, const TargetKind& kind,
                                  double forgetting) {
  if (!state.has("tables")) return {};
  CategoryMeans means(std::vector<CellType>(inputs, CellType::kNumber), kind, forgetting);
  const Matrix<double> shapes = state.take("tables", kAnyWidth, 2), all = state.take("means", 1);
  const double *next = all.data(), *end = next + all.size();
  for (const auto& shape : shapes.rowwise()) {
    if (!is_index(shape[0], inputs) || !is_index(shape[1], (end - next) / (1 + means.size_) + 1))
      refuse_damaged("its means are not valid");
    const double* first =
        std::exchange(next, next + static_cast<Index>(shape[1]) * (1 + means.size_));
    means.tables_.push_back({static_cast<Index>(shape[0]), {first, next}});
  }
  const auto is_rank = [&](double rank) { return is_index(rank + 1, kind.classes + 1); };
  if (end - next != static_cast<Index>(means.overall_.size()) ||
      !std::all_of(end - kind.classes, end, is_rank))
    refuse_damaged("its means are not valid");
  means.overall_.assign(next, end);
  return means;
}

}  // namespace elmcore
