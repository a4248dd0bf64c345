#include "cases.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <fstream>
#include <limits>
#include <stdexcept>

#include "json_file.hpp"

namespace bench {
namespace {

int positive(const std::string& key, const Json& value, int most) {
  if (!value.is_number_integer() || value < 1 || value > most) {
    throw std::invalid_argument{
        fmt::format("{} must be a whole number from 1 to {}, not {}", key, most, value.dump())};
  }
  return value.get<int>();
}

Settings with_entry(Settings settings, const Json& entry) {
  constexpr int longest = std::numeric_limits<std::int32_t>::max();
  settings.workloads = {&find_workload(entry.at("name").get<std::string>())};
  for (const auto& [key, value] : entry.items()) {
    if (key == "rows") {
      settings.rows = positive(key, value, longest);
    } else if (key == "cols") {
      settings.cols = positive(key, value, longest);
    } else if (key == "runs") {
      settings.runs = positive(key, value, 1'000'000);
    } else if (key == "split") {
      settings.runtime.split = positive(key, value, 64);
    } else if (key == "type" && (value == "float" || value == "double")) {
      settings.type = value.get<std::string>();
    } else if (key == "scale" && value.is_number() && value > 0 && value <= 1e6) {
      settings.scale = value.get<double>();
    } else if (key != "name" && key != "label") {
      throw std::invalid_argument{fmt::format("a case cannot have {} {}", key, value.dump())};
    }
  }
  return settings;
}

}  // namespace

std::vector<Settings> list_cases(const Settings& settings) {
  std::vector<Settings> cases;
  if (settings.cases_path.empty()) {
    for (const Workload* workload : settings.workloads) {
      cases.emplace_back(settings).workloads = {workload};
    }
    return cases;
  }
  try {
    std::ifstream file{settings.cases_path};
    if (!file) throw std::invalid_argument{"cannot read it"};
    const Json entries = Json::parse(file);
    if (!entries.is_array()) throw std::invalid_argument{"it must hold a list"};
    for (const Json& entry : entries) cases.push_back(with_entry(settings, entry));
  } catch (const std::exception& error) {
    throw std::runtime_error{fmt::format("{}: {}", settings.cases_path, error.what())};
  }
  return cases;
}

}  // namespace bench
