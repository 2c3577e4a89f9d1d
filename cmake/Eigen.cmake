# Defines Eigen3::Eigen. A build that names a Python_EXECUTABLE, as pip's does, takes the headers
# from that Python's packages, unless Eigen3_DIR is given. Any other looks for an installed Eigen.
if(Python_EXECUTABLE AND NOT Eigen3_DIR AND NOT DEFINED ENV{Eigen3_DIR})
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import sys; print(';'.join(sys.path[1:]), end='')"
    OUTPUT_VARIABLE python_path
    COMMAND_ERROR_IS_FATAL ANY)
  # Not cached: pip's build environments do not last.
  find_path(
    eigen_headers Eigen/Core
    PATHS ${python_path}
    PATH_SUFFIXES eigency/eigen
    NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)
  add_library(Eigen3::Eigen INTERFACE IMPORTED)
  target_include_directories(Eigen3::Eigen INTERFACE "${eigen_headers}")
else()
  find_package(Eigen3 REQUIRED NO_MODULE)
endif()
