spillway_add_example(pagerank)

if(SPILLWAY_TESTS)
  # Node 3 dangles. The scores are [800, 1140, 2109] / 4049.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/tiny.mtx
    "%%MatrixMarket matrix coordinate pattern general\n3 3 3\n1 2\n1 3\n2 3\n")
  spillway_check_example(pagerank tiny ARGS tiny.mtx
    OUTPUT "node 3: 0\\.520869350\nnode 2: 0\\.281551000\nnode 1: 0\\.197579649\n")
  spillway_check_example(pagerank karate ARGS ${SPILLWAY_DATA_DIR}/mtx/karate.mtx
    OUTPUT "node 34: 0\\.100919182\nnode 1: 0\\.096997285\n")
endif()
