#include "model/cells.hpp"

#include <algorithm>
#include <limits>

namespace elmcore {
namespace {

constexpr double kGap = std::numeric_limits<double>::quiet_NaN();
// Among numbers or dates these are gaps too, in any case, though among texts they may be
// categories.
constexpr std::string_view kWordsForNoValue[] = {
    "",        "-",    "--",      "\xe2\x80\x93", "\xe2\x80\x94", ".",     "\\N",   "na",
    "n/a",     "n.a.", "nan",     "nat",          "none",         "null",  "nil",   "unknown",
    "missing", "tbd",  "#value!", "#div/0!",      "#ref!",        "#num!", "#name?"};

// FNV-1a. Generated C headers compute the same two.
struct TextHash {
  std::uint64_t value = 0xcbf29ce484222325;
  void add(char byte) { value = (value ^ static_cast<unsigned char>(byte)) * 0x100000001b3; }
  void add(std::string_view bytes) {
    for (const char byte : bytes) add(byte);
  }
};

std::uint64_t exact_hash(std::string_view text) noexcept {
  TextHash hash;
  hash.add(text);
  return hash.value;
}

// A plain number loses the zeros that a spreadsheet may add or drop.
std::string_view without_idle_zeros(std::string_view text) noexcept {
  constexpr std::string_view kDigits = "0123456789";
  const std::size_t sign = text.size() > 1 && text[0] == '-';
  const std::size_t mark = std::min(text.find_first_not_of(kDigits, sign), text.size());
  if (mark == sign) return text;
  if (mark < text.size()) {
    if ((text[mark] != '.' && text[mark] != ',') ||
        text.find_first_not_of(kDigits, mark + 1) != text.npos)
      return text;
    const std::size_t last = text.find_last_not_of('0');
    text = text.substr(0, last + (last > mark));
  }
  return text.substr(std::min(text.find_first_not_of('0'), mark - 1));
}

std::uint64_t folded_hash(std::string_view text, const LetterFolds& folds) noexcept {
  TextHash hash;
  hash.add('\xff');  // which no UTF-8 holds
  for (text = without_idle_zeros(text); !text.empty();) {
    const auto first = static_cast<unsigned char>(text[0]);
    const std::string_view letter =
        text.substr(0, 1 + (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0));
    if (const auto fold = first < 0xc0 ? folds.end() : folds.find(letter); fold != folds.end()) {
      hash.add(fold->second);
    } else if (first >= 'A' && first <= 'Z') {
      hash.add(static_cast<char>(first + 32));
    } else if (leading_space(letter) == 0) {
      hash.add(letter);
    }
    text.remove_prefix(letter.size());
  }
  return hash.value;
}

std::optional<double> word_value(std::string_view text) noexcept {
  const bool negative = !text.empty() && text[0] == '-';
  const std::string_view bare = text.substr(negative || (!text.empty() && text[0] == '+'));
  if (same_words(bare, "inf") || same_words(bare, "infinity"))
    return (negative ? -1 : 1) * std::numeric_limits<double>::infinity();
  if (same_words(text, "true") || same_words(text, "yes")) return 1;
  if (same_words(text, "false") || same_words(text, "no")) return 0;
  return std::nullopt;
}

}  // namespace

CellType cell_type_named(std::string_view name) {
  const auto type = std::find(kCellTypeNames.begin(), kCellTypeNames.end(), name);
  if (type == kCellTypeNames.end()) refuse_damaged("it has a column of an unknown type");
  return static_cast<CellType>(type - kCellTypeNames.begin());
}

bool is_gap(std::string_view text) noexcept {
  return std::find(kGaps.begin(), kGaps.end(), text) != kGaps.end();
}

ColumnReader::ColumnReader(CellType type, const std::vector<std::string>& format,
                           const std::vector<std::string_view>& categories,
                           const LetterFolds& folds)
    : type_(type) {
  for (const std::string& word : format) add_word(word);
  if (type != CellType::kCategory) return;
  const auto settle = [&] {  // of equal keys, the first and so the commonest stays
    std::stable_sort(keys_.begin(), keys_.end(),
                     [](const Key& a, const Key& b) { return a.first < b.first; });
    const auto same = [](const Key& a, const Key& b) { return a.first == b.first; };
    keys_.erase(std::unique(keys_.begin(), keys_.end(), same), keys_.end());
  };
  for (const std::string_view text : kGaps) keys_.emplace_back(exact_hash(text), kGap);
  keys_.emplace_back(folded_hash("", folds), kGap);
  for (std::size_t code = 0; code < categories.size(); ++code) {
    keys_.emplace_back(exact_hash(categories[code]), code);
    keys_.emplace_back(folded_hash(categories[code], folds), code);
  }
  settle();
  for (const std::string_view text : {"NAN", "NAT", "NONE"}) {  // those of a file in upper case
    const Key key{exact_hash(text), kGap};
    const auto before = [](const Key& a, const Key& b) { return a.first < b.first; };
    if (!code_of(folded_hash(text, folds)))
      keys_.insert(std::lower_bound(keys_.begin(), keys_.end(), key, before), key);
  }
}

void ColumnReader::add_word(const std::string& word) {
  const std::map<std::string_view, DateOrder> orders{{"day first", DateOrder::kDayFirst},
                                                     {"month first", DateOrder::kMonthFirst},
                                                     {"year first", DateOrder::kYearFirst}};
  const std::size_t number = word.find('#'), equals = word.rfind('=');
  if (const auto order = orders.find(word); order != orders.end()) {
    order_ = order->second;
  } else if (word == "decimal comma" || word == "decimal point") {
    decimal_mark_ = word == "decimal comma" ? ',' : '.';
  } else if (word == "clock") {
    clock_ = true;
  } else if (word == "strays") {
    strays_ = true;
  } else if (word == "as written") {
    as_written_ = true;
  } else if (const auto factor = value_of(std::string_view(word).substr(equals + 1), '.');
             number < equals && equals != word.npos && factor) {
    units_.push_back(
        {word.substr(0, number), word.substr(number + 1, equals - number - 1), *factor});
  } else if (word != "optional") {
    refuse_damaged("it has a column of an unknown format");
  }
}

std::optional<double> ColumnReader::code_of(std::uint64_t hash) const noexcept {
  const auto found = std::partition_point(keys_.begin(), keys_.end(),
                                          [&](const Key& key) { return key.first < hash; });
  return found != keys_.end() && found->first == hash ? std::optional(found->second) : std::nullopt;
}

std::optional<double> ColumnReader::exact_code(std::string_view text) const noexcept {
  return code_of(exact_hash(trimmed(text)));
}

std::optional<double> ColumnReader::factor_of(const NumberParts& parts) const noexcept {
  if (same_words(parts.prefix, "") && same_words(parts.suffix, "")) return 1;
  for (const bool exactly : {true, false}) {
    for (const Unit& unit : units_) {
      if (same_words(parts.prefix, unit.prefix, exactly) &&
          same_words(parts.suffix, unit.suffix, exactly))
        return unit.factor;
    }
  }
  return std::nullopt;
}

// A text that has one reading gets it. Of two, the fit has chosen, or else a point is decimal.
std::optional<double> ColumnReader::number_in(std::string_view text) const noexcept {
  if (const auto days = clock_ ? clock_in(text) : std::nullopt) return days;
  const auto stray = strays_ ? std::optional(kGap) : std::nullopt;
  const std::optional<NumberParts> parts = number_parts(text);
  if (!parts) return strays_ ? stray : word_value(text);
  const std::optional<double> factor = factor_of(*parts);
  if (!factor) return stray;
  std::optional<double> value = value_of(parts->body, decimal_mark_ == ',' ? ',' : '.');
  if (!value) {
    value = value_of(parts->body, decimal_mark_ == ',' ? '.' : ',');
  } else if (!decimal_mark_ && parts->body.find(',') != text.npos && value_of(parts->body, ',')) {
    return std::nullopt;
  }
  return value ? std::optional((parts->negative ? -*value : *value) * *factor) : stray;
}

std::optional<double> ColumnReader::read(std::string_view text,
                                         const LetterFolds& folds) const noexcept {
  text = trimmed(text);
  if (type_ == CellType::kCategory) {
    const std::optional<double> code = code_of(exact_hash(text));
    return code ? *code : code_of(folded_hash(text, folds)).value_or(-1);
  }
  if (type_ == CellType::kUnused) return kGap;
  std::array<char, 256> room;
  text = narrowed(text, room);
  if (type_ == CellType::kNumber) {
    if (const auto number = number_in(text)) return number;
  } else if (const auto moment = moment_in(text, order_)) {
    return moment->days - (as_written_ ? 0 : moment->offset);
  } else if (strays_ && !moment_in(text, DateOrder::kDayFirst) &&
             !moment_in(text, DateOrder::kMonthFirst)) {
    return kGap;
  }
  const auto is_this = [&](std::string_view word) { return same_words(text, word); };
  if (is_gap(text) ||
      std::any_of(std::begin(kWordsForNoValue), std::end(kWordsForNoValue), is_this))
    return kGap;
  return std::nullopt;
}

CellReader CellReader::of(ModelFile& file, Index width) {
  CellReader reader;
  const std::vector<std::string> letters = file.strings("letters");
  for (std::size_t i = 0; i + 1 < letters.size(); i += 2) reader.folds[letters[i]] = letters[i + 1];
  for (const std::string& name : file.strings("column_types")) {
    const std::string column = std::to_string(reader.columns.size());
    const std::vector<std::string> texts = file.strings("categories." + column);
    reader.columns.emplace_back(cell_type_named(name), file.strings("formats." + column),
                                std::vector<std::string_view>(texts.begin(), texts.end()),
                                reader.folds);
  }
  if (!reader.columns.empty() && static_cast<Index>(reader.columns.size()) != width)
    refuse_damaged("its column types do not fit its steps");
  if (reader.columns.empty()) reader.columns.push_back({CellType::kNumber, {}, {}, {}});
  return reader;
}

// One column stands for all of a table of plain numbers.
std::optional<double> CellReader::read(Index column, std::string_view text) const noexcept {
  return columns[columns.size() == 1 ? 0 : column].read(text, folds);
}

}  // namespace elmcore
