#pragma once

#include <cstddef>
#include <filesystem>
#include <spillway/options.hpp>

#include "device/context_pool.hpp"
#include "scheduler/memory/memory.hpp"

namespace spillway::runtime {

/// Fills unset fields from the `SPILLWAY_*` variables.
/// @throws ArgumentError, listing what is valid, for a bad variable or field.
Options with_environment(Options options);

/// Options with every default worked out.
struct Settings {
  /// @throws ArgumentError if the spill folder that was asked for cannot be used.
  Settings(const Options& options, const device::ContextPool& pool);

  scheduler::MemorySettings memory;
  std::size_t block_bytes;
  bool block_size_lowered = false;
  std::filesystem::path cache_dir;
  bool fusion;
};

}  // namespace spillway::runtime
