#include "model/cells.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace elmcore {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool spells(std::string_view text, std::string_view lower) {
  return std::equal(text.begin(), text.end(), lower.begin(), lower.end(),
                    [](char given, char wanted) { return (given | 0x20) == wanted; });
}

// Each method takes what it names off the front of the text, if that is there.
struct Scanner {
  std::string_view rest;

  bool one_of(std::string_view letters) {
    if (rest.empty() || letters.find(rest[0]) == std::string_view::npos) return false;
    rest.remove_prefix(1);
    return true;
  }
  bool digits(std::size_t count, int most, int& value) {
    if (rest.size() < count || !std::all_of(rest.begin(), rest.begin() + count, is_digit))
      return false;
    for (value = 0; count > 0; --count, rest.remove_prefix(1)) value = 10 * value + rest[0] - '0';
    return value <= most;
  }
};

// Of the first of a month, which may be the 13th. Years are counted from March, to end in leap
// days.
int days_since_1970(int year, int month) {
  const int years = year + 400 - (month < 3), months = (month + 9) % 12;
  return 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 - 865565;
}

std::optional<double> seconds_in(Scanner& text) {
  int hour = 0, minute = 0, second = 0;
  if (!(text.digits(2, 23, hour) && text.one_of(":") && text.digits(2, 59, minute)) ||
      (text.one_of(":") && !text.digits(2, 60, second)))
    return std::nullopt;
  double seconds = 3600.0 * hour + 60.0 * minute + second, unit = 1;
  if (text.one_of(".")) {
    for (int digit = 0; text.digits(1, 9, digit);) seconds += digit * (unit /= 10);
  }
  const bool west = text.one_of("-");
  if (!west && !text.one_of("+")) {
    text.one_of("Z");
    return seconds;
  }
  minute = 0;
  if (!text.digits(2, 23, hour) ||
      ((text.one_of(":") || !text.rest.empty()) && !text.digits(2, 59, minute)))
    return std::nullopt;
  return seconds + (west ? 60.0 : -60.0) * (60 * hour + minute);
}

}  // namespace

std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

bool is_gap(std::string_view text) noexcept {
  return std::find(kGaps.begin(), kGaps.end(), text) != kGaps.end();
}

std::optional<double> number_in(std::string_view text) noexcept {
  if (spells(text, "true")) return 1;
  if (spells(text, "false")) return 0;
  // Not every standard library has from_chars for double, and strtod follows the locale.
  char copy[64] = {}, *end = nullptr;
  const std::string_view bare = text.substr(!text.empty() && (text[0] == '-' || text[0] == '+'));
  const bool plain = text.find_first_not_of("0123456789+-.eE") == std::string_view::npos;
  if (text.empty() || text.size() >= sizeof copy ||
      !(plain || spells(bare, "inf") || spells(bare, "infinity")))
    return std::nullopt;
  for (const char point : {'.', ','}) {
    std::replace_copy(text.begin(), text.end(), copy, '.', point);
    const double number = std::strtod(copy, &end);
    if (*end == '\0') return number;
  }
  return std::nullopt;
}

std::optional<double> date_in(std::string_view given) noexcept {
  Scanner text{given};
  int year = 0, month = 0, day = 0;
  if (!(text.digits(4, 9999, year) && text.one_of("-") && text.digits(2, 12, month) &&
        text.one_of("-") && text.digits(2, 31, day)) ||
      month == 0 || day == 0)
    return std::nullopt;
  const int days = days_since_1970(year, month) + day - 1;
  const std::optional<double> seconds = text.one_of("T ") ? seconds_in(text) : 0.0;
  if (!seconds || !text.rest.empty() || days >= days_since_1970(year, month + 1))
    return std::nullopt;
  return (86400.0 * days + *seconds) / 86400;
}

CellReader::CellReader(ModelFile& file, Index width) {
  for (const std::string& name : file.strings("column_types")) {
    const auto type = std::find(kCellTypeNames.begin(), kCellTypeNames.end(), name);
    if (type == kCellTypeNames.end()) refuse_damaged("it has a column of an unknown type");
    const auto column = static_cast<Index>(types_.size());
    if (types_.emplace_back(static_cast<CellType>(type - kCellTypeNames.begin())) !=
        CellType::kCategory)
      continue;
    auto& codes = codes_[column];
    double code = 0;
    for (std::string& text : file.strings("categories." + std::to_string(column)))
      codes.emplace(std::move(text), code++);
  }
  if (!types_.empty() && static_cast<Index>(types_.size()) != width)
    refuse_damaged("its column types do not fit its steps");
}

std::optional<double> CellReader::read(Index column, std::string_view text) const noexcept {
  const CellType type = types_.empty() ? CellType::kNumber : types_[column];
  text = trimmed(text);
  if (type == CellType::kUnused || is_gap(text)) return std::numeric_limits<double>::quiet_NaN();
  if (type != CellType::kCategory) return type == CellType::kDate ? date_in(text) : number_in(text);
  const auto& codes = codes_.find(column)->second;
  const auto found = codes.find(text);
  return found == codes.end() ? -1 : found->second;
}

}  // namespace elmcore
