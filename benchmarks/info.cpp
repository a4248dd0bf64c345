#include "info.hpp"

#include <fmt/format.h>

#include <sstream>
#include <string>

#include "json_file.hpp"

namespace bench {

void print_info(const Settings& settings) {
  const sw::Runtime rt{settings.runtime};
  if (rt.rank() != 0) return;
  fmt::print("{}", rt.describe());
  Json info;
  std::istringstream lines{rt.describe()};
  for (std::string name, value;
       std::getline(lines, name, ':') && std::getline(lines >> std::ws, value);) {
    info[name] = value;
  }
  save_json(info, settings.json_path);
}

}  // namespace bench
