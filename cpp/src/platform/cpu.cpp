#include "platform/cpu.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(_M_X64)
#include <intrin.h>
#endif
#if defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace elmcore {
namespace {

constexpr std::uint32_t kOsXsave = 1u << 27;
constexpr std::uint32_t kFmaAndAvx = 1u << 12 | 1u << 28 | kOsXsave;
constexpr std::uint32_t kAvx2 = 1u << 5;
constexpr std::uint32_t kAvx512 =
    1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;  // F DQ CD BW VL
constexpr std::uint32_t kVnni = 1u << 11;
constexpr std::uint64_t kYmmSaved = 0x06;
constexpr std::uint64_t kZmmSaved = 0xe6;

constexpr bool has_all(std::uint64_t bits, std::uint64_t wanted) {
  return (bits & wanted) == wanted;
}

CpuReport probe() {
  CpuReport report;
#if defined(__x86_64__)
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx)) report.leaf1_ecx = ecx;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) {
    report.leaf7_ebx = ebx;
    report.leaf7_ecx = ecx;
  }
  if (report.leaf1_ecx & kOsXsave) {
    __asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    report.saved_registers = eax;
  }
#elif defined(_M_X64)
  int registers[4];
  __cpuid(registers, 0);
  if (registers[0] < 7) return report;
  __cpuid(registers, 1);
  report.leaf1_ecx = static_cast<std::uint32_t>(registers[2]);
  __cpuidex(registers, 7, 0);
  report.leaf7_ebx = static_cast<std::uint32_t>(registers[1]);
  if (report.leaf1_ecx & kOsXsave) report.saved_registers = _xgetbv(0);
#endif
#if defined(__APPLE__)
  // macOS saves these registers only from their first use on.
  int offered = 0;
  std::size_t size = sizeof offered;
  if (sysctlbyname("hw.optional.avx512f", &offered, &size, nullptr, 0) == 0 && offered)
    report.saved_registers |= kZmmSaved;
#endif
  return report;
}

struct Built {
  const char* name;
  simd::Kernels (*kernels)();
};
constexpr Built kBuilt[] = {
#if defined(ELMCORE_HAS_baseline)
    {"baseline", simd::baseline_kernels},
#endif
#if defined(ELMCORE_HAS_avx2)
    {"avx2", simd::avx2_kernels},
#endif
#if defined(ELMCORE_HAS_avx512)
    {"avx512", simd::avx512_kernels},
#endif
};

const Built* built(std::string_view name) {
  const auto named = [&](const Built& set) { return set.name == name; };
  const Built* found = std::find_if(std::begin(kBuilt), std::end(kBuilt), named);
  return found == std::end(kBuilt) ? nullptr : found;
}

}  // namespace

bool simd::has_vnni() {
  static const bool found = has_all(probe().leaf7_ecx, kVnni);
  return found;
}

std::vector<std::string> usable_instruction_sets(const CpuReport& report) {
  std::vector<std::string> sets{"baseline"};
  if (!has_all(report.leaf1_ecx, kFmaAndAvx) || !has_all(report.leaf7_ebx, kAvx2) ||
      !has_all(report.saved_registers, kYmmSaved)) {
    return sets;
  }
  sets.emplace_back("avx2");
  if (has_all(report.leaf7_ebx, kAvx512) && has_all(report.saved_registers, kZmmSaved)) {
    sets.emplace_back("avx512");
  }
  return sets;
}

std::vector<std::string> usable_instruction_sets() {
  std::vector<std::string> sets = usable_instruction_sets(probe());
  const auto absent = [](const std::string& name) { return !built(name); };
  sets.erase(std::remove_if(sets.begin(), sets.end(), absent), sets.end());
  return sets;
}

simd::Kernels choose_kernels() {
  const std::vector<std::string> known{"baseline", "avx2", "avx512"};
  const std::vector<std::string> usable = usable_instruction_sets();
  const char* given = std::getenv("ELMCORE_ISA");  // NOLINT(concurrency-mt-unsafe): only read
  std::string ceiling = given ? given : "";
  constexpr char kSpace[] = " \t\n\v\f\r";
  ceiling.erase(0, ceiling.find_first_not_of(kSpace));
  if (ceiling.empty()) ceiling = known.back();
  ceiling.erase(ceiling.find_last_not_of(kSpace) + 1);
  for (char& letter : ceiling)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto highest = std::find(known.begin(), known.end(), ceiling);
  if (highest == known.end()) {
    throw std::invalid_argument("ELMCORE_ISA must be one of baseline, avx2, avx512; got '" +
                                ceiling + "'");
  }
  const auto best = std::find_first_of(usable.rbegin(), usable.rend(), known.begin(), highest + 1);
  if (best == usable.rend()) {
    throw std::invalid_argument(std::string("this build of elmcore needs ") + kBuilt[0].name +
                                ", which the processor or ELMCORE_ISA rules out");
  }
  const Built& set = *built(*best);
  simd::Kernels chosen = set.kernels();
  chosen.name = set.name;
  return chosen;
}

}  // namespace elmcore
