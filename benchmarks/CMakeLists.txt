find_package(CLI11 REQUIRED CONFIG)
find_package(fmt REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_package(Threads REQUIRED)

add_library(spillway-bench-page OBJECT check/chart.cpp check/findings.cpp check/page.cpp)
target_include_directories(spillway-bench-page PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(spillway-bench-page PUBLIC fmt::fmt)
spillway_set_flags(spillway-bench-page)
spillway_compile_by_folder(spillway-bench-page)

add_executable(spillway-bench
  cases.cpp ceilings.cpp command_line.cpp control_plane.cpp info.cpp json_file.cpp machine.cpp
  main.cpp measure.cpp programs.cpp ranks.cpp read_file.cpp reference.cpp report.cpp threads.cpp
  check/check_machine.cpp check/links.cpp job.cpp predict.cpp steps.cpp teams.cpp
  workloads/grids.cpp
  workloads/exchange.cpp workloads/graphs.cpp workloads/kmeans.cpp workloads/lenet.cpp
  workloads/lenet_reference.cpp workloads/loops.cpp workloads/planning.cpp workloads/products.cpp
  workloads/streaming.cpp workloads/table.cpp workloads/tiers.cpp)
target_sources(spillway-bench PRIVATE
  everyday/algorithms.cpp everyday/arrays.cpp everyday/distances.cpp everyday/inputs.cpp
  everyday/layers.cpp everyday/models.cpp everyday/solvers.cpp everyday/sparse.cpp
  everyday/table.cpp everyday/timing.cpp everyday/varied_arrays.cpp everyday/varied_models.cpp
  everyday/volumes.cpp)
target_include_directories(spillway-bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(spillway-bench PRIVATE
  spillway::spillway CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  spillway-bench-page ${CMAKE_DL_LIBS})
target_compile_definitions(spillway-bench PRIVATE SPILLWAY_HAS_MPI=$<BOOL:${spillway_has_mpi}>)
if(spillway_has_mpi)
  target_link_libraries(spillway-bench PRIVATE MPI::MPI_C)
endif()
spillway_set_flags(spillway-bench)
spillway_compile_by_folder(spillway-bench)

# Bug reports ask for `spillway-bench info`.
include(GNUInstallDirs)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(spillway-bench PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib}
                                                INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS spillway-bench OPTIONAL)

# These run for the workloads' own checks. Their times mean nothing.
if(SPILLWAY_TESTS)
  set(quick --devices cpu --runs 2 --warm-up 0 --no-ceilings)
  add_test(NAME bench.double COMMAND spillway-bench ${quick} --type double --scale 0.0005)
  add_test(NAME bench.float_ragged
           COMMAND spillway-bench ${quick} --type float --scale 0.005 --rows 1001 --cols 17
                   --split 3 --block-size 32KiB
                   ridge logistic moments fused gram gemm kmeans pagerank pagerank-skewed parfor
                   stencil cg tiny spill-ridge spill-gemm transfer)
  add_test(NAME bench.lenet_ragged
           COMMAND spillway-bench lenet ${quick} --rows 7 --cols 13 --split 3 --block-size 32KiB)
  add_test(NAME bench.planning COMMAND spillway-bench planning ${quick} --scale 0.002)
  add_test(NAME bench.cases
           COMMAND spillway-bench ${quick} --cases ${CMAKE_CURRENT_SOURCE_DIR}/example_cases.json
                   --check-size 64KiB --keep-runtime)
  add_test(NAME bench.ceiling COMMAND spillway-bench tiny --devices cpu --runs 2 --scale 0.01)
  set_tests_properties(bench.ceiling PROPERTIES PASS_REGULAR_EXPRESSION "[0-9]% of [0-9]")
  add_test(NAME bench.info COMMAND spillway-bench info --devices cpu)
  set_tests_properties(bench.info PROPERTIES PASS_REGULAR_EXPRESSION "device 0: cpu.*transport: ")
  set(cost " +[0-9]+ us +[1-9][0-9]* tasks +[0-9]+ for others +[0-9]+ B devices +")
  add_test(NAME bench.control_plane COMMAND spillway-bench control-plane 8 --devices cpu --split 2)
  set_tests_properties(bench.control_plane PROPERTIES PASS_REGULAR_EXPRESSION
    "descent${cost}.*with-read${cost}.*kmeans${cost}.*stencil${cost}0 B ranks.*product${cost}")
  add_test(NAME bench.posing COMMAND spillway-bench control-plane 8 --pose-as-one-of 1024 --runs 1)
  set_tests_properties(bench.posing PROPERTIES PASS_REGULAR_EXPRESSION
    "with-read${cost}[1-9][0-9]* B ranks +1 exchanges.*stencil${cost}[1-9][0-9]* B ranks +1 exch")
  add_test(NAME bench.predict COMMAND spillway-bench predict --gpus 8 64 --gib-per-gpu 2 --runs 1)
  set_tests_properties(bench.predict PROPERTIES PASS_REGULAR_EXPRESSION
    "not a measurement.*`logistic` . 8 . [0-9.]+ . 1 .*`stencil` . 64 . [0-9.]+ . 1 .*%")
  add_test(NAME bench.check_machine
           COMMAND spillway-bench check-machine devices.html --quick --devices cpu --split 3)
  set_tests_properties(bench.check_machine PROPERTIES
    PASS_REGULAR_EXPRESSION "3 of 3 devices.*3 devices are logical.*Passed")
  # No task fits, so nothing can be shown to be right.
  add_test(NAME bench.check_machine_fails
           COMMAND spillway-bench check-machine failed.html --quick --devices cpu --split 2
                   --device-memory 64KiB --block-size 64KiB)
  set_tests_properties(bench.check_machine_fails PROPERTIES WILL_FAIL ON)
  find_package(GTest REQUIRED CONFIG)
  add_executable(spillway-bench-page-test check/page_test.cpp)
  target_link_libraries(spillway-bench-page-test PRIVATE spillway-bench-page GTest::gmock_main)
  spillway_set_flags(spillway-bench-page-test)
  add_test(NAME bench.page COMMAND spillway-bench-page-test)
  foreach(program cg kmeans)
    add_test(NAME bench.program_${program}
             COMMAND spillway-bench --program ${program} --devices cpu --rows 2000 --cols 17)
  endforeach()
  foreach(set tuned varied solvers arrays)
    add_test(NAME bench.everyday_${set}
             COMMAND ${CMAKE_COMMAND} -DBENCH=$<TARGET_FILE:spillway-bench> -DSET=${set}
                     -P ${CMAKE_CURRENT_SOURCE_DIR}/everyday/check_splits.cmake)
  endforeach()
  foreach(workload ridge gemm solve)
    add_test(NAME bench.spill_${workload}_evicts
             COMMAND spillway-bench spill-${workload} ${quick} --scale 0.0005)
    set_tests_properties(bench.spill_${workload}_evicts PROPERTIES
      PASS_REGULAR_EXPRESSION " [1-9][0-9]* evictions" ENVIRONMENT SPILLWAY_SPLIT=1)
  endforeach()

  if(spillway_has_mpi)
    include(MpiTest)
    spillway_add_mpi_test(bench.ranks_strong 2 spillway-bench ${quick} --scaling strong --scale 0.0005
                          --cols 48 --block-size 32KiB)
    spillway_add_mpi_test(bench.ranks_weak 2 spillway-bench ${quick} ridge gemm --scaling weak --type float
                          --rows 301 --cols 170 --block-size 32KiB --transport mpi)
    set_tests_properties(bench.ranks_weak PROPERTIES FAIL_REGULAR_EXPRESSION FAILED
      PASS_REGULAR_EXPRESSION
      "overhead, not scaling.*gemm +602 x 170[^\n]*\n  per run: [1-9].*301 x 170.*speed-up")
    # It warms up, which ranks that each watched their own clock would not get through.
    spillway_add_mpi_test(bench.ranks_exchange 2 spillway-bench exchange --devices cpu --runs 5
                          --rows 1024 --cols 16 --block-size 16KiB)
    set_tests_properties(bench.ranks_exchange PROPERTIES
      PASS_REGULAR_EXPRESSION "round trip.* 131072 bytes between ranks")
    spillway_add_mpi_test(bench.ranks_check_machine 2 spillway-bench check-machine ranks.html --quick)
    set_tests_properties(bench.ranks_check_machine PROPERTIES
      PASS_REGULAR_EXPRESSION "2 of 2 devices.*2 ranks share 1 host.*Passed")
    spillway_add_mpi_test(bench.ranks_control_plane 2 spillway-bench control-plane 8 --runs 1)
    set_tests_properties(bench.ranks_control_plane PROPERTIES
      PASS_REGULAR_EXPRESSION "stencil${cost}[1-9][0-9]* B ranks")
  endif()
endif()
