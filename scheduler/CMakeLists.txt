spillway_add_layer(scheduler
  admission.cpp progress_bar.cpp rehearsal.cpp
  block_requests.cpp claim.cpp dispatcher.cpp loop.cpp ordering.cpp scheduler.cpp
  memory/eviction.cpp memory/host_access.cpp memory/memory.cpp
  memory/policies.cpp memory/spill_file.cpp memory/staging.cpp memory/stores.cpp
  ranks/borrower.cpp ranks/cluster.cpp ranks/exchange.cpp ranks/failure.cpp ranks/lender.cpp
  ranks/rounds.cpp ranks/router.cpp ranks/shared_blocks.cpp ranks/shared_loop.cpp)
target_link_libraries(spillway_scheduler PUBLIC spillway_device spillway_xxhash)
