spillway_add_example(logistic)

# The expected figures are those of Newton's method on the same objective.
if(SPILLWAY_TESTS)
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  file(WRITE ${here}/tiny.csv "1,0,1\n2,1,1\n0,2,0\n1,3,0\n")
  file(WRITE ${here}/tiny.svm "+1 1:1\n+1 1:2 2:1\n-1 2:2\n-1 1:1 2:3\n")
  file(WRITE ${here}/three_classes.csv "1,0\n2,1\n3,2\n")
  foreach(format csv svm)
    spillway_check_example(logistic tiny_${format} ARGS tiny.${format}
      OUTPUT "loss: 0\\.010, accuracy: 1\\.000")
  endforeach()
  spillway_check_example(logistic bad_labels ARGS three_classes.csv
    STATUS 1 OUTPUT "the labels must be")
  spillway_check_example(logistic heart ARGS ${SPILLWAY_DATA_DIR}/libsvm/heart_scale
    OUTPUT "loss: 0\\.333, accuracy: 0\\.852")
  spillway_check_example(logistic breast_cancer ARGS ${SPILLWAY_DATA_DIR}/csv/breast_cancer.csv
    OUTPUT "loss: 0\\.087, accuracy: 0\\.977")
endif()
