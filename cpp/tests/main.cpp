#include <cstdio>

#include "check.hpp"

int main() {
  int failed = 0;
  for (const auto& [name, test] : all_tests) {
    try {
      test();
    } catch (const std::exception& error) {
      std::printf("FAILED %s: %s\n", name, error.what());
      ++failed;
    }
  }
  std::printf("%d passed, %d failed\n", static_cast<int>(all_tests.size()) - failed, failed);
  return failed != 0;
}
