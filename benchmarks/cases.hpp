#pragma once

#include <vector>

#include "settings.hpp"

namespace bench {

/// Settings with one workload each: those of the file of cases, whose entries override the command
/// line, or else those that were named. example_cases.json shows the file's form. An entry's
/// `label` is for whoever wrote it, and is ignored.
/// @throws std::runtime_error naming the file and what is wrong with it.
[[nodiscard]] std::vector<Settings> list_cases(const Settings& settings);

}  // namespace bench
