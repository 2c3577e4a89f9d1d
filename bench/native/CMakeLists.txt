cmake_minimum_required(VERSION 3.21)
project(elmcore_latency LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(elmcore REQUIRED)
foreach(name latency updates)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE elmcore::elmcore)
endforeach()
