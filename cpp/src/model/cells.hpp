// Turns the text of a table into the cells that a ColumnPlan takes, for Python and C alike.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/model_file.hpp"
#include "model/spellings.hpp"

namespace elmcore {

enum class CellType { kNumber, kDate, kCategory, kUnused };
inline constexpr std::array<std::string_view, 4> kCellTypeNames{"number", "date", "category",
                                                                "unused"};
// Throws BadModelFile for an unknown one.
CellType cell_type_named(std::string_view name);

inline constexpr std::array<std::string_view, 13> kGaps{
    "", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None"};
bool is_gap(std::string_view trimmed_text) noexcept;

// Letters beyond ASCII, each with its form in lower case and with its accents apart.
using LetterFolds = std::map<std::string, std::string, std::less<>>;

// How the fit found a column to be written.
class ColumnReader {
 public:
  using Key = std::pair<std::uint64_t, double>;  // a hash, and its code or NaN

  // `format` has the words of docs/format.md. Throws BadModelFile if one is unknown.
  ColumnReader(CellType type, const std::vector<std::string>& format,
               const std::vector<std::string_view>& categories, const LetterFolds& folds);

  CellType type() const { return type_; }
  // Nothing if the text is not of the column's type. An unknown category is −1. It does not
  // allocate.
  std::optional<double> read(std::string_view text, const LetterFolds& folds) const noexcept;
  // The code of a category or a gap that is spelled just so.
  std::optional<double> exact_code(std::string_view text) const noexcept;
  // Sorted. Those of a text as it is, and those of its folded form.
  const std::vector<Key>& keys() const { return keys_; }

 private:
  struct Unit {
    std::string prefix, suffix;
    double factor;
  };

  void add_word(const std::string& word);
  std::optional<double> code_of(std::uint64_t hash) const noexcept;
  std::optional<double> factor_of(const NumberParts& parts) const noexcept;
  std::optional<double> number_in(std::string_view text) const noexcept;

  CellType type_;
  char decimal_mark_ = 0;  // if a comma has shown it
  DateOrder order_ = DateOrder::kUnknown;
  bool clock_ = false, strays_ = false, as_written_ = false;
  std::vector<Unit> units_;
  std::vector<Key> keys_;
};

struct CellReader {
  std::vector<ColumnReader> columns;
  LetterFolds folds;

  // Of a model of this width. Throws BadModelFile.
  static CellReader of(ModelFile& file, Index width);
  std::optional<double> read(Index column, std::string_view text) const noexcept;
};

}  // namespace elmcore
