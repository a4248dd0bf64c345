// Between layouts whose blocks are each one stretch of the row-major order, reshaping is cutting
// and joining stretches. A block that stays whole is shared.
#include <bit>

#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/array/operations.hpp"

namespace spillway::runtime::array {
namespace {

Layout flat_layout(const Engine& engine, ElementType type, const Layout& layout) {
  if (layout.cols.count() == 1 || layout.rows.longest() == 1) return layout;
  const Index most = block_cells(engine, type);
  const Index cols = layout.cols.extent();
  const auto height = std::bit_floor<std::uint64_t>(std::max<Index>(most / cols, 1));
  return {{layout.rows.extent(), static_cast<Index>(height)}, {cols, most}};
}

Span stretch_of(const Layout& flat, Index block) {
  const Rect rect = flat.block(block);
  return Span{0, rect.cells()}.shifted(rect.rows.begin * flat.cols.extent() + rect.cols.begin);
}

Index block_at(const Layout& flat, Index cell) {
  const Index row = cell / flat.cols.extent();
  const Index col = cell % flat.cols.extent();
  return flat.find({{row, row + 1}, {col, col + 1}});
}

}  // namespace

Handle reshape(const Handle& matrix, Index rows, Index cols) {
  if (rows == detail::rows(matrix) && cols == detail::cols(matrix)) return matrix;
  const EnginePtr engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  const Layout wanted = new_layout("reshape", *engine, type, rows, cols);
  if (wanted.cells() == 0) return make_constant(engine, type, wanted, 0);
  if (rows == detail::cols(matrix) && (rows == 1 || cols == 1)) return make_transpose(matrix);

  const Layout from = flat_layout(*engine, type, layout_of(matrix));
  const Layout to = flat_layout(*engine, type, wanted);
  Blocks joined;
  {
    const BlocksPtr blocks = blocks_of(rearrange(matrix, from));
    joined = make_blocks(*engine, to.block_count(), [&](Index block, Step& step) {
      const Span stretch = stretch_of(to, block);
      std::vector<Piece> pieces;
      for (Index i = block_at(from, stretch.begin); i <= block_at(from, stretch.end - 1); ++i) {
        const Rect whole{{0, 1}, stretch_of(from, i)};
        const Rect part = whole.overlap({{0, 1}, stretch});
        pieces.push_back({Tile::of((*blocks)[i], whole, part), {part}});
      }
      return step.gather(type, {{0, 1}, stretch}, std::move(pieces));
    });
  }
  return rearrange(make_result(engine, type, to, std::move(joined)), wanted);
}

}  // namespace spillway::runtime::array
