#pragma once

#include "settings.hpp"

namespace bench {

/// Tries the links, the bits and the scaling of the whole machine, and writes the page that the
/// settings name. Every rank makes this call. Returns false on rank 0 if anything was wrong.
/// @throws std::runtime_error if the page cannot be written.
[[nodiscard]] bool check_machine(Settings settings);

}  // namespace bench
