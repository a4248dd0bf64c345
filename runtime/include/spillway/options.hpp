#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <spillway/eviction.hpp>
#include <spillway/export.hpp>
#include <spillway/file_options.hpp>
#include <spillway/types.hpp>
#include <string>
#include <vector>

namespace spillway {

/// How blocks travel between the devices of different ranks.
enum class Transport {
  automatic,  ///< NCCL if every rank has GPUs of its own, else MPI.
  nccl,       ///< In a single process, also between its own GPUs.
  mpi
};

/// A runtime's settings. An unset field comes from the variable `SPILLWAY_<FIELD>` (sizes are
/// written "8G" or "512MiB"), else from its default. Set fields by name: `{.split = 4}`.
struct Options {
  /// "auto" (every GPU, else the CPU), "cpu", "cuda" or a list such as "cuda:0,2".
  std::optional<std::string> devices{};
  /// Logical devices per physical one; 1 by default.
  std::optional<int> split{};
  /// The hard budget of each logical device; by default a share of what is free.
  std::optional<Bytes> device_memory{};
  /// The budget for blocks evicted to this process's RAM; by default a share of what is free.
  std::optional<Bytes> host_memory{};
  /// Further RAM that other ranks may evict into; 0 by default.
  std::optional<Bytes> lend_memory{};
  /// The budget for the spill file; 0 turns the disk tier off. By default most of what is free.
  std::optional<Bytes> disk_space{};
  /// The spill file's folder; by default $TMPDIR, else /var/tmp.
  std::optional<std::filesystem::path> spill_dir{};
  /// The largest block that a matrix is cut into. By default 128 MiB on a GPU and 16 MiB on the
  /// CPU, or less if `device_memory` is set and would not hold 32 of those.
  std::optional<Bytes> block_size{};
  std::optional<Eviction> eviction{};
  /// Print a report to standard error at shutdown.
  std::optional<bool> stats{};
  /// Write a timeline there at shutdown, which Perfetto opens. Set it on all ranks or on none.
  std::optional<std::filesystem::path> trace{};
  /// Where compiled kernels are kept between runs. An empty path keeps them in memory only.
  std::optional<std::filesystem::path> cache_dir{};
  /// False runs each operation as a kernel of its own, for comparison and debugging.
  std::optional<bool> fusion{};
  std::optional<Transport> transport{};
  /// True keeps the runtime within this process, even under a launcher.
  std::optional<bool> standalone{};
  /// False leaves peer access off, so that copies between GPUs go through the host. By default
  /// they go straight wherever a trial copy arrives intact.
  std::optional<bool> peer_access{};
};

/// A size as the variables have it, such as "8G" or "512MiB". @throws ArgumentError
[[nodiscard]] SPILLWAY_API Bytes parse_bytes(const std::string& text);

/// This process's counts since start-up or `reset_stats()`. CPU devices count as GPUs do.
struct Stats {
  std::uint64_t tasks, evictions;
  std::uint64_t bytes_to_device, bytes_to_host, bytes_between_devices, bytes_to_other_ranks;
  std::uint64_t bytes_to_disk, bytes_from_disk;
  std::uint64_t bytes_evicted_to_peers, bytes_evicted_to_other_ranks;
  std::uint64_t peak_device_bytes;  ///< In use on the fullest device.
  std::uint64_t peak_host_bytes;
  std::vector<std::uint64_t> tasks_per_device;
  std::uint64_t bytes_over_nccl, bytes_over_mpi;  ///< Sent.
  std::uint64_t bytes_from_other_ranks;
  std::uint64_t remote_fetches;  ///< Blocks that `parfor` bodies had to load from other ranks.
  /// Evaluations that had to be planned, and those that found their schedule in the cache.
  std::uint64_t schedules_built, schedules_replayed;
  std::uint64_t bytes_written;  ///< By tasks, to new blocks.
  /// The times that the ranks met, and the rounds among those in which this one moved blocks.
  std::uint64_t meetings, exchanges;
  /// Tasks that this rank planned and others ran, from which it learnt what to send and receive.
  std::uint64_t tasks_planned_for_others;
};

}  // namespace spillway
