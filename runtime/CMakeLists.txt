spillway_add_layer(runtime
  direct.cpp engine.cpp evaluate.cpp host_cells.cpp host_transfer.cpp local_rows.cpp options.cpp
  places.cpp report.cpp settings.cpp setup.cpp startup.cpp stats.cpp trace.cpp
  api/arrays.cpp api/checks.cpp api/collector.cpp
  api/compositions.cpp api/explain.cpp api/files.cpp api/label.cpp api/linalg.cpp api/loops.cpp
  api/operations.cpp api/reads.cpp api/residency.cpp api/runtime.cpp api/sparse.cpp
  array/groups.cpp array/picking.cpp array/reshape.cpp array/scans.cpp array/sorting.cpp
  api/checkpoint.cpp checkpoint/agreement.cpp checkpoint/draft.cpp checkpoint/format.cpp
  checkpoint/load_dense.cpp checkpoint/load_sparse.cpp checkpoint/pieces.cpp checkpoint/save.cpp
  files/file.cpp files/formats.cpp files/numbers.cpp files/parallel.cpp files/text_file.cpp
  files/unpack.cpp
  files/csv/cells.cpp files/csv/header.cpp files/csv/layout.cpp files/csv/reader.cpp
  files/csv/row_index.cpp files/csv/sample.cpp
  files/entries/libsvm.cpp files/entries/line_source.cpp files/entries/market_header.cpp
  files/entries/matrix_market.cpp files/entries/words.cpp
  files/npy/header.cpp files/npy/reader.cpp
  files/write/band_sink.cpp files/write/libsvm.cpp files/write/matrix_market.cpp
  files/write/replacement.cpp files/write/tables.cpp
  graph/algebra.cpp graph/build.cpp graph/cellwise.cpp graph/iteration.cpp graph/layout.cpp
  graph/node.cpp graph/pending.cpp graph/shaping.cpp
  linalg/orthogonal.cpp linalg/qr_tree.cpp linalg/triangles.cpp
  loops/collection.cpp loops/overlaps.cpp loops/results.cpp loops/running_loop.cpp
  lowering/copies.cpp lowering/fuser.cpp lowering/lowering.cpp lowering/products.cpp
  lowering/regions.cpp lowering/step.cpp lowering/tiles.cpp
  own_code/device_memory.cpp own_code/dlpack.cpp own_code/kernel.cpp own_code/map_blocks.cpp
  own_code/streams.cpp
  plan/capture.cpp plan/passes.cpp
  sparse/assemble.cpp sparse/cellwise.cpp sparse/folds.cpp sparse/host.cpp sparse/matrix.cpp
  sparse/products.cpp sparse/reductions.cpp sparse/runs.cpp sparse/sample.cpp
  sparse/shaping.cpp sparse/tiling.cpp)
target_link_libraries(spillway_runtime PUBLIC spillway_kernels spillway_scheduler
                                       PRIVATE FastFloat::fast_float ZLIB::ZLIB spillway_dlpack
                                               nlohmann_json::nlohmann_json)
set_source_files_properties(setup.cpp
  PROPERTIES COMPILE_DEFINITIONS SPILLWAY_VERSION="${PROJECT_VERSION}")
add_subdirectory(nn)
