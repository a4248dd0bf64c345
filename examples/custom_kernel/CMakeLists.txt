spillway_add_example(custom_kernel)

if(SPILLWAY_TESTS)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/cubes.csv "8,-27,0\n1000,0.125,1\n64,-1,216\n")
  set(total "sum of cube roots: 19\\.5\n")
  spillway_check_example(custom_kernel tiny ARGS cubes.csv roots.npy OUTPUT "${total}")
  spillway_check_example(custom_kernel two_ranks ARGS cubes.csv
    RANKS 2 ENV SPILLWAY_BLOCK_SIZE=64 OUTPUT "${total}")
  spillway_check_example(custom_kernel no_file ARGS absent.csv STATUS 1 OUTPUT "absent\\.csv")

  # The figure is NumPy's.
  spillway_check_example(custom_kernel digits ARGS ${SPILLWAY_DATA_DIR}/csv/digits.csv
    OUTPUT "sum of cube roots: 121581\\.362\n")
endif()
