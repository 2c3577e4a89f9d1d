// Runs every test, or those whose names start with the argument.
#include <cstdio>
#include <string_view>

#include "check.hpp"

int main(int argc, char** argv) {
  const std::string_view start = argc > 1 ? argv[1] : "";
  int passed = 0, failed = 0;
  for (const auto& [name, test] : all_tests) {
    if (std::string_view(name).substr(0, start.size()) != start) continue;
    try {
      test();
      ++passed;
    } catch (const std::exception& error) {
      std::printf("FAILED %s: %s\n", name, error.what());
      ++failed;
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed != 0 || passed == 0;
}
