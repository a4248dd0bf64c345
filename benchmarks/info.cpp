#include "info.hpp"

#include <fmt/format.h>

#include "json_file.hpp"
#include "machine.hpp"

namespace bench {

void print_info(const Settings& settings) {
  const Machine machine = survey(settings.runtime);
  if (machine.rank != 0) return;
  Json info;
  for (const auto& [name, value] : machine.setup) {
    fmt::print("{}: {}\n", name, value);
    info[name] = value;
  }
  save_json(info, settings.json_path);
}

}  // namespace bench
