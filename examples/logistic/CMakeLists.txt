add_executable(logistic logistic.cpp)
target_link_libraries(logistic PRIVATE spillway::spillway)
spillway_set_flags(logistic)

# The expected figures are those of Newton's method on the same objective.
if(SPILLWAY_TESTS)
  include(ExampleTest)
  set(here ${CMAKE_CURRENT_BINARY_DIR})
  file(WRITE ${here}/tiny.csv "1,0,1\n2,1,1\n0,2,0\n1,3,0\n")
  file(WRITE ${here}/tiny.svm "+1 1:1\n+1 1:2 2:1\n-1 2:2\n-1 1:1 2:3\n")
  file(WRITE ${here}/three_classes.csv "1,0\n2,1\n3,2\n")
  foreach(format csv svm)
    spillway_add_example_test(logistic tiny_${format} ${here}/tiny.${format}
      "loss: 0\\.010, accuracy: 1\\.000")
  endforeach()
  spillway_add_example_test(logistic bad_labels ${here}/three_classes.csv "the labels must be")
  spillway_add_example_test(logistic heart ${SPILLWAY_DATA_DIR}/libsvm/heart_scale
    "loss: 0\\.333, accuracy: 0\\.852")
  spillway_add_example_test(logistic breast_cancer ${SPILLWAY_DATA_DIR}/csv/breast_cancer.csv
    "loss: 0\\.087, accuracy: 0\\.977")
endif()
