#pragma once

#include <spillway/options.hpp>
#include <string>

#include "device/context_pool.hpp"
#include "runtime/settings.hpp"
#include "scheduler/counters.hpp"

namespace spillway::runtime {

Stats summarise(const scheduler::Counters& counters);

/// What `SPILLWAY_STATS=1` prints.
std::string format_report(const scheduler::Counters& counters, const device::ContextPool& pool,
                          const Settings& settings);

}  // namespace spillway::runtime
