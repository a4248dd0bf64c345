#pragma once

#include <spillway/options.hpp>
#include <string>

#include "runtime/engine.hpp"

namespace spillway::runtime {

Stats summarise(Engine& engine);

/// What `Runtime::describe` gives.
std::string format_setup(const Engine& engine);

/// What `SPILLWAY_STATS=1` prints.
std::string format_report(Engine& engine);

}  // namespace spillway::runtime
