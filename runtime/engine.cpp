#include "runtime/engine.hpp"

#include <cstdio>

#include "runtime/report.hpp"

namespace spillway::detail {

Engine::Engine(const Options& options)
    : pool_(options.devices.value_or("auto"), options.split.value_or(1)),
      settings_(options, pool_),
      kernels_(kernels::make_library(pool_, settings_.cache_dir)),
      scheduler_(pool_, settings_.memory),
      exit_hook_([this] { finish_work(); }) {}

Engine::~Engine() {
  if (!settings_.memory.timed) return;
  if (!device::process_is_exiting()) finish_work();
  try {
    std::fputs(runtime::format_report(scheduler_.counters(), pool_, settings_).c_str(), stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "spillway: no report: %s\n", error.what());
  }
}

void Engine::finish_work() noexcept {
  try {
    scheduler_.wait();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "spillway: at shutdown: %s\n", error.what());
  }
}

}  // namespace spillway::detail
