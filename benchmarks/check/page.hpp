#pragma once

#include <string>

#include "check/findings.hpp"

namespace bench {

/// A whole HTML document, which has no script and refers to no other file.
[[nodiscard]] std::string page_of(const Findings& findings);

}  // namespace bench
