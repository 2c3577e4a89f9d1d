file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_core ${test_sources})
set_target_properties(test_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(test_core PRIVATE elmcore_core)
# What they test is in the optimised core; this halves their own build.
target_compile_options(test_core PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
foreach(isa IN LISTS ELMCORE_INSTRUCTION_SETS)
  add_test(NAME ${isa} COMMAND test_core)
  set_tests_properties(${isa} PROPERTIES ENVIRONMENT ELMCORE_ISA=${isa})
  if(CMAKE_NM)
    add_test(NAME ${isa}_shares_no_code
             COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${isa}
                     -DOBJECT=$<TARGET_OBJECTS:elmcore_${isa}> -P
                     ${CMAKE_CURRENT_SOURCE_DIR}/shares_no_code.cmake)
  endif()
endforeach()
