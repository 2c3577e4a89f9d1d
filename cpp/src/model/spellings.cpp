#include "model/spellings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

namespace elmcore {
namespace {

constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                   "may",       "june",     "july",     "august",
                                                   "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
char lowered(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter;
}
bool is_letter(char letter) { return lowered(letter) >= 'a' && lowered(letter) <= 'z'; }

// Each method takes what it names off the front of the text, if that is there.
struct Scanner {
  std::string_view rest;

  bool text(std::string_view wanted) {
    if (rest.substr(0, wanted.size()) != wanted) return false;
    rest.remove_prefix(wanted.size());
    return true;
  }
  bool one_of(std::string_view letters) {
    return !rest.empty() && letters.find(rest[0]) != letters.npos && text(rest.substr(0, 1));
  }
  bool spaces() {
    const std::size_t before = rest.size();
    while (const std::size_t size = leading_space(rest)) rest.remove_prefix(size);
    return rest.size() < before;
  }
  template <class Test>
  std::string_view run(const Test& belongs) {
    const auto size = std::find_if_not(rest.begin(), rest.end(), belongs) - rest.begin();
    const std::string_view found = rest.substr(0, static_cast<std::size_t>(size));
    rest.remove_prefix(found.size());
    return found;
  }
  bool word(std::string_view wanted) {
    Scanner ahead = *this;
    return same_words(ahead.run(is_letter), wanted) && (*this = ahead, true);
  }
  // A whole run of digits, of such a length. Returns that length, or 0.
  int digits(std::size_t fewest, std::size_t most, int& value) {
    Scanner ahead = *this;
    const std::string_view found = ahead.run(is_digit);
    if (found.size() < fewest || found.size() > most) return 0;
    std::from_chars(found.data(), found.data() + found.size(), value);
    *this = ahead;
    return static_cast<int>(found.size());
  }
  // At least three letters of one of the names. Returns its number from 1 on, or 0.
  template <class Names>
  int name(const Names& names) {
    Scanner ahead = *this;
    const std::string_view found = ahead.run(is_letter);
    for (std::size_t i = 0; found.size() >= 3 && i < names.size(); ++i) {
      if (!same_words(found, names[i].substr(0, found.size()))) continue;
      *this = ahead;
      return static_cast<int>(i) + 1;
    }
    return 0;
  }
  bool minus() { return one_of("-") || text("\xe2\x88\x92"); }
  // One that only ever groups thousands.
  bool group_mark() { return one_of("'") || text("\xe2\x80\x99") || spaces(); }
};

// Of the first of a month, which may be the 13th. Years are counted from March, to end in leap
// days.
int days_since_1970(int year, int month) {
  const int years = year + 400 - (month < 3), months = (month + 9) % 12;
  return 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 - 865565;
}

std::optional<double> seconds_in(Scanner& text, int most_hours) {
  int hour = 0, minute = 0, second = 0;
  if (!text.digits(1, 4, hour)) return std::nullopt;
  const bool has_minutes = text.one_of(":");
  if ((has_minutes && !text.digits(2, 2, minute)) ||
      (text.one_of(":") && !text.digits(2, 2, second)))
    return std::nullopt;
  double fraction = 0, unit = 1;
  if (text.one_of(".,")) {
    for (const char digit : text.run(is_digit)) fraction += (digit - '0') * (unit /= 10);
  }
  text.spaces();
  const auto half = [&](std::string_view word, std::string_view dotted) {
    return text.word(word) || text.text(dotted);
  };
  if (const bool late = half("pm", "p.m."); late || half("am", "a.m.")) {
    if (hour > 12 || (!has_minutes && unit < 1)) return std::nullopt;
    hour = hour % 12 + 12 * late;
  } else if (!has_minutes) {
    return std::nullopt;
  }
  if (hour > most_hours || minute > 59 || second > 60) return std::nullopt;
  return 3600.0 * hour + 60.0 * minute + second + fraction;
}

// In seconds. The name of a zone is passed over.
std::optional<double> zone_offset_in(Scanner& text) {
  text.spaces();
  if (text.run(is_letter).size() > 5) return std::nullopt;
  const bool west = text.one_of("-");
  if (!west && !text.one_of("+")) return 0;
  int hours = 0, minutes = 0;
  if (text.digits(4, 4, hours)) {
    minutes = hours % 100;
    hours /= 100;
  } else if (!text.digits(1, 2, hours) || (text.one_of(":") && !text.digits(2, 2, minutes))) {
    return std::nullopt;
  }
  if (hours > 23 || minutes > 59) return std::nullopt;
  return (west ? -60.0 : 60.0) * (60 * hours + minutes);
}

struct DateField {
  int value = 0, digits = 0;  // a month's name has none
};

std::optional<int> day_of(std::array<DateField, 3> fields, int count, DateOrder order) {
  auto& [a, b, c] = fields;
  if (count == 2) {  // a month, which stands for its first day
    if (b.digits == 4) std::swap(a, b);
    if (a.digits != 4) return std::nullopt;
    c = {1, 1};
  }
  if (a.digits == 4) {
    order = DateOrder::kYearFirst;
  } else if (a.digits == 0) {
    order = DateOrder::kMonthFirst;
  } else if (b.digits == 0 && (c.digits == 4 || order != DateOrder::kYearFirst)) {
    order = DateOrder::kDayFirst;
  } else if (order == DateOrder::kUnknown) {
    if (c.digits != 4 || (a.value <= 12 && b.value <= 12 && a.value != b.value))
      return std::nullopt;
    order = a.value > 12 ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
  if (order == DateOrder::kMonthFirst) std::swap(a, b);
  if (order != DateOrder::kYearFirst) std::swap(a, c);
  if ((a.digits != 2 && a.digits != 4) || b.digits > 2 || c.digits < 1 || c.digits > 2 ||
      b.value < 1 || b.value > 12 || c.value < 1)
    return std::nullopt;
  const int year = a.digits == 4 ? a.value : a.value + (a.value < 69 ? 2000 : 1900);  // as in POSIX
  const int day = days_since_1970(year, b.value) + c.value - 1;
  return day < days_since_1970(year, b.value + 1) ? std::optional(day) : std::nullopt;
}

}  // namespace

std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::size_t leading_space(std::string_view text) noexcept {
  const auto at = [&](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  if (at(0) < 0xc2) return at(0) == ' ' || (at(0) >= '\t' && at(0) <= '\r');
  if (at(0) == 0xc2) return at(1) == 0xa0 ? 2 : 0;
  const int bytes = at(0) << 16 | at(1) << 8 | at(2);
  const bool is_space = (bytes >= 0xe28080 && bytes <= 0xe2808b) || bytes == 0xe280af ||
                        bytes == 0xe38080 || bytes == 0xefbbbf;
  return is_space ? 3 : 0;
}

std::string_view narrowed(std::string_view text, std::array<char, 256>& room) noexcept {
  if (text.size() > room.size() || text.find('\xef') == text.npos) return text;
  std::size_t size = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool wide = text.substr(i, 2) == "\xef\xbc" && i + 2 < text.size();  // U+FF00 to U+FF3F
    if (wide) i += 2;
    room[size++] = wide ? static_cast<char>((text[i] & 0x3f) + 0x20) : text[i];
  }
  return {room.data(), size};
}

bool same_words(std::string_view a, std::string_view b, bool exactly) noexcept {
  for (Scanner left{a}, right{b};; left.rest.remove_prefix(1), right.rest.remove_prefix(1)) {
    left.spaces();
    right.spaces();
    if (left.rest.empty() || right.rest.empty()) return left.rest.empty() && right.rest.empty();
    if (exactly ? left.rest[0] != right.rest[0] : lowered(left.rest[0]) != lowered(right.rest[0]))
      return false;
  }
}

std::optional<NumberParts> number_parts(std::string_view given) noexcept {
  NumberParts parts{{}, {}, {}, given.size() > 2 && given.front() == '(' && given.back() == ')'};
  Scanner text{parts.negative ? given.substr(1, given.size() - 2) : given};
  text.spaces();
  if (!text.one_of("+") && text.minus()) parts.negative = true;
  const std::string_view all = text.rest;
  std::size_t start = text.run([](char letter) { return !is_digit(letter); }).size();
  if (text.rest.empty()) return std::nullopt;
  const auto before = [&](std::string_view letters) {
    return start > 0 && letters.find(all[start - 1]) != letters.npos;
  };
  if (before(".,") && (start == 1 || !is_letter(all[start - 2]))) --start;
  const std::size_t first = start;
  if (start > 1 && before("-")) parts.negative = true, --start;
  parts.prefix = all.substr(0, start);
  while (!text.run(is_digit).empty()) {
    Scanner ahead = text;
    int ignored = 0;
    if (ahead.one_of(".,") ? !ahead.rest.empty() && !is_digit(ahead.rest[0])
                           : !(ahead.group_mark() && Scanner(ahead).digits(3, 3, ignored)))
      break;
    text = ahead;
  }
  if (Scanner ahead = text; ahead.one_of("eE")) {
    ahead.one_of("+-");
    if (!ahead.run(is_digit).empty()) text = ahead;
  }
  parts.body = all.substr(first, all.size() - text.rest.size() - first);
  if (text.rest == "-") parts.negative = text.minus();
  parts.suffix = text.rest;
  return parts;
}

std::optional<double> value_of(std::string_view body, char decimal_mark) noexcept {
  // strtod gets digits and an exponent, and so no mark that the locale could change.
  char plain[400];
  if (body.size() + 16 > sizeof plain) return std::nullopt;
  char* end = plain;
  Scanner text{body};
  const auto take_digits = [&] {
    const std::string_view found = text.run(is_digit);
    end = std::copy(found.begin(), found.end(), end);
    return static_cast<int>(found.size());
  };
  const int leading = take_digits();
  int group = 3, exponent = 0;
  while (text.one_of(decimal_mark == '.' ? "," : ".") || text.group_mark()) {
    group = take_digits();  // in India, all but the last have two
    if (leading < 1 || leading > 3 || plain[0] == '0' || group < 2 || group > 3)
      return std::nullopt;
  }
  const int decimals = text.one_of({&decimal_mark, 1}) ? take_digits() : 0;
  if (text.one_of("eE")) {
    const bool negative = !text.one_of("+") && text.one_of("-");
    if (!text.digits(1, 6, exponent)) return std::nullopt;
    exponent = negative ? -exponent : exponent;
  }
  if (group != 3 || end == plain || !text.rest.empty()) return std::nullopt;
  *end++ = 'e';
  *std::to_chars(end, end + 12, exponent - decimals).ptr = '\0';
  return std::strtod(plain, nullptr);
}

std::optional<Moment> moment_in(std::string_view given, DateOrder order) noexcept {
  Scanner text{given};
  const auto separator = [&] {
    const bool marked = text.one_of("./-,");
    return text.spaces() || marked;
  };
  text.spaces();
  if (text.name(kWeekdays)) separator();
  std::array<DateField, 3> fields;
  int count = 0;
  for (; count < 3 && !text.rest.empty(); ++count) {
    // Only those who put the day first use points.
    if (count == 1 && order == DateOrder::kUnknown && text.rest[0] == '.')
      order = DateOrder::kDayFirst;
    if (count > 0) separator();
    DateField& field = fields[count];
    field.digits = text.digits(1, 4, field.value);
    if (field.digits == 0) field.value = text.name(kMonths);
    if (field.digits == 0 && field.value == 0) return std::nullopt;
    for (const char* ending : {"st", "nd", "rd", "th"}) text.word(ending);
  }
  const std::optional<int> day = count > 1 ? day_of(fields, count, order) : std::nullopt;
  if (!day) return std::nullopt;
  std::optional<double> seconds = 0.0, offset = 0.0;
  if ((text.one_of("Tt") || separator()) && !text.rest.empty()) {
    if (text.word("at")) text.spaces();
    seconds = seconds_in(text, 24);
    offset = zone_offset_in(text);
  }
  if (!seconds || !offset || !text.rest.empty() || *seconds > 86400.999) return std::nullopt;
  return Moment{(86400.0 * *day + *seconds) / 86400, *offset / 86400};
}

std::optional<double> clock_in(std::string_view given) noexcept {
  Scanner text{given};
  text.spaces();
  const bool negative = text.minus();
  int days = 0;
  bool has_days = false;
  if (Scanner ahead = text; ahead.digits(1, 8, days) && ahead.spaces()) {  // as pandas writes them
    has_days = ahead.word("days") || ahead.word("day");
    ahead.one_of(",");
    ahead.spaces();
    ahead.one_of("+");
    if (has_days) text = ahead;
  }
  const std::optional<double> seconds =
      has_days && text.rest.empty() ? 0.0 : seconds_in(text, 9999);
  if (!seconds || !text.rest.empty()) return std::nullopt;
  if (has_days) return (86400.0 * (negative ? -days : days) + *seconds) / 86400;
  return (negative ? -*seconds : *seconds) / 86400;
}

}  // namespace elmcore
