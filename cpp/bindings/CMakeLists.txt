if(NOT PYBIND11_USE_CROSSCOMPILING) # another system's Python cannot run
  set(interpreter Interpreter)
endif()
find_package(Python REQUIRED COMPONENTS ${interpreter} Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# The bindings hold no hot loop, so link-time optimisation would only slow the build.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_elmcore ${sources})
set_target_properties(_elmcore PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(_elmcore PRIVATE elmcore_core)
target_compile_definitions(
  _elmcore PRIVATE ELMCORE_VERSION="${SKBUILD_PROJECT_VERSION_FULL}"
                   ELMCORE_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
install(TARGETS _elmcore DESTINATION ${SKBUILD_PLATLIB_DIR}/elmcore)
