find_package(fmt REQUIRED CONFIG)

spillway_add_example(conjugate_gradients)
target_link_libraries(conjugate_gradients PRIVATE fmt::fmt)

if(SPILLWAY_TESTS)
  # A 64 MiB matrix in 48 MiB, so every step must bring blocks in.
  add_test(NAME conjugate_gradients.spills COMMAND conjugate_gradients 0.0625)
  set_tests_properties(conjugate_gradients.spills PROPERTIES
    ENVIRONMENT "SPILLWAY_DEVICES=cpu;SPILLWAY_SPLIT=1;SPILLWAY_DEVICE_MEMORY=48MiB"
    FAIL_REGULAR_EXPRESSION " 0\\.000 GB to the device")

  if(spillway_has_mpi)
    add_test(NAME conjugate_gradients.ranks COMMAND ${PROJECT_SOURCE_DIR}/tools/local-ranks 3
             $<TARGET_FILE:conjugate_gradients> 0.0625)
    set_tests_properties(conjugate_gradients.ranks PROPERTIES
      ENVIRONMENT "SPILLWAY_DEVICES=cpu;MPIEXEC=${MPIEXEC_EXECUTABLE}" TIMEOUT 120 PROCESSORS 3
      FAIL_REGULAR_EXPRESSION "devices:.*devices:")
  endif()
endif()
