#include "training/rows/column_plan.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

namespace elmcore {
namespace {

// The period and phase of the time of day, of the week from Monday, and of the year.
constexpr std::pair<double, double> kCycles[] = {{1, 0}, {7, 3}, {365.2425, 0}};
constexpr std::size_t kMostIndicators = 64, kIndicatorsBesideMeans = 16;
constexpr int kVacancies = 8;

std::vector<double> values_in(const Matrix<double>& cells, Index column) {
  std::vector<double> values;
  for (const double cell : cells.col(column)) {
    if (!std::isnan(cell)) values.push_back(cell);
  }
  return values;
}

double lower_median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + static_cast<Index>((values.size() - 1) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return std::isfinite(*middle) ? *middle : 0;  // the encoding refuses infinity
}

ColumnPlan::Output constant_unless_gap(std::int32_t column, double of_gap) {
  return {column, ColumnPlan::kLookUp, 0, 0, of_gap};
}

void plan_cycles(ColumnPlan& found, std::int32_t column, const std::vector<double>& days,
                 bool every_cycle) {
  const auto [first, last] = std::minmax_element(days.begin(), days.end());
  for (const auto& [period, phase] : kCycles) {
    if (!every_cycle && (days.empty() || !(*last - *first > period))) continue;
    std::vector<double> phases;
    for (const double day : days) {
      const double rest = std::fmod(day + phase, period);
      if (!std::isnan(rest)) phases.push_back(rest < 0 ? rest + period : rest);
    }
    found.plan.push_back({column, ColumnPlan::kPhase, period, phase, lower_median(phases)});
  }
}

// Returns whether there are many categories.
bool plan_indicators(ColumnPlan& found, std::int32_t column, const std::vector<double>& codes) {
  std::map<double, Index> counts;
  for (const double code : codes) ++counts[code];
  std::vector<std::pair<Index, double>> recurring;
  for (const auto& [code, count] : counts) {
    if (code >= 0 && count > 1) recurring.emplace_back(-count, code);
  }
  if (recurring.empty() && codes.size() > kMostIndicators) return false;  // identifiers
  std::sort(recurring.begin(), recurring.end());
  recurring.resize(std::min(recurring.size(), counts.size() > kMostIndicators
                                                  ? kIndicatorsBesideMeans
                                                  : kMostIndicators));
  for (int later = 1; later <= kVacancies; ++later)
    recurring.emplace_back(0, std::max(counts.rbegin()->first, -1.0) + later);
  for (const auto& [count, code] : recurring)
    found.plan.push_back({column, ColumnPlan::kEquals, code, 0, 0});
  return counts.size() > kVacancies;
}

}  // namespace

ColumnPlan plan_numbers(const std::vector<CellType>& types, const Matrix<double>& cells,
                        bool every_cycle) {
  ColumnPlan found{cells.cols(), true, {}, {}};
  std::vector<std::int32_t> with_gaps;
  for (std::int32_t j = 0; j < cells.cols(); ++j) {
    const std::vector<double> values = values_in(cells, j);
    if (!values.empty() && static_cast<Index>(values.size()) < cells.rows()) with_gaps.push_back(j);
    if (types[j] == CellType::kUnused) {
      found.plan.push_back(constant_unless_gap(j, 0));
    } else if (types[j] != CellType::kCategory) {
      found.plan.push_back({j, ColumnPlan::kCopy, 0, 0, lower_median(values)});
    }
    if (types[j] == CellType::kDate) plan_cycles(found, j, values, every_cycle);
  }
  for (const std::int32_t column : with_gaps) found.plan.push_back(constant_unless_gap(column, 1));
  return found;
}

ColumnPlan plan_stream_columns(std::vector<CellType> types, const Matrix<double>& cells,
                               bool takes_gaps, std::vector<Index>& crowded) {
  // Its type may be known from a later row of the chunk, which must not matter.
  for (Index j = 0; j < cells.cols(); ++j) {
    if (cells.col(j).array().isNaN().all()) types[j] = CellType::kUnused;
  }
  ColumnPlan found = plan_numbers(types, cells, true);
  found.takes_gaps = takes_gaps;
  for (std::int32_t j = 0; j < cells.cols(); ++j) {
    if (types[j] == CellType::kCategory && plan_indicators(found, j, values_in(cells, j)))
      crowded.push_back(j);
  }
  if (found.plan.empty()) found.plan.push_back(constant_unless_gap(0, 0));
  return found;
}

double unread_share(const ColumnPlan& plan, const Matrix<double>& cells,
                    const Vector<double>& weights) {
  std::vector<std::set<double>> codes(plan.width);
  std::vector<bool> idle(plan.width);
  for (const ColumnPlan::Output& each : plan.plan) {
    if (each.kind == ColumnPlan::kEquals) codes[each.column].insert(each.a);
    if (each.kind == ColumnPlan::kLookUp && each.of_gap == 0) idle[each.column] = true;
  }
  double most = 0;
  for (Index j = 0; j < plan.width; ++j) {
    if (!idle[j] && codes[j].empty()) continue;
    double unread = 0;
    for (Index i = 0; i < cells.rows(); ++i) {
      const double cell = cells(i, j);
      if (idle[j] ? !std::isnan(cell) : cell >= 0 && codes[j].count(cell) == 0)
        unread += weights[i];
    }
    most = std::max(most, unread);
  }
  return most / weights.sum();
}

}  // namespace elmcore
