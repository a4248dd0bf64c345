# Presents one card as several GPUs, through LD_PRELOAD. It links to none of what it stands in for.
add_library(spillway-shim MODULE devices.cpp launches.cpp libraries.cpp pretence.cpp work.cpp)
spillway_set_flags(spillway-shim)
target_include_directories(spillway-shim PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(spillway-shim SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
if(spillway_has_cudnn)
  target_include_directories(spillway-shim SYSTEM PRIVATE ${SPILLWAY_cudnn_INCLUDE_DIR})
endif()
target_compile_definitions(spillway-shim PRIVATE SPILLWAY_HAS_CUDNN=$<BOOL:${spillway_has_cudnn}>)
target_link_libraries(spillway-shim PRIVATE fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
spillway_compile_by_folder(spillway-shim)

add_executable(spillway-test-mistakes mistakes.cpp mistakes_kernels.cu)
spillway_set_flags(spillway-test-mistakes)
target_include_directories(spillway-test-mistakes PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(spillway-test-mistakes PRIVATE spillway::spillway CUDA::cudart CUDA::cublas)

add_test(NAME shim.coverage COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_coverage.sh
                                    $<TARGET_FILE:spillway-shim> $<TARGET_FILE:spillway>)
add_test(NAME shim.mistakes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_mistakes.sh
         $<TARGET_FILE:spillway-shim> $<TARGET_FILE:spillway-test-mistakes>)
set_tests_properties(shim.mistakes PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
