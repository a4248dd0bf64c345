// `spillway._core`: the library's functions as they are. The package gives them NumPy's spelling.
#include "python/binding/parts.hpp"

NB_MODULE(_core, module) {           // NOLINT: nanobind's macro
  using namespace spillway::python;  // NOLINT(google-build-using-namespace)
  nb::set_leak_warnings(false);      // Arrays may be alive at exit.
  module.attr("version") = SPILLWAY_VERSION;
  Unlocked::prepare();
  prepare_casters();
  nb::register_exception_translator([](const std::exception_ptr& failure, void* /*payload*/) {
    try {
      std::rethrow_exception(failure);
    } catch (const spillway::Error&) {
      raise_caught();
    }
  });
  for (const auto bind : {bind_runtime, bind_array_class, bind_cellwise, bind_creation,
                          bind_shaping, bind_summaries, bind_linalg, bind_loops, bind_dlpack,
                          bind_streams, bind_sparse, bind_files, bind_algorithms}) {
    bind(module);
  }
}
