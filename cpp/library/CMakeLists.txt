if(SKBUILD) # a wheel moves between systems, and not every one searches lib64
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(elmcore_interface OBJECT guard.cpp description.cpp predictors.cpp fits.cpp learners.cpp solvers.cpp)
set_target_properties(elmcore_interface PROPERTIES UNITY_BUILD ON)
target_include_directories(elmcore_interface PRIVATE include)
target_link_libraries(elmcore_interface PRIVATE elmcore_core)
target_compile_definitions(elmcore_interface PRIVATE ELMCORE_VERSION="${PROJECT_VERSION}")

add_library(elmcore SHARED $<TARGET_OBJECTS:elmcore_interface>)
set_target_properties(elmcore PROPERTIES SOVERSION 0)
target_link_libraries(elmcore PRIVATE elmcore_core)

# What a program in C must link as well.
set(runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
list(TRANSFORM runtime PREPEND -l)
list(APPEND runtime $<$<BOOL:${UNIX}>:-pthread>)
set(parts interface core ${ELMCORE_INSTRUCTION_SETS})
list(TRANSFORM parts PREPEND elmcore_)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
if(ELMCORE_BUNDLE_RUNTIME)
  set(script ${PROJECT_SOURCE_DIR}/cmake/BundleRuntime.cmake)
  add_custom_command(
    OUTPUT bundled.o
    COMMAND ${CMAKE_COMMAND} -DCOMPILER=${CMAKE_CXX_COMPILER} -DNM=${CMAKE_NM}
            -DOBJCOPY=${CMAKE_OBJCOPY} "-DOBJECTS=${objects}" -DOUTPUT=bundled.o -P ${script}
    DEPENDS ${parts} ${objects} ${script}
    VERBATIM)
  set(objects bundled.o)
  list(REMOVE_ITEM runtime -lstdc++)
endif()
add_library(elmcore_static STATIC ${objects})
target_link_libraries(elmcore_static INTERFACE ${runtime})
set_target_properties(elmcore_static PROPERTIES EXPORT_NAME static LINKER_LANGUAGE CXX)

add_library(elmcore::elmcore ALIAS elmcore)
add_library(elmcore::static ALIAS elmcore_static)
file(RELATIVE_PATH up /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
list(JOIN runtime " " runtime)
foreach(target elmcore elmcore_static)
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                                                 "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  file(GENERATE OUTPUT ${target}.pc CONTENT "prefix=\${pcfiledir}/${up}
Name: ${target}
Description: Extreme learning machines and their solvers
Version: ${PROJECT_VERSION}
Cflags: -I\${prefix}${CMAKE_INSTALL_INCLUDEDIR}
Libs: -L\${prefix}${CMAKE_INSTALL_LIBDIR} -l${target} $<$<STREQUAL:${target},elmcore_static>:${runtime}>
")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${target}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/elmcore)
write_basic_package_version_file(elmcoreConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS elmcore elmcore_static EXPORT elmcore)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT elmcore NAMESPACE elmcore:: FILE elmcoreConfig.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/elmcoreConfigVersion.cmake DESTINATION ${package_folder})
