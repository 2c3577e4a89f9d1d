#include "model/steps/columns.hpp"

#include <cmath>

namespace elmcore {

std::optional<ColumnPlan> ColumnPlan::read(Record& record, Index given_width) {
  if (record.kind != "columns") return std::nullopt;
  // A number for each input, so that a small file cannot claim a wide row.
  const RowVector<double> gaps = record.take("gaps", 1, given_width);
  ColumnPlan columns{gaps.size(), (gaps.array() != 0).all(), {}, {}};
  if (record.has("values")) columns.values = record.take("values", 1);
  const Matrix<double> plan = record.take("plan", kAnyWidth, 5);
  for (const auto& line : plan.rowwise()) {
    const double a = line[2], b = line[3];
    const Index end = columns.values.size() + 1;
    if (!is_index(line[0], columns.width) || !is_index(line[1], kKinds) ||
        ((line[1] == double{kLookUp} || line[1] == double{kMean}) &&
         !(is_index(a, end) && is_index(b, end) && is_index(a + b, end))) ||
        (line[1] == double{kPhase} && a <= 0))
      refuse_damaged("its plan of columns is not valid");
    columns.plan.push_back({static_cast<std::int32_t>(line[0]),
                            static_cast<Kind>(static_cast<int>(line[1])), a, b, line[4]});
  }
  return columns;
}

Record ColumnPlan::record() const {
  Matrix<double> table(outputs(), 5);
  for (Index j = 0; j < outputs(); ++j)
    table.row(j) << plan[j].column, static_cast<int>(plan[j].kind), plan[j].a, plan[j].b,
        plan[j].of_gap;
  Record found{"columns"};
  found.add("plan", table).add("gaps", Matrix<double>::Constant(1, width, takes_gaps));
  if (values.size() > 0) found.add("values", values);
  return found;
}

void ColumnPlan::encode(const double* cells, double* out) const noexcept {
  for (const Output& each : plan) {
    const double cell = cells[each.column];
    if (std::isnan(cell)) {
      *out++ = each.of_gap;
    } else if (each.kind == kEquals) {
      *out++ = int{cell >= each.a} & int{cell <= each.a};  // == would be a branch, and a costly one
    } else if (each.kind == kCopy) {
      *out++ = cell;
    } else if (each.kind != kPhase) {
      const bool known = cell >= 0 && cell < each.b;
      *out++ = known                ? values[static_cast<Index>(each.a) + static_cast<Index>(cell)]
               : each.kind == kMean ? each.of_gap
                                    : 0;
    } else {
      *out++ = cell + each.b - each.a * std::floor((cell + each.b) / each.a);
    }
  }
}

}  // namespace elmcore
