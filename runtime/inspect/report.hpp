#pragma once

#include <string>

#include "runtime/core/engine.hpp"

namespace spillway::runtime {

/// What `SPILLWAY_STATS=1` prints.
std::string format_report(Engine& engine);

}  // namespace spillway::runtime
