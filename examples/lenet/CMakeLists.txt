find_package(fmt REQUIRED CONFIG)

add_executable(lenet arguments.cpp lenet.cpp network.cpp)
target_link_libraries(lenet PRIVATE classify_idx spillway::spillway fmt::fmt)
spillway_set_flags(lenet)

if(SPILLWAY_TESTS)
  add_test(NAME lenet.few_steps
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check.sh $<TARGET_FILE:lenet> cpu)
  set_tests_properties(lenet.few_steps PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
