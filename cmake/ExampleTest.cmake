include_guard(GLOBAL)

# Runs an example on a file, on the CPU, and expects its output to match. Without the file, ctest
# lists the test as disabled.
function(spillway_add_example_test example name file expected)
  add_test(NAME ${example}.${name} COMMAND ${example} ${file})
  set_tests_properties(${example}.${name} PROPERTIES
    ENVIRONMENT SPILLWAY_DEVICES=cpu PASS_REGULAR_EXPRESSION "${expected}")
  if(NOT EXISTS "${file}")
    set_tests_properties(${example}.${name} PROPERTIES DISABLED ON)
  endif()
endfunction()
