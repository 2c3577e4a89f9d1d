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
include(../../cmake/InstructionSets.cmake)

include_directories(../include ../library/include)
link_libraries(Eigen3::Eigen Threads::Threads)
add_compile_options(${ELMCORE_FLAGS_${ELMCORE_ONLY_ISA}} -gline-tables-only -fsanitize=${SANITIZERS}
                    -fno-sanitize-recover=all -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/unchecked.txt)
add_compile_definitions(ELMCORE_BUILT_SETS="${ELMCORE_ONLY_ISA}")
add_link_options(-fsanitize=${SANITIZERS})

# Optimising takes twice as long as compiling, and pays only where the work is done.
file(GLOB product_sources CONFIGURE_DEPENDS ../src/kernels/*product.cpp ../src/kernels/*gram.cpp)
add_library(products OBJECT ${product_sources})
target_compile_options(products PRIVATE -O1)
file(GLOB core_sources CONFIGURE_DEPENDS ../src/*/*.cpp ../library/module*.cpp)
list(REMOVE_ITEM core_sources ${product_sources})
add_library(core OBJECT ${core_sources})

file(GLOB test_sources CONFIGURE_DEPENDS ../tests/*.cpp)
add_library(core_tests OBJECT ${test_sources})
set_source_files_properties(../tests/plain.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=all")
target_compile_definitions(core_tests PRIVATE ELMCORE_SANITIZED)
add_executable(checks linked_module.cpp ../library/c_api.cpp ../library/tests/test_library.cpp)
set_target_properties(checks PROPERTIES UNITY_BUILD OFF)
target_compile_definitions(checks PRIVATE ELMCORE_VERSION="0")
target_link_libraries(checks PRIVATE core_tests core products)

add_executable(fuzz_model_file EXCLUDE_FROM_ALL fuzz_model_file.cpp)
target_link_options(fuzz_model_file PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz_model_file PRIVATE core products)
