# What a build includes, and the flags that all of the project's own code shares.
include(CheckLanguage)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# pip hides the build's output, so a toolkit that is merely not on PATH would be missed in silence.
if(SKBUILD AND NOT DEFINED ENV{CUDACXX})
  find_program(spillway_nvcc nvcc PATHS /usr/local/cuda/bin NO_CACHE)
  if(spillway_nvcc)
    set(ENV{CUDACXX} ${spillway_nvcc})
  endif()
endif()
if(NOT DEFINED SPILLWAY_CUDA)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(spillway_found_cuda ON)
  endif()
endif()
option(SPILLWAY_CUDA "Build the CUDA back end (on when nvcc is found)" ${spillway_found_cuda})
option(SPILLWAY_CUDNN "Use cuDNN when it is found" ON)
option(SPILLWAY_NCCL "Use NCCL when it is found" ON)
option(SPILLWAY_MPI "Use MPI when it is found" ON)
option(SPILLWAY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_BENCHMARKS "Build spillway-bench" ${PROJECT_IS_TOP_LEVEL})
option(SPILLWAY_PYTHON "Build the Python package" OFF)
option(SPILLWAY_FUZZ "Build libFuzzer targets for the file readers, with the tests" OFF)
option(SPILLWAY_WERROR "Treat compiler warnings as errors" OFF)
option(SPILLWAY_UNITY "Compile the sources of a folder together, so that headers are read once" ON)
option(SPILLWAY_ALL_TESTS "Run each test in every configuration, and package in every way" OFF)

set(SPILLWAY_TEST_FILES "" CACHE STRING
    "A regular expression; spillway-tests gets only the test files that match it")
set(SPILLWAY_DATA_DIR "" CACHE PATH
    "Data sets for the tests, which skip without them; SPILLWAY_TEST_DATA overrides it at run time")

if(SPILLWAY_CUDA)
  include(Architectures)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  if(DEFINED CMAKE_CUDA_ARCHITECTURES OR DEFINED ENV{CUDAARCHS})
    enable_language(CUDA)
  else()
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual)  # for CMake's own trial of the compiler
    enable_language(CUDA)
    spillway_choose_architectures()
  endif()
  set(CMAKE_CUDA_STANDARD 17)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(SPILLWAY_CCACHE ccache)
if(SPILLWAY_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without that setting it caches nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${SPILLWAY_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${SPILLWAY_CCACHE})
endif()

# Contracting a * b + c would make results depend on what happens to be fused.
function(spillway_set_flags target)
  set(cxx -Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -ffp-contract=off)
  set(cuda --fmad=false)
  # No object names the checkout's folder, so checkouts share ccache's objects.
  list(APPEND cxx -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
  # A project that fetches this one may name no build type.
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    list(APPEND cxx -O3 -DNDEBUG)
    list(APPEND cuda -O3 -DNDEBUG)
  endif()
  if(SPILLWAY_WERROR)
    list(APPEND cxx -Werror)
    list(APPEND cuda -Werror=all-warnings)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${cxx}>"
                                           "$<$<COMPILE_LANGUAGE:CUDA>:${cuda}>")
endfunction()
