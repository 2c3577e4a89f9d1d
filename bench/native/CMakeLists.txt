cmake_minimum_required(VERSION 3.21)
project(elmcore_latency LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(elmcore REQUIRED)
add_executable(latency latency.cpp)
target_link_libraries(latency PRIVATE elmcore::elmcore)
