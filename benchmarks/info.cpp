#include "info.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "json_file.hpp"
#include "machine.hpp"
#include "threads.hpp"

namespace bench {

void print_info(const Settings& settings) {
  const Machine machine = survey(settings.runtime);
  const Json info{{"version", SPILLWAY_BENCH_VERSION},
                  {"compiler", __VERSION__},
                  {"host_threads", usable_threads()},
                  {"devices", machine.device_names},
                  {"ranks", machine.ranks},
                  {"devices_in_all", machine.devices},
                  {"ranks_share_hardware", machine.is_shared()},
                  {"transport", machine.transport}};
  if (machine.rank == 0) {
    for (const auto& [key, value] : info.items()) {
      fmt::print("{:<22}{}\n", key, value.is_string() ? value.get<std::string>() : value.dump());
    }
    std::fflush(stdout);
    save_json(info, settings.json_path);
  }

  // Only the report that a runtime prints as it ends tells the budgets.
  sw::Options options = settings.runtime;
  options.stats = true;
  const sw::Runtime reporter{options};
}

}  // namespace bench
