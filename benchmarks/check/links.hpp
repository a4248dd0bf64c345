// Transfers between every two devices or ranks, checked by value and timed. Every rank makes each
// of these calls, and gets the same answer.
#pragma once

#include <vector>

#include "check/findings.hpp"
#include "machine.hpp"
#include "workload.hpp"

namespace bench {

/// A table for each rank that has several devices.
[[nodiscard]] std::vector<LinkTable> try_device_links(const Machine& machine, sw::Options options,
                                                      Index size_bytes);

/// Between the ranks' first devices. Of more than 32 ranks, it takes that many, evenly spread.
[[nodiscard]] LinkTable try_rank_links(const Machine& machine, sw::Options options,
                                       Index size_bytes);

}  // namespace bench
