# Uses the installed package as an outside project does. Each step is a function in steps.cmake.
function(spillway_add_package_test step)
  add_test(NAME package.${step} COMMAND ${CMAKE_COMMAND}
    -Dstep=${step}
    -Dconfig=$<CONFIG>
    -Dbuild_dir=${PROJECT_BINARY_DIR}
    -Dwork_dir=${CMAKE_CURRENT_BINARY_DIR}/work
    -Dgenerator=${CMAKE_GENERATOR}
    -Dcompiler=${CMAKE_CXX_COMPILER}
    -Dflags=${CMAKE_CXX_FLAGS}
    -Dhas_mpi=${spillway_has_mpi}
    "-Dmpi_includes=${MPI_C_INCLUDE_DIRS}"
    -Dreadelf=${CMAKE_READELF}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/steps.cmake)
  set_tests_properties(package.${step} PROPERTIES LABELS package TIMEOUT 600 ${ARGN})
endfunction()

spillway_add_package_test(install FIXTURES_SETUP package)
spillway_add_package_test(headers FIXTURES_REQUIRED package)
spillway_add_package_test(consumer FIXTURES_REQUIRED package)

set(ways install pkg-config)
if(SPILLWAY_ALL_TESTS)
  list(APPEND ways tarball deb)
endif()
foreach(way IN LISTS ways)
  add_test(NAME package.classify_${way}
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check_classify.sh ${way} ${PROJECT_BINARY_DIR})
  set_tests_properties(package.classify_${way} PROPERTIES
    LABELS package TIMEOUT 600 SKIP_RETURN_CODE 77 RESOURCE_LOCK install_manifest)
endforeach()

# Never built here: it gives clang-tidy and editors the consumer's flags.
add_library(spillway_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(spillway_consumer PRIVATE spillway::spillway)
spillway_set_flags(spillway_consumer)
