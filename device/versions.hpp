#pragma once

#include <string>
#include <utility>
#include <vector>

namespace spillway::device {

/// Each library's name, and the version that this process has loaded or why there is none.
std::vector<std::pair<std::string, std::string>> library_versions();

}  // namespace spillway::device
