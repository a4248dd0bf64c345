// Dense matrices to and from the host a band at a time: a rectangle of up to 2^22 cells, or one
// block, in row-major order. All ranks make these calls together, and if a callback throws on one,
// the call throws on all.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// A band of whole rows may be larger.
enum class BandWidth : bool { any, whole_rows };

using BandReader = std::function<void(const Rect& band, std::span<std::byte> cells)>;
using BandWriter = std::function<void(const Rect& band, std::span<const std::byte> cells)>;

/// A new matrix, for whose blocks their owners `read` the bands, in the order of the blocks.
[[nodiscard]] Handle from_bands(const EnginePtr& engine, std::string_view doing, ElementType type,
                                const Layout& layout, BandWidth width, const BandReader& read);

// These two evaluate a pending matrix in parts, which they do not keep.

/// Shows rank 0 all the cells, in row-major order.
void to_bands_in_order(const Handle& matrix, std::string_view doing, BandWidth width,
                       const BandWriter& write);

/// Shows each rank the cells of its own blocks, in the order of those.
void to_own_bands(const Handle& matrix, std::string_view doing, const BandWriter& write);

}  // namespace spillway::runtime
