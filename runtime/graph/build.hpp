// Making nodes. These launch nothing. They simplify as they go, so that the planner meets few
// forms: transposes move outwards, and products with a vector become reductions, which fuse.
// Arguments have been checked, except that extents must still fit together.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

using EnginePtr = std::shared_ptr<Engine>;

/// Such as "3 x 4".
std::string shape_of(const Handle& matrix);

/// The cuts of a new matrix. @throws ShapeError for extents that are negative or overflow.
Layout new_layout(std::string_view operation, const Engine& engine, ElementType type, Index rows,
                  Index cols);
Layout fitted(const Engine& engine, ElementType type, const Layout& layout);

Handle make_node(const EnginePtr& engine, ElementType type, const Layout& layout,
                 Expression expression);
Handle make_stored(const EnginePtr& engine, ElementType type, const Layout& layout,
                   BlocksPtr blocks);
Handle make_transpose(Handle matrix);

// cellwise.cpp
Handle make_constant(const EnginePtr& engine, ElementType type, const Layout& layout,
                     std::uint64_t bits);
Handle make_number(const EnginePtr& engine, ElementType type, std::uint64_t bits);
Handle make_iota(const EnginePtr& engine, Index rows);
/// The inputs have one type, and the result `type`.
Handle make_map(Operation operation, ElementType type, std::vector<Handle> inputs);
Handle make_cast(Handle matrix, ElementType type);
Handle make_where(Handle condition, Handle if_true, Handle if_false);
/// 1 on the diagonal, as `Index`.
Handle make_diagonal_mask(const EnginePtr& engine, Index n);
/// `value`, exactly, in the representation of `type`.
std::uint64_t bits_of(ElementType type, double value);

// algebra.cpp
Handle make_reduce(Reduction reduction, Handle matrix, Axis axis, Index ddof = 0);
Handle make_product(Handle left, Handle right);
Handle make_solve(Handle a, Handle b, double tolerance);

// shaping.cpp
Handle make_slice(Handle matrix, const Rect& rect);
/// @throws ShapeError unless `value` can be broadcast over `rect`.
void check_fits(std::string_view operation, const Handle& value, const Rect& rect);
Handle make_set(const Handle& matrix, const Rect& rect, Handle value);
Handle make_stack(std::vector<Handle> parts, bool vertically);
Handle make_diag(Handle matrix);

}  // namespace spillway::runtime
