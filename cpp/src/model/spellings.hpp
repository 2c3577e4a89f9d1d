// Numbers, dates and times of day as people write them. docs/tables.md lists the spellings.
// Nothing here allocates, or depends on the locale.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace elmcore {

// Without the spaces, tabs and line ends around it.
std::string_view trimmed(std::string_view text) noexcept;
// The bytes of the space that the text starts with, such as a no-break one, or 0.
std::size_t leading_space(std::string_view text) noexcept;
// With ASCII in place of its fullwidth forms, which may take the `room`.
std::string_view narrowed(std::string_view text, std::array<char, 256>& room) noexcept;
// But for spaces and, unless `exactly`, the case of ASCII letters.
bool same_words(std::string_view a, std::string_view b, bool exactly = false) noexcept;

// In "-$1,200.50 net", the body is "1,200.50".
struct NumberParts {
  std::string_view prefix, body, suffix;
  bool negative;
};
// Nothing without a digit.
std::optional<NumberParts> number_parts(std::string_view text) noexcept;
// Nothing unless all other marks group thousands.
std::optional<double> value_of(std::string_view body, char decimal_mark) noexcept;

enum class DateOrder { kUnknown, kDayFirst, kMonthFirst, kYearFirst };

struct Moment {
  double days;    // since 1970, by the clock as written
  double offset;  // of its zone, in days
};
// The order counts only where the text does not show it.
std::optional<Moment> moment_in(std::string_view text, DateOrder order) noexcept;
// A time of day or a duration, in days.
std::optional<double> clock_in(std::string_view text) noexcept;

}  // namespace elmcore
