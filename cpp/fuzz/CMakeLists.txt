# `python dev.py fuzz` builds and runs this. It needs clang and its sanitizers.
cmake_minimum_required(VERSION 3.21)
project(elmcore_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)

file(GLOB sources CONFIGURE_DEPENDS ../src/kernels/*.cpp ../src/runtime/*.cpp)
foreach(name solvers/gram solvers/moments solvers/online_ridge solvers/running_factor
             training/online_model training/online_readout training/scaling training/sums
             training/targets)
  list(APPEND sources ../src/${name}.cpp)
endforeach()
add_executable(fuzz_model_file fuzz_model_file.cpp ${sources})
target_include_directories(fuzz_model_file PRIVATE ../include)
target_include_directories(fuzz_model_file SYSTEM PRIVATE ${EIGEN_HEADERS})
target_compile_options(fuzz_model_file PRIVATE -O1 -gline-tables-only ${sanitizers})
target_link_options(fuzz_model_file PRIVATE ${sanitizers})
