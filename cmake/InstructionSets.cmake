# The instruction sets to build, and their flags. cpp/src/platform/cpu.cpp checks for the same
# features at run time. This defines elmcore_kernels, which brings the objects of all sets.
include(CheckCXXSourceCompiles)

# Asking the compiler is right when cross-compiling, too.
check_cxx_source_compiles(
  "#if !defined(__x86_64__) && !defined(_M_X64)
   #error
   #endif
   int main() {}"
  ELMCORE_X86_64)

if(MSVC)
  set(ELMCORE_FLAGS_avx2 /arch:AVX2)
  set(ELMCORE_FLAGS_avx512 /arch:AVX512)
else()
  set(ELMCORE_FLAGS_avx2 -mavx2 -mfma)
  set(ELMCORE_FLAGS_avx512 -mavx2 -mfma -mavx512f -mavx512dq -mavx512cd -mavx512bw -mavx512vl)
endif()

# A compiler may be newer than its assembler, so each set is tried on its newest instruction.
function(elmcore_try_set isa instruction)
  list(JOIN ELMCORE_FLAGS_${isa} " " CMAKE_REQUIRED_FLAGS)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY) # to link, Zig would build its libc++ for each set
  check_cxx_source_compiles(
    "int main() {
     #if defined(__GNUC__) || defined(__clang__)
       __asm__(\"${instruction}\");
     #endif
     }"
    ELMCORE_ASSEMBLES_${isa})
  if(ELMCORE_ASSEMBLES_${isa})
    set(ELMCORE_INSTRUCTION_SETS ${ELMCORE_INSTRUCTION_SETS} ${isa} PARENT_SCOPE)
  else()
    message(WARNING "This compiler or its assembler lacks ${isa}, so elmcore will be slower on "
                    "processors that have it.")
  endif()
endfunction()

set(ELMCORE_ONLY_ISA "" CACHE STRING "Build this instruction set alone, for a machine that has it")
set(ELMCORE_INSTRUCTION_SETS baseline)
if(ELMCORE_ONLY_ISA)
  set(ELMCORE_INSTRUCTION_SETS ${ELMCORE_ONLY_ISA})
elseif(ELMCORE_X86_64)
  elmcore_try_set(avx2 "vpmaddwd %ymm0, %ymm0, %ymm0")
  elmcore_try_set(avx512 "vpdpbusd %zmm0, %zmm0, %zmm0")
endif()

# The kernels are optimised in any build, so that the small functions which all sets share are
# inlined. MSVC refuses to combine that with the run-time checks of a Debug build.
if(MSVC)
  set(always_optimised /O2 /Ob2)
  string(REGEX REPLACE "[/-]RTC[1csu]+" "" CMAKE_CXX_FLAGS_DEBUG "${CMAKE_CXX_FLAGS_DEBUG}")
  set(CMAKE_MSVC_RUNTIME_CHECKS "") # where CMake 4 keeps them
else()
  set(always_optimised -O3)
endif()

# GCC 12 reports the deliberately undefined registers in its own AVX-512 header. The same code
# is still checked in the builds for the other sets.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  list(APPEND ELMCORE_FLAGS_avx512 -Wno-uninitialized -Wno-maybe-uninitialized)
endif()

add_library(elmcore_kernels INTERFACE)
set(sources ${CMAKE_CURRENT_LIST_DIR}/../cpp/src)
foreach(isa IN LISTS ELMCORE_INSTRUCTION_SETS)
  add_library(elmcore_${isa} OBJECT ${sources}/simd/table.cpp)
  target_include_directories(elmcore_${isa} PRIVATE ${sources})
  target_link_libraries(elmcore_${isa} PRIVATE Eigen3::Eigen)
  target_compile_options(elmcore_${isa} PRIVATE ${ELMCORE_FLAGS_${isa}} ${always_optimised})
  target_compile_definitions(
    elmcore_${isa} PRIVATE ELMCORE_ISA=${isa} ELMCORE_KERNELS=${isa}_kernels Eigen=Eigen_${isa})
  target_sources(elmcore_kernels INTERFACE $<TARGET_OBJECTS:elmcore_${isa}>)
  target_compile_definitions(elmcore_kernels INTERFACE ELMCORE_HAS_${isa})
endforeach()
