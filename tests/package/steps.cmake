# Runs one package test: cmake -Dstep=NAME ... -P steps.cmake. CMakeLists.txt sets the variables.
cmake_minimum_required(VERSION 3.22)
set(prefix ${work_dir}/prefix)
set(here ${CMAKE_CURRENT_LIST_DIR})

# Leaves the command's standard output in `output`.
function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    list(JOIN ARGN " " command)
    message(FATAL_ERROR "${command}: ${status}\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(test_install)
  file(REMOVE_RECURSE ${work_dir})
  unset(ENV{DESTDIR})
  # Naming the default component keeps the manifest of a real installation as it is.
  run(${CMAKE_COMMAND} --install ${build_dir} --config "${config}" --component Unspecified
      --prefix ${work_dir}/staging)
  # The other tests then show that the package works after a move.
  file(RENAME ${work_dir}/staging ${prefix})

  file(GLOB_RECURSE library ${prefix}/libspillway.so)
  run(${readelf} --dynamic ${library})
  string(REGEX MATCH "R(UN)?PATH[^\n]*" search_path "${output}")
  if(search_path MATCHES "/stubs")
    message(FATAL_ERROR "The installed library would load CUDA's stubs: ${search_path}")
  endif()
endfunction()

function(test_headers)
  file(GLOB_RECURSE headers RELATIVE ${prefix}/include ${prefix}/include/*.hpp)
  if(NOT "spillway/spillway.hpp" IN_LIST headers)
    message(FATAL_ERROR "spillway/spillway.hpp is not installed")
  endif()
  if(NOT has_mpi)
    list(REMOVE_ITEM headers spillway/mpi.hpp)
  endif()
  foreach(header IN LISTS headers)
    set(extra "")
    if(header STREQUAL "spillway/mpi.hpp")  # No other header may need MPI's.
      list(TRANSFORM mpi_includes PREPEND -isystem OUTPUT_VARIABLE extra)
    endif()
    file(WRITE ${work_dir}/alone.cpp "#include <${header}>\n")
    run(${compiler} -std=c++20 -fsyntax-only -Wall -Wextra -Wpedantic -Wshadow -Werror
        -I${prefix}/include ${extra} ${work_dir}/alone.cpp)
  endforeach()
endfunction()

function(test_consumer)
  set(dir ${work_dir}/consumer)
  run(${CMAKE_COMMAND} -S ${here}/consumer -B ${dir} -G ${generator}
      -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${compiler} -DCMAKE_CXX_FLAGS=${flags}
      -DCMAKE_BUILD_TYPE=Debug -DCMAKE_RUNTIME_OUTPUT_DIRECTORY_DEBUG=${dir})
  run(${CMAKE_COMMAND} --build ${dir} --config Debug)
  run(${dir}/consumer)
endfunction()

cmake_language(CALL test_${step})
