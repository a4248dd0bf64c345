# These go into spillway-tests. The wrappers pass every call on until a test arms them.
set(sources injection.cpp process.cpp soak_test.cpp sweep_test.cpp workload.cpp)
set(wrapped mmap munmap pread pwrite pthread_setname_np)
if(SPILLWAY_CUDA)
  list(APPEND sources cuda_injection.cpp)
  list(APPEND wrapped cudaMalloc cudaFree cudaHostRegister cudaHostUnregister cudaMemcpyAsync
                      cudaMemsetAsync cudaLaunchKernel cudaLaunchKernelExC __cudaLaunchKernel)
endif()
if(spillway_has_mpi)
  list(APPEND sources mpi_injection.cpp)
endif()
target_sources(spillway-tests PRIVATE ${sources})
list(TRANSFORM wrapped PREPEND "LINKER:--wrap=")
target_link_options(spillway-tests PRIVATE ${wrapped})
