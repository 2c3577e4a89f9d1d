# One program for each instruction set. Run only those that the processor has.
file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
foreach(isa IN LISTS ELMCORE_INSTRUCTION_SETS)
  add_executable(test_${isa} ${test_sources})
  set_target_properties(test_${isa} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(test_${isa} PRIVATE elmcore_${isa} elmcore_cpu)
  # What they test is in the optimised core; this halves their own build.
  target_compile_options(test_${isa} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
  add_test(NAME ${isa} COMMAND test_${isa})
endforeach()
