// Whatever the text and the column's format, the reader of cells stays within its memory, and its
// answers keep the promises of docs/tables.md. An input is a text, then the words of a format,
// with a zero byte before each word.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/cells.hpp"

namespace {

using namespace elmcore;
using Cell = std::optional<double>;

const LetterFolds kFolds{{"\xc3\x89", "e\xcc\x81"}, {"\xc3\xa9", "e\xcc\x81"}, {"\xc3\x9f", "ss"}};

void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

bool same(Cell a, Cell b) { return a == b || (a && b && std::isnan(*a) && std::isnan(*b)); }

// From a copy of just that size, so that ASan sees a read beyond either end.
Cell cell_of(const ColumnReader& reader, const std::string& text) {
  const std::vector<char> copy(text.begin(), text.end());
  const Cell cell = reader.read({copy.data(), copy.size()}, kFolds);
  require(same(cell, reader.read(" \t" + text + "\r\n", kFolds)), "blanks around a text are idle");
  return cell;
}

void check_numbers(const std::string& text, const std::vector<std::string>& format) {
  cell_of({CellType::kNumber, format, {}, kFolds}, text);
  const Cell plain = cell_of({CellType::kNumber, {}, {}, kFolds}, text);
  char* end = nullptr;
  const double expected = std::strtod(text.c_str(), &end);
  if (!plain || text.empty() || *end || text.find_first_not_of("+-.0123456789eE") != text.npos)
    return;
  require(*plain == expected, "a plain number has the value that C gives it");
}

void check_dates(const std::string& text, const std::vector<std::string>& format) {
  const Cell days = cell_of({CellType::kDate, format, {}, kFolds}, text);
  constexpr double kYear0 = -719528, kYear10000 = 2932897;
  require(!days || std::isnan(*days) || (*days > kYear0 - 1 && *days < kYear10000 + 2),
          "a date has a year of four digits");
}

void check_categories(const std::string& text, const std::vector<std::string>& words) {
  std::vector<std::string_view> categories{trimmed(text)};
  categories.insert(categories.end(), words.begin(), words.end());
  const ColumnReader reader(CellType::kCategory, {}, categories, kFolds);
  const Cell code = cell_of(reader, text);
  if (text.find('\xff') != text.npos) return;  // a category is UTF-8, which never has that byte
  require(code && (is_gap(trimmed(text)) ? std::isnan(*code) : *code == 0),
          "a category is found in its own spelling");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::vector<std::string> words(1);
  for (const std::uint8_t* byte = data; byte < data + size; ++byte) {
    if (*byte == 0) {
      words.emplace_back();
    } else {
      words.back() += static_cast<char>(*byte);
    }
  }
  const std::string text = words.front();
  words.erase(words.begin());
  check_categories(text, words);
  try {
    check_numbers(text, words);
    check_dates(text, words);
  } catch (const std::invalid_argument&) {  // a word that no format has
  }
  return 0;
}
