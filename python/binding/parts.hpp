// Each part of the binding adds its own to the module.
#pragma once

#include "python/binding/casters.hpp"

namespace spillway::python {

void bind_runtime(nb::module_& module);
void bind_array_class(nb::module_& module);
void bind_cellwise(nb::module_& module);
void bind_creation(nb::module_& module);
void bind_shaping(nb::module_& module);
void bind_summaries(nb::module_& module);
void bind_linalg(nb::module_& module);
void bind_loops(nb::module_& module);
void bind_dlpack(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_sparse(nb::module_& module);
void bind_files(nb::module_& module);
void bind_algorithms(nb::module_& module);

}  // namespace spillway::python
