spillway_add_example(kmeans)

if(SPILLWAY_TESTS)
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  file(WRITE ${here}/points.csv "0\n1\n10\n")
  file(WRITE ${here}/centres.csv "0\n10\n")
  # At this block size, each point is a block, and so has a device to itself.
  set(three_devices SPILLWAY_SPLIT=3 SPILLWAY_BLOCK_SIZE=64)
  set(centres "inertia: 0\\.5, .*size 2, centre 0\\.5\nsize 1, centre 10\n")
  spillway_check_example(kmeans three_devices ARGS points.csv --centres centres.csv
    ENV ${three_devices} OUTPUT "${centres}")
  spillway_check_example(kmeans two_ranks ARGS points.csv --centres centres.csv
    RANKS 2 ENV SPILLWAY_BLOCK_SIZE=64 OUTPUT "${centres}")
  spillway_check_example(kmeans too_many_centres ARGS points.csv 4
    ENV ${three_devices} STATUS 1 OUTPUT "cannot find 4 centres among 3 points")

  file(WRITE ${here}/far.csv "0\n10\n99\n")
  spillway_check_example(kmeans empty_cluster ARGS points.csv --centres far.csv
    OUTPUT "size 1, centre 10\nsize 0, centre 99\n")
  spillway_check_example(kmeans bad_count ARGS points.csv 2x STATUS 2 OUTPUT "K is '2x'.*usage")
  file(WRITE ${here}/gap.csv "1,2\n3,NA\n")
  spillway_check_example(kmeans missing_cell ARGS gap.csv 1 STATUS 1 OUTPUT "missing or infinite")

  # spillway_check_resume(NAME RANKS_THAT_SAVE RANKS_THAT_RESUME)
  function(spillway_check_resume name)
    add_test(NAME kmeans.${name}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_resume.sh $<TARGET_FILE:kmeans> ${ARGN})
    set_tests_properties(kmeans.${name} PROPERTIES TIMEOUT 300
      ENVIRONMENT "SPILLWAY_DEVICES=cpu;MPIEXEC=${MPIEXEC_EXECUTABLE}")
  endfunction()
  spillway_check_resume(resumes 1 1)
  if(spillway_has_mpi)
    spillway_check_resume(saves_on_3_ranks_and_resumes_on_2 3 2)
  endif()

  # The figures are those of Lloyd's steps in NumPy, from the same rows.
  spillway_check_example(kmeans breast_cancer ARGS ${SPILLWAY_DATA_DIR}/csv/breast_cancer.csv 4
    OUTPUT "inertia: 2\\.92266e.07, settled after step 27\nsize 181, centre 14\\.5225 "
           ".*size 19, centre 23\\.4016 .*size 101, centre 18\\.9783 .*size 268, centre 11\\.3747 ")
endif()
