spillway_add_layer(runtime
  engine.cpp evaluate.cpp host_cells.cpp host_transfer.cpp local_rows.cpp options.cpp report.cpp
  settings.cpp startup.cpp
  api/checks.cpp api/loops.cpp api/operations.cpp api/reads.cpp api/residency.cpp
  api/runtime.cpp
  files/csv.cpp files/csv_layout.cpp files/numbers.cpp files/text_file.cpp
  graph/algebra.cpp graph/build.cpp graph/cellwise.cpp graph/iteration.cpp graph/layout.cpp
  graph/node.cpp graph/pending.cpp graph/shaping.cpp
  lowering/copies.cpp lowering/fuser.cpp lowering/lowering.cpp lowering/products.cpp
  lowering/regions.cpp lowering/step.cpp lowering/tiles.cpp
  plan/capture.cpp plan/passes.cpp)
target_link_libraries(spillway_runtime PUBLIC spillway_kernels spillway_scheduler
                                       PRIVATE FastFloat::fast_float)
