# The manual's code, as one program. CONTRIBUTING.md says how each kind of block is treated.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set(source ${CMAKE_CURRENT_BINARY_DIR}/manual.cpp)
add_executable(spillway-test-manual ${source})
spillway_set_flags(spillway-test-manual)
# Blocks leave results unused and reuse names. They run once on small matrices, so -O0 is enough.
target_compile_options(spillway-test-manual PRIVATE -O0 -Wno-unused -Wno-shadow)
target_link_libraries(spillway-test-manual PRIVATE spillway::spillway)

set(parts "")
if(SPILLWAY_CUDA)
  list(APPEND parts cuda)
  target_link_libraries(spillway-test-manual PRIVATE CUDA::cublas)
endif()
if(spillway_has_mpi)
  list(APPEND parts mpi)
  target_link_libraries(spillway-test-manual PRIVATE MPI::MPI_C)
endif()

add_custom_command(OUTPUT ${source}
  COMMAND ${CMAKE_COMMAND} "-Dpages=${pages}" "-Dparts=${parts}" -Doutput=${source}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake
  DEPENDS ${pages} extract.cmake manual.cpp.in VERBATIM)

# The files that the pages read. Gzip is known by its first bytes, so plain text serves.
set(here ${CMAKE_CURRENT_BINARY_DIR})
file(WRITE ${here}/people.csv "name,age,income\nAda,36,1200\nAlan,41,900\n")
foreach(graph links.mtx web.mtx.gz)
  file(WRITE ${here}/${graph} "%%MatrixMarket matrix coordinate pattern general\n2 2 2\n1 2\n2 1\n")
endforeach()

add_test(NAME docs.manual COMMAND spillway-test-manual)
set_tests_properties(docs.manual PROPERTIES ENVIRONMENT SPILLWAY_DEVICES=cpu TIMEOUT 300)
