cmake_minimum_required(VERSION 3.21)
project(elmcore_c_example LANGUAGES C)

find_package(elmcore REQUIRED)
add_executable(predict predict.c)
target_link_libraries(predict PRIVATE elmcore::static)
