// What the ranks run on, as far as it decides what their figures mean.
#pragma once

#include <spillway/options.hpp>
#include <string>
#include <utility>
#include <vector>

namespace bench {

struct Machine {
  /// A rank's GPUs, or 1 for its CPU, and the logical devices of each.
  struct Rank {
    int physical = 1, split = 1;
  };

  int rank = 0, ranks = 1;
  std::vector<std::string> device_names{};  ///< This rank's logical devices.
  std::vector<Rank> each_rank{};
  /// The GPUs or the CPU that each rank uses, summed over the ranks. `split` does not add to it.
  int devices = 1;
  /// How many of those are different hardware. The CPUs of a host count as one.
  int distinct_devices = 1;
  std::string transport{};                                   ///< "nccl", "mpi" or "none".
  std::vector<std::pair<std::string, std::string>> setup{};  ///< This rank's `describe`.

  [[nodiscard]] bool is_shared() const { return distinct_devices < devices; }
  /// This rank's first physical devices, spelled for `Options::devices`.
  [[nodiscard]] std::string first_devices(int count) const;
  /// The distinct devices in words, such as "1 host" or "2 GPUs".
  [[nodiscard]] std::string hardware() const;
};

/// "cuda:0" of "cuda:0 (NVIDIA H100 80GB HBM3)".
[[nodiscard]] std::string short_name(const std::string& device);

/// Starts a runtime to look at. Every rank makes this call.
[[nodiscard]] Machine survey(const spillway::Options& options);

}  // namespace bench
