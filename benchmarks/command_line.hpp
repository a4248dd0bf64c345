#pragma once

#include <optional>

#include "settings.hpp"

namespace bench {

/// Fills in `settings`. After `--help` or a mistake, prints why and returns the status to exit
/// with.
[[nodiscard]] std::optional<int> parse_command_line(int argc, char** argv, Settings& settings);

}  // namespace bench
