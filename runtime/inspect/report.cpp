#include "runtime/inspect/report.hpp"

#include <fmt/format.h>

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

std::string format_ranks(const scheduler::RankTraffic& traffic, Transport transport) {
  std::string text = fmt::format("other ranks: {} exchanges over {}\n", traffic.exchanges.load(),
                                 transport == Transport::nccl ? "NCCL" : "MPI");
  text += format_flow(
      "sent", {traffic.sent_by_link, static_cast<std::int64_t>(traffic.link_nanoseconds.load())});
  text += fmt::format(
      "  sent for reads, loans and parfor {}, of which evicted {}; received in all {}\n",
      format_bytes(traffic.sent_by_host), format_bytes(traffic.evicted),
      format_bytes(traffic.received));
  if (traffic.refetches == 0) return text;
  return text +
         fmt::format(
             "  warning: {} of {} fetches by parfor bodies were of blocks that the same loop "
             "had fetched before. Their data does not fit this rank's devices\n",
             traffic.refetches.load(), traffic.fetches.load());
}

}  // namespace

std::string format_report(Engine& engine) {
  const scheduler::Counters counters = engine.scheduler().counters();
  const device::ContextPool& pool = engine.pool();
  const Settings& settings = engine.settings();
  std::string text = fmt::format(
      "Spillway report{}: blocks of up to {}{}\n",
      engine.ranks() > 1 ? fmt::format(", rank {} of {}", engine.rank(), engine.ranks()) : "",
      format_bytes(settings.block_bytes),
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
  if (engine.cluster() != nullptr) {
    text += format_ranks(engine.cluster()->traffic(), settings.transport);
  }
  return text + format_operations(counters);
}

}  // namespace spillway::runtime
