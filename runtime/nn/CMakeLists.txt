target_sources(spillway_runtime PRIVATE
  cellwise.cpp channels.cpp lstm.cpp operands.cpp panels.cpp windows.cpp)
