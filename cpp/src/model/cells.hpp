// Cells of a table as text, as a CSV file has them. docs/tables.md lists the spellings.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/model_file.hpp"

namespace elmcore {

enum class CellType { kNumber, kDate, kCategory, kUnused };
inline constexpr std::array<std::string_view, 4> kCellTypeNames{"number", "date", "category",
                                                                "unused"};

inline constexpr std::array<std::string_view, 13> kGaps{
    "", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None"};

// None of these allocates.
std::string_view trimmed(std::string_view text) noexcept;
bool is_gap(std::string_view trimmed_text) noexcept;
// With a decimal point, whatever the locale. True and false are 1 and 0.
std::optional<double> number_in(std::string_view trimmed_text) noexcept;
// Days since 1970 in UTC, from ISO 8601.
std::optional<double> date_in(std::string_view trimmed_text) noexcept;

// Turns text into the cells that ColumnPlan takes.
class CellReader {
 public:
  // Of a model of this width. Without the entries, all columns are numbers. Throws BadModelFile.
  CellReader(ModelFile& file, Index width);

  // Nothing if the text is not of the column's type. An unknown category is −1.
  std::optional<double> read(Index column, std::string_view text) const noexcept;

 private:
  std::vector<CellType> types_;
  std::map<Index, std::map<std::string, double, std::less<>>> codes_;
};

}  // namespace elmcore
