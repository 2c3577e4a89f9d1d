// Rows of numbers from standard input, with spaces or tabs between them.
#pragma once

#include <iostream>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// Calls visit(row) for each line that is not blank.
template <class Visit>
void for_each_row(std::size_t width, const Visit& visit) {
  int number = 0;
  for (std::string line; std::getline(std::cin, line);) {
    ++number;
    std::istringstream words(line);
    if ((words >> std::ws).eof()) continue;
    const std::vector<double> row(std::istream_iterator<double>(words), {});
    if (!words.eof() || row.size() != width) {
      throw std::runtime_error("line " + std::to_string(number) + " must hold " +
                               std::to_string(width) + " numbers, with spaces or tabs between");
    }
    visit(row);
  }
}
