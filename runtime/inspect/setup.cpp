#include "runtime/inspect/setup.hpp"

#include <fmt/format.h>

#include "device/sizes.hpp"
#include "device/versions.hpp"
#include "kernels/machine/cpu_blas.hpp"

namespace spillway::runtime {

using device::format_bytes;

std::string format_setup(const Engine& engine) {
  const Settings& settings = engine.settings();
  const device::ContextPool& pool = engine.pool();
  std::string text;
  const auto line = [&](std::string_view name, std::string_view value) {
    text += fmt::format("{}: {}\n", name, value.empty() ? "none" : value);
  };
  line("Spillway", SPILLWAY_VERSION);
  line("compiler", __VERSION__);
  for (const auto& [name, version] : device::library_versions()) line(name, version);
  line("BLAS", kernels::cpu::blas_version());
  line("variables that change cuBLAS's bits", device::arithmetic_variables());
  for (std::size_t i = 0; i < pool.size(); ++i) {
    line(fmt::format("device {}", i), pool[i].properties().name);
  }
  std::string links;
  for (const auto& [reader, holder, rank] : pool.peer_links()) {
    links += fmt::format("{}cuda:{} from cuda:{}", links.empty() ? "" : ", ", reader, holder);
  }
  line("peer links", links);
  line("device_memory", format_bytes(settings.memory.device_bytes));
  line("host_memory", format_bytes(settings.memory.host_bytes));
  line("disk_space", format_bytes(settings.memory.disk_bytes));
  line("spill_dir", settings.memory.spill_dir.string());
  line("block_size", format_bytes(settings.block_bytes));
  line("cache_dir", settings.cache_dir.string());
  line("rank", fmt::format("{} of {}", engine.rank(), engine.ranks()));
  line("transport", settings.transport == Transport::nccl ? "NCCL"
                    : engine.ranks() > 1                  ? "MPI"
                                                          : "");
  return text;
}

}  // namespace spillway::runtime
