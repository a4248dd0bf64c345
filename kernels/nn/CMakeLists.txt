target_sources(spillway_kernels PRIVATE layers.cpp cpu_convolution.cpp cpu_layers.cpp cpu_lstm.cpp)

if(spillway_has_cudnn)
  target_sources(spillway_kernels PRIVATE
    cuda_kernels.cu cudnn_convolution.cpp cudnn_layers.cpp cudnn_lstm.cpp outlier_guard.cu
    shallow_convolution.cu)
  set_source_files_properties(cuda_kernels.cu TARGET_DIRECTORY spillway_kernels
    PROPERTIES COMPILE_OPTIONS --extended-lambda)
else()
  target_sources(spillway_kernels PRIVATE cudnn_missing.cpp)
endif()
