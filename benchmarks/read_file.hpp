#pragma once

#include "settings.hpp"

namespace bench {

/// Times `Runtime::read` on the settings' file, until its blocks are in place. Rank 0 reports the
/// median with the shape and the sum of the cells, by which a caller can check what was read.
void time_read(const Settings& settings);

}  // namespace bench
