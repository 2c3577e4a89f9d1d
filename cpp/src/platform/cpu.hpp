// Which instruction sets may run here, and the kernels of the best.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "simd/kernels.hpp"

namespace elmcore {

// What an x86 processor and its operating system report.
struct CpuReport {
  std::uint32_t leaf1_ecx = 0;
  std::uint32_t leaf7_ebx = 0;
  std::uint64_t saved_registers = 0;  // XCR0
  std::uint32_t leaf7_ecx = 0;
};

// Names from "baseline", "avx2" and "avx512", lowest first. A set counts only if the
// operating system also saves its registers.
std::vector<std::string> usable_instruction_sets(const CpuReport& report);
// Those of this processor that were built.
std::vector<std::string> usable_instruction_sets();

// Of the highest usable one that ELMCORE_ISA allows. Throws std::invalid_argument if that names
// none.
simd::Kernels choose_kernels();

// The same, chosen once. An entry point calls the above first, to report a failure.
// NOLINTNEXTLINE(bugprone-exception-escape)
inline const simd::Kernels& kernels() noexcept {
  static const simd::Kernels chosen = choose_kernels();
  return chosen;
}
template <class T>
const simd::KernelsOf<T>& kernels() noexcept {
  return kernels();
}

}  // namespace elmcore
