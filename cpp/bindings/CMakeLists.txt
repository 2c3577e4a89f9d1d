find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# The bindings hold no hot loop, so link-time optimisation would only slow the build. A lower level
# would do harm: the linker takes their copy of a template that the core shares.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

pybind11_add_module(_cpu cpu_module.cpp)
target_link_libraries(_cpu PRIVATE elmcore_cpu)
install(TARGETS _cpu DESTINATION ${SKBUILD_PLATLIB_DIR}/elmcore)

foreach(isa IN LISTS ELMCORE_INSTRUCTION_SETS)
  pybind11_add_module(
    _core_${isa}
    common.cpp module.cpp register_blocks.cpp register_chain.cpp register_config.cpp
    register_dpelm.cpp register_frozen.cpp register_online.cpp register_sdae.cpp
    register_solvers.cpp register_training.cpp)
  set_target_properties(_core_${isa} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(_core_${isa} PRIVATE elmcore_${isa})
  target_compile_definitions(
    _core_${isa}
    PRIVATE ELMCORE_MODULE=_core_${isa} ELMCORE_VERSION="${SKBUILD_PROJECT_VERSION_FULL}"
            ELMCORE_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  install(TARGETS _core_${isa} DESTINATION ${SKBUILD_PLATLIB_DIR}/elmcore)
endforeach()
