# Installs the shared library, the public headers and the files for CMake and pkg-config.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The library records where its dependencies are, so that its users need not look for them.
set_target_properties(spillway PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(SPILLWAY_CUDA)
  # That leaves out folders which the compiler searches by itself, though the loader may not. The
  # toolkit's stubs stay out: they would shadow the driver.
  get_filename_component(spillway_cuda_runtime_dir "${CUDA_cudart_LIBRARY}" DIRECTORY)
  set_property(TARGET spillway APPEND PROPERTY INSTALL_RPATH ${spillway_cuda_runtime_dir})
endif()

install(TARGETS spillway EXPORT spillway-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(layer IN LISTS spillway_layers)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${layer}/include/spillway TYPE INCLUDE
          FILES_MATCHING PATTERN "*.hpp")
endforeach()

set(spillway_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/spillway)
install(EXPORT spillway-targets NAMESPACE spillway:: DESTINATION ${spillway_package_dir})
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/spillway-config.cmake.in
  ${PROJECT_BINARY_DIR}/package/spillway-config.cmake
  INSTALL_DESTINATION ${spillway_package_dir} NO_SET_AND_CHECK_MACRO)
# Like the SOVERSION, compatibility ends with the minor version.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/spillway-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/spillway-config.cmake
              ${PROJECT_BINARY_DIR}/package/spillway-config-version.cmake
        DESTINATION ${spillway_package_dir})

file(RELATIVE_PATH spillway_pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_PREFIX})
configure_file(${CMAKE_CURRENT_LIST_DIR}/spillway.pc.in package/spillway.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/spillway.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
