#include "runtime/ops/slice.hpp"

#include "runtime/lowering/fuser.hpp"

namespace spillway::runtime {

Tile Slice::make(const Operands& operands, const Rect& rect, Step& step) const {
  return operands.input(0).tile({rect.rows.shifted(row), rect.cols.shifted(col)}, step);
}

std::uint16_t Slice::fuse(Fuser& fuser, TermId term, const View& view) const {
  return fuser.shifted(term, view);
}

Handle make_slice(Handle matrix, const Rect& rect) {
  if (matrix.transposed) {
    return make_transpose(make_slice({std::move(matrix.node)}, rect.transposed()));
  }
  const Layout& whole = matrix.node->layout();
  if (rect == whole.whole()) return matrix;
  const Layout layout{whole.rows.slice(rect.rows), whole.cols.slice(rect.cols)};
  const ElementType type = matrix.node->type();
  OpPtr op =
      make_op<Slice>(rect.rows.begin, rect.cols.begin, share_of(rect.cells(), whole.cells()));
  return make_node(type, layout, {std::move(op), {std::move(matrix)}});
}

}  // namespace spillway::runtime
