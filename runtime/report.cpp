#include "runtime/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "device/sizes.hpp"

namespace spillway::runtime {
namespace {

using device::format_bytes;
using scheduler::Flow;
using scheduler::TierCounters;

constexpr std::size_t longest_operations = 10;

double milliseconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e6; }

std::string format_tier(const TierCounters& tier) {
  return fmt::format("  peak {} of {}; {} allocations, {} reuses, {} evictions\n",
                     format_bytes(tier.allocator.peak_bytes), format_bytes(tier.budget_bytes),
                     tier.allocator.allocations, tier.allocator.reuses, tier.evictions);
}

std::string format_flow(const char* name, const Flow& flow) {
  std::string line = fmt::format("  {:<13}{:>12} in {:10.2f} ms", name, format_bytes(flow.bytes),
                                 milliseconds(flow.nanoseconds));
  if (flow.nanoseconds > 0) {
    line += fmt::format(" ({:.1f} GB/s)",
                        static_cast<double>(flow.bytes) / static_cast<double>(flow.nanoseconds));
  }
  return line + '\n';
}

std::string format_operations(const scheduler::Counters& counters) {
  std::vector<std::pair<std::string, scheduler::KernelCounters>> kernels(counters.kernels.begin(),
                                                                         counters.kernels.end());
  std::ranges::sort(kernels, std::greater{}, [](const auto& k) { return k.second.nanoseconds; });
  kernels.resize(std::min(kernels.size(), longest_operations));
  std::string text = "longest operations\n";
  for (const auto& [name, kernel] : kernels) {
    text += fmt::format("  {:10.2f} ms {:>8} tasks  {}\n", milliseconds(kernel.nanoseconds),
                        kernel.tasks, name);
  }
  return text;
}

}  // namespace

Stats summarise(const scheduler::Counters& counters) {
  Stats stats{};
  for (const TierCounters& tier : counters.devices) {
    stats.tasks += tier.tasks;
    stats.evictions += tier.evictions;
    stats.bytes_to_device += tier.in.bytes;
    stats.bytes_to_host += tier.out.bytes;
    stats.bytes_between_devices += tier.from_peers.bytes;
    stats.bytes_evicted_to_peers += tier.bytes_evicted_to_peers;
    stats.peak_device_bytes = std::max(stats.peak_device_bytes, tier.allocator.peak_bytes);
    stats.tasks_per_device.push_back(tier.tasks);
  }
  stats.evictions += counters.host.evictions;
  stats.bytes_to_disk = counters.disk.in.bytes;
  stats.bytes_from_disk = counters.disk.out.bytes;
  stats.peak_host_bytes = counters.host.allocator.peak_bytes;
  return stats;
}

std::string format_report(const scheduler::Counters& counters, const device::ContextPool& pool,
                          const Settings& settings) {
  std::string text =
      fmt::format("Spillway report: blocks of up to {}{}\n", format_bytes(settings.block_bytes),
                  settings.block_size_lowered ? " (lowered to suit device_memory)" : "");
  for (std::size_t i = 0; i < counters.devices.size(); ++i) {
    const TierCounters& tier = counters.devices[i];
    text += fmt::format("device {}, {}: {} tasks\n", i, pool[i].properties().name, tier.tasks);
    text +=
        format_tier(tier) + format_flow("from host", tier.in) + format_flow("to host", tier.out);
    if (counters.devices.size() == 1) continue;
    text += format_flow("from peers", tier.from_peers);
    text += fmt::format("  evicted to peers {}\n", format_bytes(tier.bytes_evicted_to_peers));
  }
  text += "host\n" + format_tier(counters.host);
  text += fmt::format("disk, {}\n", settings.memory.spill_dir.string());
  text += format_tier(counters.disk) + format_flow("written", counters.disk.in) +
          format_flow("read", counters.disk.out);
  return text + format_operations(counters);
}

}  // namespace spillway::runtime
