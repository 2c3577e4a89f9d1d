cmake_minimum_required(VERSION 3.21...4.1)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(elmcore VERSION ${version} LANGUAGES CXX)

option(ELMCORE_BUILD_LIBRARY "Build the library for C and C++" ON)
option(ELMCORE_BUILD_TESTS "Build the C++ tests" OFF)
option(ELMCORE_BUNDLE_RUNTIME "Put a private libstdc++ into the static library; needs GCC" OFF)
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
  add_compile_options(/W3 /permissive- /bigobj /utf-8 $<$<BOOL:${ELMCORE_WERROR}>:/WX>)
else()
  # GCC takes a file of a unity build for a header, and warns of its private types.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  # So that --gc-sections drops the training code from a static program that only predicts.
  add_compile_options(-ffunction-sections -fdata-sections)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${ELMCORE_WERROR}>:-Werror>)
endif()

add_compile_definitions($<$<BOOL:${WIN32}>:NOMINMAX>)

find_package(Threads REQUIRED)
include(cmake/Eigen.cmake)
include(cmake/InstructionSets.cmake)

# All but the kernels is built once, for the baseline, in memory that is aligned for any set.
add_library(elmcore_core STATIC)
target_include_directories(elmcore_core PUBLIC cpp/src)
# Its Eigen has a name of its own, so that a program with another can link the static library.
target_compile_definitions(elmcore_core PUBLIC EIGEN_MAX_ALIGN_BYTES=64 Eigen=Eigen_core)
target_link_libraries(elmcore_core PUBLIC Eigen3::Eigen Threads::Threads PRIVATE elmcore_kernels)
target_precompile_headers(elmcore_core PRIVATE <Eigen/Core>)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/simd/")
target_sources(elmcore_core PRIVATE ${core_sources})
# Instantiating Eigen is most of the build, and files that are compiled together share some of it.
# Larger batches would make the rebuild after an edit slow.
set_target_properties(elmcore_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 4)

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
