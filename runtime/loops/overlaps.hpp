#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/graph/layout.hpp"

namespace spillway::runtime {

/// The places of two rectangles that share a cell, if any do. None may be empty. It takes
/// O(n log n).
std::optional<std::pair<std::size_t, std::size_t>> find_overlap(const std::vector<Rect>& rects);

struct VisiblePart {
  Rect rect;
  std::size_t source;  ///< The place of the last rectangle that covers it.
};

/// What shows when the rectangles are painted in order: parts that cover the same cells, of which
/// no two share one. A rectangle that no later one meets is one part. It takes O(log n) for each
/// part and O(log^2 n) at worst for each rectangle, however many of them are hidden.
std::vector<VisiblePart> visible_parts(const std::vector<Rect>& rects);

}  // namespace spillway::runtime
