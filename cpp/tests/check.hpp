// Just enough of a test framework to need no download.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

inline std::vector<std::pair<const char*, void (*)()>> all_tests;

#define TEST(name)                                                        \
  void name();                                                            \
  const bool name##_listed = (all_tests.emplace_back(#name, name), true); \
  void name()

#define CHECK(...)    \
  if (!(__VA_ARGS__)) \
  throw std::runtime_error(std::string(__FILE__ ":") + std::to_string(__LINE__) + ": " #__VA_ARGS__)

template <class Exception, class Work>
bool throws(const Work& work) {
  try {
    work();
  } catch (const Exception&) {
    return true;
  }
  return false;
}
