spillway_add_layer(device
  buffer.cpp context.cpp context_pool.cpp deferred.cpp disk.cpp fork.cpp forked_exit.cpp
  heap_reserve.cpp host.cpp interruption.cpp launch_gate.cpp parallel.cpp peers.cpp process_exit.cpp
  sizes.cpp slab_allocator.cpp stream.cpp timeline.cpp versions.cpp worker.cpp
  cpu/cpu_context.cpp ranks/launcher.cpp ranks/link.cpp ranks/long_wait.cpp ranks/mpi_link.cpp
  ranks/pose.cpp ranks/share_out.cpp)
target_link_libraries(spillway_device PRIVATE TBB::tbbmalloc)
target_compile_definitions(spillway_device PUBLIC
  SPILLWAY_HAS_CUDA=$<BOOL:${SPILLWAY_CUDA}> SPILLWAY_HAS_CUDNN=$<BOOL:${spillway_has_cudnn}>
  SPILLWAY_HAS_MPI=$<BOOL:${spillway_has_mpi}> SPILLWAY_HAS_NCCL=$<BOOL:${spillway_has_nccl}>)

if(SPILLWAY_CUDA)
  target_sources(spillway_device PRIVATE
    cuda/cuda_stream.cpp cuda/current_device.cpp cuda/gpu_context.cpp cuda/library_handles.cpp
    cuda/guest.cpp cuda/peer_access.cpp cuda/status.cpp)
  target_link_libraries(spillway_device
    PUBLIC CUDA::cudart CUDA::cublas CUDA::cusolver CUDA::cusparse ${CMAKE_DL_LIBS})
  if(spillway_has_cudnn)
    target_link_libraries(spillway_device PUBLIC spillway_cudnn)
  endif()
else()
  target_sources(spillway_device PRIVATE gpus_missing.cpp guest_missing.cpp)
endif()

if(spillway_has_mpi)
  target_sources(spillway_device PRIVATE
    ranks/mpi_attendance.cpp ranks/mpi_calls.cpp ranks/mpi_communicator.cpp ranks/mpi_start.cpp
    ranks/mpi_support.cpp)
  target_link_libraries(spillway_device PRIVATE MPI::MPI_C)
else()
  target_sources(spillway_device PRIVATE ranks/mpi_missing.cpp)
endif()

if(spillway_has_nccl)
  target_sources(spillway_device PRIVATE ranks/nccl_link.cpp)
  target_link_libraries(spillway_device PRIVATE spillway_nccl)
else()
  target_sources(spillway_device PRIVATE ranks/nccl_missing.cpp)
endif()
