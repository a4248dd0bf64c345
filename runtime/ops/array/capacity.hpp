// How much sorts and takes handle at once. Their results are exact, so this may follow the budgets.
// `most_buckets` and `least_run_cells` must not: they also fix the order of sums by group.
#pragma once

#include <algorithm>
#include <bit>

#include "runtime/core/engine.hpp"
#include "runtime/graph/build.hpp"

namespace spillway::runtime::array {

/// A task splits its result into no more parts than this. Beyond it they are regrouped in levels,
/// each of which costs a pass, so that their number does not grow as the square of the blocks.
constexpr Index most_parts = 256;

inline Index floor_power(Index number) {
  return static_cast<Index>(std::bit_floor<std::uint64_t>(std::max<Index>(number, 1)));
}
inline Index ceil_power(Index number) {
  return static_cast<Index>(std::bit_ceil<std::uint64_t>(number));
}

/// The buckets that one task fills or joins. A small block's would be mostly padding.
inline Index most_buckets(const Engine& engine) {
  const auto block_bytes = static_cast<Index>(engine.settings().block_bytes);
  return std::clamp<Index>(floor_power(block_bytes / 2048), 4, most_parts);
}

/// The keys that any device can sort: with their positions and scratch, they take a block.
inline Index least_run_cells(const Engine& engine) {
  return std::max<Index>(block_cells(engine, ElementType::int64) / 4, 16);
}

/// The keys that these devices sort or merge with room to spare, as a power of two.
inline Index most_run_cells(const Engine& engine, bool has_positions) {
  const auto device_bytes = static_cast<Index>(engine.settings().smallest_device_bytes);
  const Index least = least_run_cells(engine);
  return std::clamp(floor_power(device_bytes / (has_positions ? 256 : 128)), least,
                    std::min(32 * least, Index{1} << 30U));
}

/// Whether so many cells leave half of a device for what is made from them.
inline bool fits_a_device(const Engine& engine, Index cells, ElementType type) {
  return cells * size_of(type) <= engine.settings().smallest_device_bytes / 2;
}

}  // namespace spillway::runtime::array
