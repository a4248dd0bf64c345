// Making nodes. This launches nothing.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

/// Leaves room to count bytes, and to round extents up, in 64 bits.
constexpr Index most_matrix_cells = Index{1} << 59U;

/// Such as "3 x 4".
std::string shape_of(const Handle& matrix);

/// The cuts of a new matrix. @throws ShapeError for extents that are negative or overflow.
Layout new_layout(std::string_view operation, const Engine& engine, ElementType type, Index rows,
                  Index cols);
/// `layout`, cut further if a block of it would be too large.
Layout fitted(const Engine& engine, ElementType type, const Layout& layout);
/// The most cells of a block, as a power of two.
Index block_cells(const Engine& engine, ElementType type);

/// A pending node. One with no cells is complete as it is, so no operation is ever lowered for one.
Handle make_node(const EnginePtr& engine, ElementType type, const Layout& layout,
                 Expression expression);
/// The same, in the runtime of its first input.
Handle make_node(ElementType type, const Layout& layout, Expression expression);
Handle make_stored(const EnginePtr& engine, ElementType type, const Layout& layout,
                   BlocksPtr blocks);
Handle make_transpose(Handle matrix);

/// The dense node that holds a matrix's numbers: its own, or the values of a sparse one.
Handle numbers_of(const Handle& matrix);

/// The operation of a node that is pending or has stayed visible, if it is of that class.
template <class Kind>
const Kind* op_as(const std::shared_ptr<const Expression>& expression) {
  return expression ? dynamic_cast<const Kind*>(expression->op.get()) : nullptr;
}

}  // namespace spillway::runtime
