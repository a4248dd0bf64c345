// Sharing numbers between ranks, so that all of them take the same decisions. Every rank makes each
// of these calls, on the runtime's thread, and gets the same answer.
#pragma once

#include <spillway/spillway.hpp>
#include <vector>

namespace bench {

using Vector = std::vector<double>;

/// Each rank's numbers, in rank order. The ranks may pass different counts.
[[nodiscard]] Vector concatenate_ranks(spillway::Runtime& rt, const Vector& own);

/// Cell by cell, over vectors of the same size.
[[nodiscard]] Vector sum_over_ranks(spillway::Runtime& rt, const Vector& own);

/// Cell by cell, over vectors of the same size. NaN counts as the largest.
[[nodiscard]] Vector max_over_ranks(spillway::Runtime& rt, const Vector& own);

}  // namespace bench
