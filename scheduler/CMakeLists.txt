file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
spillway_add_layer(scheduler ${sources})
target_link_libraries(spillway_scheduler PUBLIC spillway_device spillway_xxhash)
