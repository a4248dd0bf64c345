// Rows and columns, chosen by name or by a mask.
#include "runtime/ops/array/operations.hpp"

namespace spillway::runtime::array {
namespace {

/// The places in one band of a mask whose cells are not zero.
struct Flagged {
  BlockPtr places;  ///< Has room to spare.
  Span kept;        ///< Among those of all bands.
};

std::vector<Flagged> list_flags(const Handle& mask, const Cuts& bands) {
  Engine& engine = *mask.node->engine();
  const Stored flags(mask);
  std::vector<Flagged> found(bands.count());
  const Blocks totals = make_blocks(engine, bands.count(), [&](Index band, Step& step) {
    const Span rows = bands[band];
    Tile tile = flags.tile({rows, {0, 1}}, step);
    found[band].places = step.make_block(ElementType::int64, rows.size());
    BlockPtr total = step.make_block(ElementType::int64, 1);
    add_task(step, flags.type(), problems::ListFlags{rows.size(), tile.strides, rows.begin},
             {std::move(tile.block)}, {found[band].places, total});
    return total;
  });
  const auto counts = read_numbers(engine, totals);
  Index total = 0;
  for (std::size_t band = 0; band < found.size(); ++band) {
    found[band].kept = {total, total + counts[band][0]};
    total = found[band].kept.end;
  }
  return found;
}

}  // namespace

bool has_few_bands(const Cuts& cuts) { return cuts.count() <= 16; }

Handle take(const Handle& matrix, const Handle& names, bool takes_rows) {
  const EnginePtr engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  const auto turned = [&](const auto& shape) { return takes_rows ? shape : shape.transposed(); };
  const Handle lines = takes_rows ? matrix : make_transpose(matrix);
  const Rect whole = turned(Rect{{0, detail::rows(names)}, {0, detail::cols(lines)}});
  Layout layout = new_layout("take", *engine, type, whole.rows.size(), whole.cols.size());
  if (layout.cells() == 0) return make_constant(engine, type, layout, 0);
  // Columns are picked where their rows are.
  if (!takes_rows) layout = fitted(*engine, type, {layout_of(matrix).rows, layout.cols});

  const Stored source(lines);
  const Stored wanted(names);
  const auto pick = [&](Index block, Step& step) {
    const Rect rect = turned(layout.block(block));
    const kernels::Strides to = turned(kernels::Strides{0, layout.block(block).cols.size(), 1});
    const Tile its_names = wanted.tile({rect.rows, {0, 1}}, step);
    std::vector<Piece> parts = source.pieces({source.layout().whole().rows, rect.cols});
    if (parts.size() > 1) step.stay();
    BlockPtr picked;
    for (auto& [tile, place] : parts) {
      const problems::PickLines problem{
          rect.rows.size(),
          its_names.strides,
          place.rect.rows.begin,
          {place.rect.rows.size(), place.rect.cols.size(), tile.strides},
          {place.rect.within(rect).cols.begin * to.col, to.row, to.col}};
      step.add_into(picked, type, rect.cells(), engine->kernels().call(type, problem),
                    {its_names.block, std::move(tile.block)});
    }
    return picked;
  };
  return make_result(engine, type, layout, make_blocks(*engine, layout.block_count(), pick));
}

// Each block is filtered where it lives, and only what is left of it moves.
Handle filter_rows(const Handle& matrix, const Handle& mask) {
  const EnginePtr engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  const Stored source(matrix);
  const Layout layout = source.layout();
  const std::vector<Flagged> bands = list_flags(mask, layout.rows);
  std::vector<Patch> patches(layout.block_count());
  sweep(*engine, {0, layout.block_count()}, layout.block_count(), [&](Index block, Step& step) {
    const Rect rect = layout.block(block);
    const auto& [places, kept] = bands[layout.rows.find(rect.rows.begin)];
    if (kept.size() == 0) return;
    const Index width = rect.cols.size();
    Tile tile = source.tile(rect, step);
    patches[block] = {{kept, rect.cols}, step.make_block(type, kept.size() * width)};
    add_task(step, type,
             problems::PickLines{kept.size(),
                                 {0, 1, 0},
                                 rect.rows.begin,
                                 {rect.rows.size(), width, tile.strides},
                                 {0, width, 1}},
             {places, std::move(tile.block)}, {patches[block].block});
  });
  const Index rows = bands.empty() ? 0 : bands.back().kept.end;
  return make_patchwork(engine, type,
                        new_layout("filter_rows", *engine, type, rows, layout.cols.extent()),
                        std::move(patches));
}

Handle places_of_flags(const Handle& mask) {
  const EnginePtr engine = mask.node->engine();
  return filter_rows(make_iota(engine, detail::rows(mask)), mask);
}

}  // namespace spillway::runtime::array
