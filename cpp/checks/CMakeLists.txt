# The core for one instruction set, with sanitizers and Eigen's assertions, and the programs that
# drive it. `python dev.py sanitize` and `python dev.py fuzz` build and run them. It needs clang.
cmake_minimum_required(VERSION 3.21)
project(elmcore_checks LANGUAGES CXX)

set(SANITIZERS address,undefined CACHE STRING "What follows -fsanitize=")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
find_package(Threads REQUIRED)
include(../../cmake/Eigen.cmake)

include_directories(../src ../library/include)
link_libraries(Eigen3::Eigen Threads::Threads)
add_compile_options(-gline-tables-only -fsanitize=${SANITIZERS} -fno-sanitize-recover=all
                    -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/unchecked.txt)
add_link_options(-fsanitize=${SANITIZERS})
# Optimising takes twice as long as compiling, and pays only where the work is done.
include(../../cmake/InstructionSets.cmake)
target_compile_options(elmcore_${ELMCORE_ONLY_ISA} PRIVATE -O1)

add_compile_definitions(EIGEN_MAX_ALIGN_BYTES=64 ELMCORE_HAS_${ELMCORE_ONLY_ISA} ELMCORE_VERSION="0")
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ../src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/simd/")
file(GLOB library_sources CONFIGURE_DEPENDS ../library/*.cpp)
add_library(core OBJECT ${core_sources} ${library_sources})

file(GLOB test_sources CONFIGURE_DEPENDS ../tests/*.cpp)
add_library(core_tests OBJECT ${test_sources})
set_source_files_properties(../tests/plain.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
target_compile_definitions(core_tests PRIVATE ELMCORE_SANITIZED)
add_executable(checks ../library/tests/test_library.cpp)
target_link_libraries(checks PRIVATE core_tests core elmcore_kernels)

foreach(fuzzer fuzz_model_file fuzz_cells)
  add_executable(${fuzzer} EXCLUDE_FROM_ALL ${fuzzer}.cpp)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${fuzzer} PRIVATE core elmcore_kernels)
endforeach()
