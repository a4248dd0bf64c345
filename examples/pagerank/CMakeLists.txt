add_executable(pagerank pagerank.cpp)
target_link_libraries(pagerank PRIVATE spillway::spillway)
spillway_set_flags(pagerank)

if(SPILLWAY_TESTS)
  include(ExampleTest)
  # Node 3 dangles. The scores are [800, 1140, 2109] / 4049.
  set(tiny ${CMAKE_CURRENT_BINARY_DIR}/tiny.mtx)
  file(WRITE ${tiny} "%%MatrixMarket matrix coordinate pattern general\n3 3 3\n1 2\n1 3\n2 3\n")
  spillway_add_example_test(pagerank tiny ${tiny}
    "node 3: 0\\.520869350\nnode 2: 0\\.281551000\nnode 1: 0\\.197579649\n")
  spillway_add_example_test(pagerank karate ${SPILLWAY_DATA_DIR}/mtx/karate.mtx
    "node 34: 0\\.100919182\nnode 1: 0\\.096997285\n")
endif()
