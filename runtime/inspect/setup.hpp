#pragma once

#include <string>

#include "runtime/core/engine.hpp"

namespace spillway::runtime {

/// What `Runtime::describe` gives.
std::string format_setup(const Engine& engine);

}  // namespace spillway::runtime
