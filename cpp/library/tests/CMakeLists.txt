# Built against the installed library, by tests/shipping/test_embedding.py. It needs glibc.
cmake_minimum_required(VERSION 3.21)
project(elmcore_library_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(elmcore REQUIRED)
find_package(Threads REQUIRED)
add_library(counters SHARED counters.cpp)
add_executable(test_library test_library.cpp test_real_time.cpp ../../tests/main.cpp)
target_link_libraries(test_library PRIVATE counters elmcore::elmcore Threads::Threads)
