#pragma once

#include <string>
#include <utility>
#include <vector>

namespace spillway::device {

/// Each library's name, and the version that this process has loaded or why there is none.
std::vector<std::pair<std::string, std::string>> library_versions();

/// The variables that are set and can change the bits of the GPU libraries' results, as
/// "NAME=value NAME=value".
std::string arithmetic_variables();

}  // namespace spillway::device
