// Random cells. Each kind of draw has keys of its own, so one seed serves them all.
#pragma once

#include <cstdint>

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// The number of each stream, which is promised for every release. A new kind takes the next.
enum class Draw : std::uint8_t {
  normal = 0,
  uniform = 1,
  integers = 2,
  permutation = 3,
  dropout = 4
};

/// Standard normal cells for `Draw::normal`. The others are uniform: in [0, 1), or over all the
/// bits of an `Index`. A kind that needs twice the bits also takes the `second` draw.
Handle make_draw(const EnginePtr& engine, ElementType type, const Layout& layout, Draw kind,
                 std::uint64_t seed, bool second = false);

}  // namespace spillway::runtime
