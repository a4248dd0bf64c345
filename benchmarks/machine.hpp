// What the ranks run on, as far as it decides what their figures mean.
#pragma once

#include <spillway/options.hpp>
#include <string>
#include <vector>

namespace bench {

struct Machine {
  int rank = 0, ranks = 1;
  std::vector<std::string> device_names{};  ///< This rank's logical devices.
  /// The GPUs or the CPU that each rank uses, summed over the ranks. `split` does not add to it.
  int devices = 1;
  /// How many of those are different hardware. The CPUs of a host count as one.
  int distinct_devices = 1;
  std::string transport{};  ///< "nccl", "mpi" or "none".

  [[nodiscard]] bool is_shared() const { return distinct_devices < devices; }
  /// This rank's first device, spelled for `Options::devices`.
  [[nodiscard]] std::string first_device() const;
};

/// Starts a runtime to look at. Every rank makes this call.
[[nodiscard]] Machine survey(const spillway::Options& options);

}  // namespace bench
