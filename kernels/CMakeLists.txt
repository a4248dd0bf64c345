spillway_add_layer(kernels
  chunks.cpp library.cpp program.cpp types/elements.cpp
  cpu/blas.cpp
  cpu/cpu_library.cpp cpu/linear_algebra.cpp cpu/linked_program.cpp cpu/map_loops.cpp cpu/moves.cpp
  cpu/reduce_loops.cpp cpu/short_product.cpp cpu/strips.cpp machine/cpu_machine.cpp
  array/calls.cpp array/cpu_group_sums.cpp array/cpu_machine.cpp
  factor/calls.cpp factor/cpu_machine.cpp sparse/calls.cpp sparse/cpu_machine.cpp)
target_link_libraries(spillway_kernels PUBLIC spillway_device spillway_openblas)
# Neither changes a result, and both let the loops vectorise.
set_source_files_properties(cpu/map_loops.cpp cpu/reduce_loops.cpp
  PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")
set_source_files_properties(cpu/short_product.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)

add_subdirectory(nn)

if(NOT SPILLWAY_CUDA)
  target_sources(spillway_kernels PRIVATE cuda/cuda_missing.cpp)
  return()
endif()

# Generated kernels include these headers, so the library carries their text for NVRTC.
set(entries "")
foreach(file include/spillway/detail/operations.hpp types/portable.hpp types/cellwise.hpp
             types/random.hpp types/reducers.hpp cuda/region_job.hpp cuda/region.cuh
             cuda/short_product.cuh cuda/unrolled.cuh)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REPLACE "kernels/include/" "" name "kernels/${file}")
  string(APPEND entries "    {\"${name}\", R\"header(${text})header\"},\n")
endforeach()
configure_file(cuda/embedded_headers.cpp.in embedded_headers.cpp @ONLY)

set(on_machines
  array/cuda_group_sums.cu array/cuda_machine.cu factor/cuda_machine.cu sparse/cuda_machine.cu)
target_sources(spillway_kernels PRIVATE
  cuda/compiler.cpp cuda/cuda_library.cpp cuda/disk_cache.cpp cuda/emitter.cpp
  cuda/generated_region.cpp cuda/geometry.cpp cuda/linear_algebra.cpp cuda/modules.cpp
  cuda/moves.cu cuda/small_problems.cpp cuda/small_solve.cu cuda/user_kernels.cpp
  cuda/workspaces.cpp machine/cuda_machine.cu ${on_machines}
  ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
set_source_files_properties(${on_machines} PROPERTIES COMPILE_OPTIONS --extended-lambda)
target_link_libraries(spillway_kernels PUBLIC CUDA::nvrtc spillway_xxhash)

# These kernels' instructions exist on one architecture alone, and CMake sets that for whole targets.
add_library(spillway_hopper OBJECT cuda/hopper_product.cu cuda/tall_product.cu)
spillway_set_flags(spillway_hopper)
set_target_properties(spillway_hopper PROPERTIES
  CUDA_ARCHITECTURES 90a-real POSITION_INDEPENDENT_CODE ON CUDA_VISIBILITY_PRESET hidden)
target_include_directories(spillway_hopper PRIVATE ${PROJECT_SOURCE_DIR} include)
target_sources(spillway_kernels INTERFACE $<TARGET_OBJECTS:spillway_hopper>)
