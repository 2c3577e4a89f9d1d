if(SKBUILD) # a wheel moves between systems, and not every one searches lib64
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(elmcore SHARED guard.cpp models.cpp solvers.cpp)
add_library(elmcore::elmcore ALIAS elmcore)
set_target_properties(elmcore PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 UNITY_BUILD ON)
target_include_directories(elmcore PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                                          "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(elmcore PRIVATE elmcore_core)
target_compile_definitions(elmcore PRIVATE ELMCORE_VERSION="${PROJECT_VERSION}")

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/elmcore)
write_basic_package_version_file(elmcoreConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS elmcore EXPORT elmcore)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT elmcore NAMESPACE elmcore:: FILE elmcoreConfig.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/elmcoreConfigVersion.cmake DESTINATION ${package_folder})
