spillway_add_example(pca)

if(SPILLWAY_TESTS)
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  # Two points each way along (6, 8) and (4, -3), about (1, 1): the variances are 200/3 and 50/3.
  file(WRITE ${here}/tiny.csv "7,9\n-5,-7\n5,-2\n-3,4\n")
  set(components "variance 66\\.6667, 80\\.00% of all, led by column 2\n"
                 "variance 16\\.6667, 20\\.00% of all, led by column 1\n")
  spillway_check_example(pca tiny ARGS tiny.csv OUTPUT ${components})
  spillway_check_example(pca two_ranks ARGS tiny.csv RANKS 2 OUTPUT ${components})
  spillway_check_example(pca too_many ARGS tiny.csv 3 STATUS 1 OUTPUT "at most 2 components")
  file(WRITE ${here}/constant.csv "1,2\n1,2\n")
  spillway_check_example(pca constant ARGS constant.csv STATUS 1 OUTPUT "no column varies")

  # The figures are those of NumPy's eigh of the covariance.
  spillway_check_example(pca digits ARGS ${SPILLWAY_DATA_DIR}/csv/digits.csv
    OUTPUT "variance 179\\.051, 14\\.79% of all, led by column 35\n"
           "variance 163\\.808, 13\\.53% of all, led by column 45\n"
           "variance 142\\.057, 11\\.74% of all, led by column 30\n")
endif()
