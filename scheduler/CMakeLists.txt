spillway_add_layer(scheduler
  block_requests.cpp claim.cpp dispatcher.cpp loop.cpp ordering.cpp scheduler.cpp
  memory/disk_tier.cpp memory/eviction.cpp memory/host_access.cpp memory/memory.cpp
  memory/policies.cpp memory/spill_file.cpp memory/staging.cpp)
target_link_libraries(spillway_scheduler PUBLIC spillway_device spillway_xxhash)
