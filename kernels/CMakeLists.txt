# A source's path says what it needs: CUDA if it is in a folder cuda/ or is named cuda_* or *.cu,
# and cuDNN if it is named cudnn_* or nn/*.cu. One named *_missing stands in for those.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp *.cu)
set(for_hopper factor/hopper_lu.cu factor/hopper_triangles.cu product/hopper_product.cu
               product/tall_product.cu product/tiles/float_product.cu product/tiles/packing.cu)
list(REMOVE_ITEM sources ${for_hopper})
list(FILTER sources EXCLUDE REGEX "_missing\\.cpp$")
if(NOT spillway_has_cudnn)
  list(FILTER sources EXCLUDE REGEX "(^|/)cudnn_|^nn/.*\\.cu$")
endif()
if(NOT SPILLWAY_CUDA)
  list(FILTER sources EXCLUDE REGEX "(^|/)cuda[/_]|\\.cu$")
  list(APPEND sources cuda_missing.cpp)
elseif(NOT spillway_has_cudnn)
  list(APPEND sources nn/cudnn_missing.cpp)
endif()

spillway_add_layer(kernels ${sources})
target_link_libraries(spillway_kernels PUBLIC spillway_device spillway_openblas ${CMAKE_DL_LIBS})
set_source_files_properties(product/cpu_gemm.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast
                                                            SKIP_PRECOMPILE_HEADERS ON)

if(NOT SPILLWAY_CUDA)
  return()
endif()

# Generated kernels include these headers, so the library carries their text for NVRTC.
set(entries "")
foreach(file ../device/include/spillway/half.hpp include/spillway/detail/operations.hpp
             types/portable.hpp types/cellwise.hpp types/distributions.hpp types/special.hpp
             types/random.hpp types/reducers.hpp machine/unrolled.cuh fused/cuda/region_job.hpp
             fused/cuda/folds.cuh fused/cuda/region.cuh fused/cuda/short_product.cuh
             fused/cuda/tiles/job.hpp fused/cuda/tiles/share.cuh fused/cuda/tiles/row_product.cuh
             fused/cuda/tiles/col_product.cuh fused/cuda/tiles/shortlists.cuh
             product/adjustment.cuh product/barriers.cuh product/tiles/shape.hpp
             product/tiles/float_slab.cuh product/tiles/double_slab.cuh product/tiles/feed.cuh
             product/tiles/pipeline.cuh)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REGEX REPLACE ".*/include/" "" name "kernels/${file}")
  string(APPEND entries "    {\"${name}\", R\"header(${text})header\"},\n")
endforeach()
configure_file(fused/cuda/embedded_headers.cpp.in embedded_headers.cpp @ONLY)

target_sources(spillway_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
target_compile_options(spillway_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
target_link_libraries(spillway_kernels PUBLIC CUDA::nvrtc spillway_xxhash)

# These kernels' instructions exist on one architecture alone, and CMake sets that for whole targets.
add_library(spillway_hopper OBJECT ${for_hopper})
spillway_set_flags(spillway_hopper)
set_target_properties(spillway_hopper PROPERTIES
  CUDA_ARCHITECTURES 90a-real POSITION_INDEPENDENT_CODE ON CUDA_VISIBILITY_PRESET hidden)
target_include_directories(spillway_hopper PRIVATE ${PROJECT_SOURCE_DIR} include ../device/include)
target_sources(spillway_kernels INTERFACE $<TARGET_OBJECTS:spillway_hopper>)
