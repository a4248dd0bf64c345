// The timeline as a file in Chrome's JSON trace format, which Perfetto opens.
#pragma once

#include <filesystem>

#include "runtime/core/engine.hpp"

namespace spillway::runtime {

/// @throws FileError if no trace could be written there.
void check_trace_path(const std::filesystem::path& path);

/// Rank 0 writes every rank's lanes. If the ranks cannot meet, each writes a file of its own, with
/// its number before the extension.
void write_trace(Engine& engine, const std::filesystem::path& path);

}  // namespace spillway::runtime
