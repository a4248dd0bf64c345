# Everything is found; nothing is vendored.
find_package(Threads REQUIRED)
find_package(TBB 2021 REQUIRED CONFIG)
find_package(fmt REQUIRED CONFIG)
find_package(FastFloat REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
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
spillway_find(zip zip.h REQUIRED)

# OpenBLAS holds LAPACK's routines, and LAPACKE's package declares them.
find_path(SPILLWAY_lapack_INCLUDE_DIR lapack.h HINTS ${SPILLWAY_openblas_INCLUDE_DIR}
          PATH_SUFFIXES lapacke REQUIRED)
target_include_directories(spillway_openblas INTERFACE ${SPILLWAY_lapack_INCLUDE_DIR})

find_path(SPILLWAY_dlpack_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
add_library(spillway_dlpack INTERFACE IMPORTED)
target_include_directories(spillway_dlpack INTERFACE ${SPILLWAY_dlpack_INCLUDE_DIR})

set(spillway_has_cudnn OFF)
set(spillway_has_nccl OFF)
if(SPILLWAY_CUDA)
  find_package(CUDAToolkit 12.8 REQUIRED)
  foreach(library cudnn nccl)
    string(TOUPPER SPILLWAY_${library} is_wanted)
    if(${is_wanted})
      spillway_find(${library} ${library}.h)
    endif()
    if(TARGET spillway_${library})
      set(spillway_has_${library} ON)
    endif()
  endforeach()
endif()

set(spillway_has_mpi OFF)
if(SPILLWAY_MPI)
  enable_language(C)
  find_package(MPI 3.0 COMPONENTS C)
  if(MPI_C_FOUND)
    set(spillway_has_mpi ON)
    # Only the C interface is used. In C++, mpi.h would add the old bindings and their library.
    target_compile_definitions(MPI::MPI_C INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  endif()
endif()
message(STATUS "Spillway: CUDA ${SPILLWAY_CUDA}, NCCL ${spillway_has_nccl}, "
               "MPI ${spillway_has_mpi}, cuDNN ${spillway_has_cudnn}")
