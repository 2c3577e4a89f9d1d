# libelmcore, and beside it one module for each instruction set, which it loads at run time.
if(SKBUILD) # a wheel moves between systems, and not every one searches lib64
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The version in a module's name keeps a library from loading another release's.
set(module_prefix "elmcore-${PROJECT_VERSION}-")

add_library(elmcore SHARED c_api.cpp dispatch.cpp)
add_library(elmcore::elmcore ALIAS elmcore)
set_target_properties(elmcore PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(elmcore PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                                          "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(elmcore PRIVATE elmcore_cpu ${CMAKE_DL_LIBS})
target_compile_definitions(
  elmcore
  PRIVATE ELMCORE_VERSION="${PROJECT_VERSION}" ELMCORE_MODULE_PREFIX="${module_prefix}"
          ELMCORE_MODULE_SUFFIX="${CMAKE_SHARED_MODULE_SUFFIX}")

if(WIN32)
  set(module_folder ${CMAKE_INSTALL_BINDIR})
else()
  set(module_folder ${CMAKE_INSTALL_LIBDIR})
endif()
foreach(isa IN LISTS ELMCORE_INSTRUCTION_SETS)
  add_library(module_${isa} MODULE module.cpp module_models.cpp module_solvers.cpp)
  set_target_properties(module_${isa} PROPERTIES PREFIX "" OUTPUT_NAME ${module_prefix}${isa}
                                                 UNITY_BUILD ON)
  target_include_directories(module_${isa} PRIVATE include)
  target_link_libraries(module_${isa} PRIVATE elmcore_${isa})
  add_dependencies(elmcore module_${isa})
  install(TARGETS module_${isa} DESTINATION ${module_folder})
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/elmcore)
write_basic_package_version_file(elmcoreConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS elmcore EXPORT elmcore)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT elmcore NAMESPACE elmcore:: FILE elmcoreConfig.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/elmcoreConfigVersion.cmake DESTINATION ${package_folder})
