// Random numbers from integer arithmetic alone, so a seed means the same on every platform.
#pragma once

#include <cstdint>
#include <cstring>

namespace elmcore {

// SplitMix64 (Steele, Lea and Flood, 2014).
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  // An independent generator. It does not depend on what this one has drawn from others.
  Random spawn(std::uint64_t index) const { return Random(mix(mix(state_) + index)); }

  std::uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15); }

  // In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  // Close to a standard normal: a sum of four uniform numbers, which needs no logarithm and
  // so no platform's libm.
  double bell() {
    const std::uint64_t word = bits();
    const auto sum = (word & 0xffff) + (word >> 16 & 0xffff) + (word >> 32 & 0xffff) + (word >> 48);
    return (static_cast<double>(sum) - 2 * 65535.0) * (1.7320508075688772 / 65536);
  }

  static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

 private:
  std::uint64_t state_;
};

// A number's share of its row's hash. It has no branch, so that a loop over a row is vectorised.
inline std::uint64_t fingerprint_of(std::int64_t col, double value) {
  std::uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  const std::uint64_t mask = -static_cast<std::uint64_t>(value != 0);
  return Random::mix(bits + 0x9e3779b97f4a7c15 * static_cast<std::uint64_t>(col)) & mask;
}

}  // namespace elmcore
