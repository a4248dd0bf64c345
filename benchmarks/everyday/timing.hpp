// `spillway-bench everyday`. everyday.py sets its report against those of peers/torch_everyday.py.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "settings.hpp"

namespace bench::everyday {

/// The programs of a set: "tuned", "varied", "solvers" or "arrays".
[[nodiscard]] std::vector<std::string> names_in(std::string_view set);

/// Reports the times of the programs that the settings name, and sketches of their results.
/// Returns whether they all ran.
[[nodiscard]] bool time_programs(const Settings& settings);

}  // namespace bench::everyday
