#pragma once

#include <spillway/options.hpp>

#include "runtime/core/engine.hpp"

namespace spillway::runtime {

/// What `Runtime::stats` gives.
Stats summarise(Engine& engine);

}  // namespace spillway::runtime
