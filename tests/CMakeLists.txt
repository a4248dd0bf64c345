find_package(GTest REQUIRED CONFIG)

# What needs a process of its own. spillway-tests expects to find it in the same folder.
add_executable(spillway-test-process programs/whole_process.cpp faults/process.cpp)
spillway_set_flags(spillway-test-process)
target_include_directories(spillway-test-process PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(spillway-test-process PRIVATE spillway::spillway)

add_executable(spillway-test-saver programs/saver.cpp)
spillway_set_flags(spillway-test-saver)
target_link_libraries(spillway-test-saver PRIVATE spillway::spillway)
add_test(NAME tests.killed_saves
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/programs/kill_saver.sh $<TARGET_FILE:spillway-test-saver>)
set_tests_properties(tests.killed_saves PROPERTIES TIMEOUT 300)

add_executable(spillway-test-heap programs/full_heap.cpp)
spillway_set_flags(spillway-test-heap)
target_link_libraries(spillway-test-heap PRIVATE spillway::spillway)
add_test(NAME tests.full_heap COMMAND spillway-test-heap)
set_tests_properties(tests.full_heap PROPERTIES TIMEOUT 300 ENVIRONMENT SPILLWAY_DEVICES=cpu)

add_executable(spillway-test-limit programs/address_limit.cpp)
spillway_set_flags(spillway-test-limit)
target_link_libraries(spillway-test-limit PRIVATE spillway::spillway)
add_test(NAME tests.address_limit COMMAND spillway-test-limit)
set_tests_properties(tests.address_limit PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
                                                    ENVIRONMENT OPENBLAS_NUM_THREADS=2)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     support/*.cpp device/*.cpp kernels/*.cpp scheduler/*.cpp runtime/*.cpp files/*.cpp
     ranks/*.cpp algorithms/*.cpp nd/*.cpp)
set(unwanted ${sources})
list(FILTER unwanted INCLUDE REGEX "_test\\.cpp$")
list(FILTER unwanted EXCLUDE REGEX "/tests/.*(${SPILLWAY_TEST_FILES}).*")
list(REMOVE_ITEM sources ${unwanted})
add_executable(spillway-tests ${sources})
spillway_set_flags(spillway-tests)
target_compile_options(spillway-tests PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Og>)  # builds sooner
target_link_libraries(spillway-tests PRIVATE spillway_internal GTest::gmock GTest::gtest ZLIB::ZLIB
                                             spillway_zip nlohmann_json::nlohmann_json)
set_source_files_properties(support/data.cpp PROPERTIES
                            COMPILE_DEFINITIONS SPILLWAY_DATA_DIR="${SPILLWAY_DATA_DIR}")
add_dependencies(spillway-tests spillway-test-process)
add_subdirectory(faults)
if(SPILLWAY_CUDA)
  add_subdirectory(shim)
endif()

# A process per test would spend its time loading libraries, so ctest runs groups. Tests that need
# a GPU or a data set have groups of their own, which show as skipped when all their tests are.
function(spillway_add_test_group name filter)
  add_test(NAME tests.${name} COMMAND spillway-tests --gtest_filter=${filter})
  set_tests_properties(tests.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200)
endfunction()

set(needs_ranks "Ranks/*")
set(needs_gpu "*/cuda*:Gpu*")
set(needs_data "*NumAcc*:*RealData*")
spillway_add_test_group(gpu "${needs_gpu}-${needs_ranks}")
spillway_add_test_group(data "${needs_data}-${needs_gpu}")
spillway_add_test_group(faults "Faults/*-${needs_gpu}")
set(grouped "${needs_ranks}:${needs_gpu}:${needs_data}:Faults/*")
set(configurations cpu cpu_split1 cpu_split3 cpu_unfused)
if(SPILLWAY_ALL_TESTS)
  list(APPEND configurations cpu_split4)
endif()
foreach(configuration IN LISTS configurations)
  set(names "*/${configuration}:*/${configuration}_width*")
  spillway_add_test_group(${configuration} "${names}-${grouped}")
  string(APPEND grouped ":${names}")
endforeach()
spillway_add_test_group(other "-${grouped}:*/cpu_split4*")

add_test(NAME layers COMMAND ${CMAKE_COMMAND} -Droot=${PROJECT_SOURCE_DIR}
                             -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)

if(spillway_has_mpi)
  add_subdirectory(ranks)
endif()
spillway_compile_by_folder(spillway-tests)
spillway_precompile(spillway-tests <gmock/gmock.h>)
add_subdirectory(compile)
add_subdirectory(package)
if(SPILLWAY_FUZZ)
  add_subdirectory(fuzz)
endif()
add_subdirectory(docs)
