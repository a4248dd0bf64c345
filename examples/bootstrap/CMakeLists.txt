spillway_add_example(bootstrap)

# The figures are those of NumPy's lstsq and quantile, on the same resamples.
if(SPILLWAY_TESTS)
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  file(WRITE ${here}/tiny.csv "0,1\n1,4\n2,4\n3,8\n4,9\n5,10\n6,14\n7,15\n8,16\n9,20\n")
  set(intervals "b0: 1\\.12727, from 0\\.244461 to 1\\.85773\n"
                "b1: 1\\.99394, from 1\\.83534 to 2\\.18791\n")
  spillway_check_example(bootstrap tiny ARGS tiny.csv 100 OUTPUT ${intervals})
  spillway_check_example(bootstrap two_ranks ARGS tiny.csv 100 RANKS 2 OUTPUT ${intervals})
  spillway_check_example(bootstrap norris ARGS ${SPILLWAY_DATA_DIR}/nist/norris.csv
    OUTPUT "b0: -0\\.262323, from -0\\.554155 to 0\\.0831829\n"
           "b1: 1\\.00212, from 1\\.00118 to 1\\.00305\n")

  file(WRITE ${here}/twins.csv "1,2,1\n2,4,3\n3,6,2\n4,8,5\n")
  spillway_check_example(bootstrap dependent_columns ARGS twins.csv
    STATUS 1 OUTPUT "bootstrap: lstsq: the matrix is rank-deficient: column 2")
  file(WRITE ${here}/few.csv "0,1\n1,3\n2,4\n")
  spillway_check_example(bootstrap few_rows ARGS few.csv 100
    STATUS 1 OUTPUT "a resample has too few distinct rows")
endif()
