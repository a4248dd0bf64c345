# Everything is found; nothing is vendored. What is missing is named in one message.
set(spillway_missing "")
set(spillway_missing_packages "")

# Notes `what` as missing unless the condition holds. `package` is Debian's name for it, or "".
macro(spillway_need what package)
  if(NOT (${ARGN}))
    string(APPEND spillway_missing "  ${what}\n")
    list(APPEND spillway_missing_packages ${package})
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(TBB 2021 QUIET CONFIG)
spillway_need("oneTBB 2021 or later" libtbb-dev TBB_FOUND)
find_package(fmt QUIET CONFIG)
spillway_need(fmt libfmt-dev fmt_FOUND)
find_package(FastFloat QUIET CONFIG)
spillway_need(fast_float libfast-float-dev FastFloat_FOUND)
find_package(nlohmann_json QUIET CONFIG)
spillway_need(nlohmann-json nlohmann-json3-dev nlohmann_json_FOUND)
find_package(ZLIB QUIET)
spillway_need(zlib zlib1g-dev ZLIB_FOUND)

# Makes spillway_NAME for a library that has no CMake package, if it is found.
function(spillway_find name header)
  find_library(SPILLWAY_${name}_LIBRARY ${name} HINTS ${CUDAToolkit_LIBRARY_DIR})
  find_path(SPILLWAY_${name}_INCLUDE_DIR ${header} HINTS ${CUDAToolkit_INCLUDE_DIRS}
            PATH_SUFFIXES ${name} ${name}-pthread)
  if(SPILLWAY_${name}_LIBRARY AND SPILLWAY_${name}_INCLUDE_DIR)
    add_library(spillway_${name} INTERFACE IMPORTED)
    target_link_libraries(spillway_${name} INTERFACE ${SPILLWAY_${name}_LIBRARY})
    target_include_directories(spillway_${name} INTERFACE ${SPILLWAY_${name}_INCLUDE_DIR})
  endif()
endfunction()

spillway_find(openblas openblas_config.h)
spillway_need(OpenBLAS libopenblas-dev TARGET spillway_openblas)
spillway_find(xxhash xxhash.h)
spillway_need(xxHash libxxhash-dev TARGET spillway_xxhash)
spillway_find(zip zip.h)
spillway_need(libzip libzip-dev TARGET spillway_zip)

# OpenBLAS holds LAPACK's routines, and LAPACKE's package declares them.
find_path(SPILLWAY_lapack_INCLUDE_DIR lapack.h HINTS ${SPILLWAY_openblas_INCLUDE_DIR}
          PATH_SUFFIXES lapacke)
spillway_need("LAPACKE's headers" liblapacke-dev SPILLWAY_lapack_INCLUDE_DIR)
find_path(SPILLWAY_dlpack_INCLUDE_DIR dlpack/dlpack.h)
spillway_need("DLPack's header" libdlpack-dev SPILLWAY_dlpack_INCLUDE_DIR)

if(SPILLWAY_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  spillway_need("Python 3.11 or later, with its headers" python3-dev Python_FOUND)
  if(Python_FOUND)
    execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    find_package(nanobind 3.1 QUIET CONFIG)
    spillway_need("nanobind 3.1 or later, from pip, for ${Python_EXECUTABLE}" "" nanobind_FOUND)
  endif()
endif()

if(SPILLWAY_CUDA)
  find_package(CUDAToolkit 12.8 QUIET)
  spillway_need(
    "CUDA 12.8 or later with cuBLAS, cuSOLVER, cuSPARSE and NVRTC (or set SPILLWAY_CUDA=OFF)" ""
    CUDAToolkit_FOUND AND TARGET CUDA::cublas AND TARGET CUDA::cusolver AND TARGET CUDA::cusparse
    AND TARGET CUDA::nvrtc)
endif()

if(spillway_missing)
  if(spillway_missing_packages)
    list(JOIN spillway_missing_packages " " packages)
    string(APPEND spillway_missing "On Debian or Ubuntu, run:\n  sudo apt-get install ${packages}\n")
  endif()
  message(FATAL_ERROR "Spillway needs these, and cannot find them:\n${spillway_missing}")
endif()

target_include_directories(spillway_openblas INTERFACE ${SPILLWAY_lapack_INCLUDE_DIR})
add_library(spillway_dlpack INTERFACE IMPORTED)
target_include_directories(spillway_dlpack INTERFACE ${SPILLWAY_dlpack_INCLUDE_DIR})

set(spillway_has_cudnn OFF)
set(spillway_has_nccl OFF)
if(SPILLWAY_CUDA)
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
