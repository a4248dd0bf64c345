#pragma once

#include "runtime/core/engine.hpp"

namespace spillway::runtime {

/// Starts the trace and the report that `options` ask for, which are written at shutdown.
/// @throws on every rank, if the trace's path cannot be written.
void watch(Engine& engine, const Options& options);

}  // namespace spillway::runtime
