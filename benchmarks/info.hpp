#pragma once

#include "settings.hpp"

namespace bench {

/// Prints the build, the devices and the ranks. Every rank makes this call.
void print_info(const Settings& settings);

}  // namespace bench
