target_sources(spillway_kernels PRIVATE layers.cpp)
