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

/// How many ranks, this one included, share what it would otherwise have to itself.
struct Neighbours {
  std::size_t ranks = 1;
  std::size_t on_host = 1;
  std::size_t on_gpu = 1;  ///< The busiest of its own.
};

/// Options with every default worked out.
struct Settings {
  /// @throws ArgumentError if the spill folder that was asked for cannot be used.
  Settings(const Options& options, const device::ContextPool& pool, const Neighbours& neighbours);

  scheduler::MemorySettings memory;
  std::size_t block_bytes;
  bool block_size_lowered = false;
  std::filesystem::path cache_dir;
  bool fusion;
  std::size_t ranks;
  std::size_t smallest_device_bytes = 0;  ///< Of any rank, so plans may depend on it.
  Transport transport = Transport::automatic;
};

}  // namespace spillway::runtime
