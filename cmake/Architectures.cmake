# Chooses the GPU architectures. Each one repeats the compilation of every CUDA file.
set(SPILLWAY_GPUS present CACHE STRING
    "Machine code for the cards that are present (Hopper if there are none), or for all families")
set_property(CACHE SPILLWAY_GPUS PROPERTY STRINGS present all)

# The compute capabilities of the cards here, such as 90. There are none without a driver.
function(spillway_present_gpus result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE answer RESULT_VARIABLE status ERROR_QUIET)
  set(found "")
  if(status EQUAL 0)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${answer}")
    list(TRANSFORM found REPLACE "\\." "")
    list(REMOVE_DUPLICATES found)
  endif()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Those of `wanted` that Spillway runs on and that this nvcc knows, as machine code.
function(spillway_real_architectures wanted result)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known)
  set(real "")
  foreach(architecture IN LISTS wanted)
    if(architecture GREATER_EQUAL 75 AND known MATCHES "sm_${architecture}\n")
      list(APPEND real ${architecture}-real)
    endif()
  endforeach()
  set(${result} ${real} PARENT_SCOPE)
endfunction()

# Call it after enable_language(CUDA). The PTX serves every card that has no machine code.
function(spillway_choose_architectures)
  if(SPILLWAY_GPUS STREQUAL "all")
    set(wanted 75 80 90 100 110 120)
  elseif(SPILLWAY_GPUS STREQUAL "present")
    spillway_present_gpus(wanted)
    if(NOT wanted)
      set(wanted 90)
    endif()
  else()
    message(FATAL_ERROR "SPILLWAY_GPUS is '${SPILLWAY_GPUS}'; it must be present or all")
  endif()
  spillway_real_architectures("${wanted}" real)
  set(CMAKE_CUDA_ARCHITECTURES 75-virtual ${real} PARENT_SCOPE)
endfunction()
