#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "runtime/graph/layout.hpp"

namespace spillway::runtime {

/// The places of two rectangles that share a cell, if any do. None may be empty. It takes
/// O(n log n).
std::optional<std::pair<std::size_t, std::size_t>> find_overlap(const std::vector<Rect>& rects);

/// Rectangles with the same cells, of which no two share one.
std::vector<Rect> without_overlaps(const std::vector<Rect>& rects);

}  // namespace spillway::runtime
