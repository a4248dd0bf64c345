# An example of one source file, which uses program.hpp.
function(spillway_add_example example)
  add_executable(${example} ${example}.cpp)
  target_include_directories(${example} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/..)
  target_link_libraries(${example} PRIVATE spillway::spillway)
  spillway_set_flags(${example})
endfunction()

# spillway_check_example(EXAMPLE NAME ARGS word... OUTPUT regex... [STATUS n] [RANKS n] [ENV a=b...])
# Runs an example on the CPU, and expects the joined regex and the exit status, which is 0 by
# default. ctest lists the test as disabled if it names, by a whole path, a file that is missing.
# With RANKS, there is no test in a build without MPI, and the launcher's status is not checked.
function(spillway_check_example example name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "STATUS;RANKS" "ARGS;OUTPUT;ENV")
  set(test ${example}.${name})
  list(JOIN arg_OUTPUT "" expected)
  if(NOT arg_STATUS)
    set(arg_STATUS 0)
  endif()
  if(NOT arg_RANKS)
    # ctest ignores the status of a test that has a regex, so the shell prints it.
    add_test(NAME ${test} COMMAND sh -c "\"$0\" \"$@\" 2>&1\necho status $?"
                                  $<TARGET_FILE:${example}> ${arg_ARGS})
    string(APPEND expected ".*status ${arg_STATUS}\n$")
    set_tests_properties(${test} PROPERTIES ENVIRONMENT SPILLWAY_DEVICES=cpu TIMEOUT 300)
  elseif(spillway_has_mpi)
    include(MpiTest)
    spillway_add_mpi_test(${test} ${arg_RANKS} ${example} ${arg_ARGS})
  else()
    return()
  endif()
  set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT ${arg_ENV})
  set_tests_properties(${test} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
  foreach(word IN LISTS arg_ARGS)
    if(IS_ABSOLUTE "${word}" AND NOT EXISTS "${word}")
      set_tests_properties(${test} PROPERTIES DISABLED ON)
    endif()
  endforeach()
endfunction()
