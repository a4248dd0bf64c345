#pragma once

#include <string>
#include <vector>

#include "check/findings.hpp"

namespace bench {

/// An SVG element: each workload's speed-up against the devices, for strong and for weak scaling.
[[nodiscard]] std::string scaling_chart(const std::vector<Curves>& curves);

}  // namespace bench
