spillway_add_example(nmf)

if(SPILLWAY_TESTS)
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  # Made dense, this would take 75 GiB. The best single part is the 4, which leaves 3/5 of the norm.
  file(WRITE ${here}/vast.mtx
    "%%MatrixMarket matrix coordinate real general\n100000 100000 2\n1 1 3\n99999 7 4\n")
  set(part "relative error: 0\\.6000\npart of norm 4, highest in row 99999, column 7\n")
  spillway_check_example(nmf vast ARGS vast.mtx 1 40 OUTPUT "${part}"
    ENV SPILLWAY_DEVICE_MEMORY=64M SPILLWAY_HOST_MEMORY=64M SPILLWAY_DISK_SPACE=0)
  spillway_check_example(nmf two_ranks ARGS vast.mtx 1 40 RANKS 2 OUTPUT "${part}")
  file(WRITE ${here}/negative.csv "1,0\n0,-1\n")
  spillway_check_example(nmf negative ARGS negative.csv 1 STATUS 1 OUTPUT "has a negative cell")

  # The figures are those of the same updates in NumPy, on the dense matrix.
  spillway_check_example(nmf karate ARGS ${SPILLWAY_DATA_DIR}/mtx/karate.mtx 2
    OUTPUT "relative error: 0\\.7451\npart of norm 5\\.784, highest in row 1, column 1\n"
           "part of norm 5\\.786, highest in row 34, column 34\n")
endif()
