// Which instruction sets may run here. Compiled for the baseline, apart from the core.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace elmcore {

// What an x86 processor and its operating system report.
struct CpuReport {
  std::uint32_t leaf1_ecx = 0;
  std::uint32_t leaf7_ebx = 0;
  std::uint64_t saved_registers = 0;  // XCR0
};

// Names from "baseline", "avx2" and "avx512", lowest first. A set counts only if the
// operating system also saves its registers.
std::vector<std::string> usable_instruction_sets(const CpuReport& report);
// Those of this processor that were built. Throws std::runtime_error if there is none.
std::vector<std::string> usable_instruction_sets();

// The highest usable one that ELMCORE_ISA allows. Throws std::invalid_argument if that names none.
std::string choose_instruction_set();

}  // namespace elmcore
