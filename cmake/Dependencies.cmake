# Everything is found; nothing is vendored.
find_package(Threads REQUIRED)
find_package(TBB 2021 REQUIRED CONFIG)
find_package(fmt REQUIRED CONFIG)
find_package(FastFloat REQUIRED CONFIG)
find_package(ZLIB REQUIRED)

# Makes spillway_NAME for a library that has no CMake package, if it is found.
function(spillway_find name header)
  find_library(SPILLWAY_${name}_LIBRARY ${name} HINTS ${CUDAToolkit_LIBRARY_DIR} ${ARGN})
  find_path(SPILLWAY_${name}_INCLUDE_DIR ${header} HINTS ${CUDAToolkit_INCLUDE_DIRS}
            PATH_SUFFIXES ${name} ${name}-pthread ${ARGN})
  if(SPILLWAY_${name}_LIBRARY AND SPILLWAY_${name}_INCLUDE_DIR)
    add_library(spillway_${name} INTERFACE IMPORTED)
    target_link_libraries(spillway_${name} INTERFACE ${SPILLWAY_${name}_LIBRARY})
    target_include_directories(spillway_${name} INTERFACE ${SPILLWAY_${name}_INCLUDE_DIR})
  endif()
endfunction()

spillway_find(openblas openblas_config.h REQUIRED)
spillway_find(xxhash xxhash.h REQUIRED)

set(spillway_has_cudnn OFF)
if(SPILLWAY_CUDA)
  find_package(CUDAToolkit 12.8 REQUIRED)
  if(SPILLWAY_CUDNN)
    spillway_find(cudnn cudnn.h)
  endif()
  if(TARGET spillway_cudnn)
    set(spillway_has_cudnn ON)
  endif()
endif()
message(STATUS "Spillway: CUDA ${SPILLWAY_CUDA}, cuDNN ${spillway_has_cudnn}")
