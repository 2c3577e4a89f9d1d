#include "elmcore/training/corruption.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace elmcore {

template <class T>
Index corrupt(const Corruption& corruption, const T* clean, T* noisy, Index size, Random random) {
  std::copy_n(clean, size, noisy);
  if (const double deviation = corruption.gaussian; deviation > 0) {
    for (Index i = 0; i < size; ++i) noisy[i] += static_cast<T>(deviation * random.bell());
  }
  // One 16-bit draw decides a value's fate: 1 below `salt`, else 0 below `changed`.
  const double mean = corruption.salt_and_pepper;
  const double flipped = mean + std::min(mean, 1 - mean) * (2 * random.uniform() - 1);
  const auto salt = static_cast<int>(std::lround(0x1p16 * flipped / 2));
  const auto changed =
      static_cast<int>(std::lround(0x1p16 * (flipped + (1 - flipped) * corruption.masking)));
  constexpr Index kChunk = 256;
  Index nonzeros = 0;
  for (Index first = 0; first < size; first += kChunk) {
    const Index count = std::min(kChunk, size - first);
    std::uint64_t words[kChunk / 4];
    std::uint16_t draws[kChunk];
    for (Index i = 0; i < ceil_div(count, 4); ++i) words[i] = random.bits();
    std::memcpy(draws, words, sizeof(std::uint16_t) * static_cast<std::size_t>(count));
    int kept = 0;
    for (Index i = 0; i < count; ++i) {
      // Arithmetic, not a branch, so that compilers vectorise it.
      const T value =
          noisy[first + i] * static_cast<T>(draws[i] >= changed) + static_cast<T>(draws[i] < salt);
      noisy[first + i] = value;
      kept += value != 0;
    }
    nonzeros += kept;
  }
  return nonzeros;
}

template Index corrupt(const Corruption&, const float*, float*, Index, Random);
template Index corrupt(const Corruption&, const double*, double*, Index, Random);

}  // namespace elmcore
