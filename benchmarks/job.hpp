// Parts of the launcher's job. Every rank makes each of these calls.
#pragma once

#include <functional>
#include <spillway/runtime.hpp>
#include <string>
#include <vector>

#include "machine.hpp"

namespace bench {

using StartRuntime = std::function<spillway::Runtime(const spillway::Options&)>;

/// Runs `work` on the ranks that are members, with the means to make runtimes that span only those.
/// The others sleep until it is done.
void on_members(const Machine& machine, bool is_member,
                const std::function<void(const StartRuntime&)>& work);

/// Each rank's text, in rank order.
[[nodiscard]] std::vector<std::string> gather_texts(const Machine& machine, const std::string& own);

}  // namespace bench
