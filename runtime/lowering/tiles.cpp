// Pulling a rectangle of any term.
#include "runtime/lowering/lowering.hpp"

namespace spillway::runtime {

/// Whether its cells are those of a stored term or of one made by blocks, with no fused kernel.
bool Lowering::is_view(TermId id) const {
  const Term& viewed = term(id);
  if (viewed.blocks) return true;
  if (is_made_by_blocks(viewed.kind())) return !is_short(viewed.formula);
  return viewed.kind() == Kind::slice && is_view(viewed.inputs[0].term);
}

void Lowering::prepare(TermId id) {
  if (term(id).blocks || recipes_.contains(id)) return;
  if (is_view(id)) {
    for (const Edge input : term(id).inputs) prepare(input.term);
    return;
  }
  Kernel kernel = link(fuse_alone(id).fusion());
  recipes_.emplace(id, std::move(kernel));
}

Tile Lowering::fetch(Edge edge, const View& view, const Rect& domain, Step& step) const {
  Tile tile = fetch(edge, view.of(domain), step);
  tile.strides = view.along_domain(tile.strides);
  return tile;
}

Tile Lowering::fetch(Edge edge, const Rect& rect, Step& step) const {
  if (edge.transposed) return fetch({edge.term}, View{}.transposed(), rect, step);
  const Term& source = term(edge.term);
  if (!source.blocks && source.kind() == Kind::slice && !recipes_.contains(edge.term)) {
    return fetch(source.inputs[0],
                 {rect.rows.shifted(source.formula.row), rect.cols.shifted(source.formula.col)},
                 step);
  }
  const Index first = source.layout.find(rect);
  if (source.layout.block(first).overlap(rect) == rect) {
    return fetch_within_block(edge.term, first, rect, step);
  }
  if (const Tile* known = step.recall(edge.term, rect)) return *known;
  std::vector<Piece> pieces;
  source.layout.for_each_part(rect, [&](Index block, const Rect& part) {
    pieces.push_back({fetch_within_block(edge.term, block, part, step), {part}});
  });
  Tile tile = Tile::of(step.gather(source.type, rect, std::move(pieces)), rect, rect);
  step.remember(edge.term, rect, tile);
  return tile;
}

Tile Lowering::fetch_within_block(TermId id, Index block, const Rect& rect, Step& step) const {
  const Term& source = term(id);
  if (source.blocks) return Tile::of((*source.blocks)[block], source.layout.block(block), rect);
  if (const Tile* known = step.recall(id, rect)) return *known;
  Tile tile;
  if (source.kind() == Kind::product && !is_short(source.formula)) {
    step.alternate_streams();
    tile = Tile::of(multiply(source, rect, step), rect, rect);
  } else if (source.kind() == Kind::densify) {
    tile = Tile::of(densify(source, rect, step), rect, rect);
  } else if (const Kernel& recipe = recipes_.at(id); recipe.fusion.program.reduces_rows()) {
    const Rect whole_rows{rect.rows, recipe.fusion.domain.whole().cols};
    tile = Tile::of(add_task(recipe, whole_rows, step)[0], {rect.rows, {0, source.cols()}}, rect);
  } else {
    tile = Tile::of(add_task(recipe, rect, step)[0], rect, rect);
  }
  step.remember(id, rect, tile);
  return tile;
}

}  // namespace spillway::runtime
