// Whole programs, each run once, so that starting up and compiling kernels count. programs.py sets
// them against peers/torch_programs.py, which takes the same steps on the same cells.
#pragma once

#include <string>
#include <vector>

#include "settings.hpp"

namespace bench {

[[nodiscard]] std::vector<std::string> program_names();

/// Runs the program that the settings name, and reports its times and its answer.
/// @throws std::runtime_error if the program finds its answer wrong.
void run_program(const Settings& settings);

}  // namespace bench
