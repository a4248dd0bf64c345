// Terms that only move cells: stacks, `set`, diagonals, slices and sparse matrices made dense. A
// block that would be an exact copy of another is shared instead.
#include <algorithm>

#include "runtime/lowering/lowering.hpp"
#include "runtime/lowering/window.hpp"

namespace spillway::runtime {

std::vector<Piece> Lowering::assembled_pieces(const Term& assembly, const Rect& rect,
                                              Step& step) const {
  // Nothing before the last place that covers the whole block can show.
  std::size_t first = assembly.places.size() - 1;
  while (first > 0 && assembly.places[first].rect.overlap(rect) != rect) --first;
  std::vector<Piece> pieces;
  bool is_covered = false;  // By the place before, so whatever comes next lies on top of it.
  for (std::size_t i = first; i < assembly.places.size(); ++i) {
    const Place& place = assembly.places[i];
    const Rect shown = place.rect.overlap(rect);
    if (shown.empty()) continue;
    const Edge input = assembly.inputs[i];
    const Layout layout = plan_->layout_of(input);
    const View view = View{}.broadcast_from(layout);
    const Rect local = shown.within(place.rect);
    bool overwrites = std::exchange(is_covered, shown == rect) || place.overwrites;
    // Block by block, so that no cell is copied twice.
    layout.for_each_part(view.of(local), [&](Index /*block*/, const Rect& part) {
      const Rect to{layout.rows.extent() == 1 ? local.rows : part.rows,
                    layout.cols.extent() == 1 ? local.cols : part.cols};
      pieces.push_back(
          {fetch(input, view, to, step),
           {{to.rows.shifted(place.rect.rows.begin), to.cols.shifted(place.rect.cols.begin)},
            std::exchange(overwrites, false)}});
    });
  }
  return pieces;
}

std::vector<Piece> Lowering::diagonal_pieces(const Term& diagonal, const Rect& rect,
                                             Step& step) const {
  const Layout layout = plan_->layout_of(diagonal.inputs[0]);
  std::vector<Piece> pieces;
  for (Span run = {0, rect.rows.begin}; run.end < rect.rows.end;) {
    const Rect block = layout.block(layout.find({{run.end, run.end}, {run.end, run.end}}));
    run = {run.end, std::min({rect.rows.end, block.rows.end, block.cols.end})};
    Tile square = fetch(diagonal.inputs[0], {run, run}, step);
    square.strides = {square.strides.offset, square.strides.row + square.strides.col, 0};
    pieces.push_back({std::move(square), {{run, rect.cols}}});
  }
  return pieces;
}

BlockPtr Lowering::densify(const Term& dense, const Rect& rect, Step& step) const {
  const Term& source = term(dense.inputs[0].term);
  BlockPtr filled;
  const auto scatter = [&](const kernels::sparse::Window& window, Blocks inputs) {
    const kernels::sparse::Scatter problem{window, !filled, dense.formula.bits != 0};
    step.add_into(filled, dense.type, rect.cells(), engine_->kernels().call(dense.type, problem),
                  std::move(inputs));
  };
  for (std::size_t i = 0; i < source.sparse->tiles.size(); ++i) {
    if (const auto window = window_of(source.sparse->tiles[i], {}, rect)) {
      scatter(*window, {(*source.blocks)[2 * i], (*source.blocks)[2 * i + 1]});
    }
  }
  if (!filled) scatter({.box = box_of(rect)}, {});
  return filled;
}

Blocks Lowering::store_copy(TermId id) {
  const Term& copy = term(id);
  return make_each_block(copy.layout, [&](const Rect& rect, Step& step) {
    switch (copy.kind()) {
      case Kind::assemble: return step.gather(copy.type, rect, assembled_pieces(copy, rect, step));
      case Kind::diagonal: return step.gather(copy.type, rect, diagonal_pieces(copy, rect, step));
      default: return step.gather(copy.type, rect, {{fetch({id}, rect, step), {rect}}});
    }
  });
}

}  // namespace spillway::runtime
