cmake_minimum_required(VERSION 3.21...4.1)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(elmcore VERSION ${version} LANGUAGES CXX)

option(ELMCORE_BUILD_LIBRARY "Build the library for C and C++" ON)
option(ELMCORE_BUILD_TESTS "Build the C++ tests" OFF)
option(ELMCORE_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(MSVC)
  add_compile_options(/W3 /bigobj /utf-8 $<$<BOOL:${ELMCORE_WERROR}>:/WX>)
else()
  # GCC takes a file of a unity build for a header, and warns of its private types.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${ELMCORE_WERROR}>:-Werror>)
endif()

find_package(Threads REQUIRED)
include(cmake/Eigen.cmake)
include(cmake/InstructionSets.cmake)

add_library(elmcore_cpu STATIC cpp/src/kernels/cpu.cpp)
target_include_directories(elmcore_cpu PUBLIC cpp/include)
list(JOIN ELMCORE_INSTRUCTION_SETS " " built_sets)
target_compile_definitions(elmcore_cpu PRIVATE ELMCORE_BUILT_SETS="${built_sets}")

# One whole core for each instruction set. Eigen's templates, built with different flags, must
# never meet in one binary.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/cpu\\.cpp$")
# Instantiating Eigen is most of the build, and files that are compiled together share some of it.
# Those with the hottest loops stay alone, where the compiler inlines most freely.
set(hot_sources ${core_sources})
list(FILTER hot_sources INCLUDE REGEX
     "/src/(kernels|runtime)/|fista_iteration|active_set|running_factor|denoising_step|corruption|moments")
set_source_files_properties(${hot_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
foreach(isa IN LISTS ELMCORE_INSTRUCTION_SETS)
  add_library(elmcore_${isa} STATIC ${core_sources})
  set_target_properties(elmcore_${isa} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 15)
  target_include_directories(elmcore_${isa} PUBLIC cpp/include)
  target_compile_options(elmcore_${isa} PUBLIC ${ELMCORE_FLAGS_${isa}})
  target_link_libraries(elmcore_${isa} PUBLIC Eigen3::Eigen Threads::Threads)
  target_precompile_headers(elmcore_${isa} PRIVATE <Eigen/Core>)
endforeach()

if(SKBUILD)
  add_subdirectory(cpp/bindings)
endif()
if(ELMCORE_BUILD_LIBRARY)
  add_subdirectory(cpp/library)
endif()
if(ELMCORE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
