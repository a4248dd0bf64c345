// Matrices that are pasted together from others. A block that would be an exact copy is shared.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// A dense value, to be broadcast over a rectangle.
struct Change {
  Rect rect;
  Handle value;
  bool overwrites = true;  ///< It may overlap earlier changes, and then wins.
};

/// @throws ShapeError unless `value` can be broadcast over `rect`.
void check_fits(std::string_view operation, const Handle& value, const Rect& rect);

/// Blocks that nothing else needs are changed in place.
Handle make_set(const Handle& matrix, std::vector<Change> changes);
Handle make_stack(std::vector<Handle> parts, bool vertically);
/// The part that is exactly those rows of a matrix, if that is pending as a stack.
std::optional<Handle> stacked_part(const Handle& matrix, Span rows);
/// The matrix broadcast over `layout`, and cut as that is, unless it is so already. Each block is
/// made where its cells are.
Handle recut(Handle matrix, const Layout& layout);
/// The same cells as a costly value, which a call that starts at once will store.
Handle copy_of(Handle matrix);
/// Whether a matrix has those blocks, in row-major order.
bool is_cut_as(const Handle& matrix, const Layout& layout);

}  // namespace spillway::runtime
