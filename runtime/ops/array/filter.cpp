// Each block is filtered where it lives, and only what is left of it moves.
#include "runtime/ops/array/filter.hpp"

#include "kernels/array/problems.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/tuple.hpp"

namespace spillway::runtime::array {
namespace {

/// For each band of a mask: the positions of the cells that are not zero, with room to spare, and
/// their number.
class ListFlags final : public WholeOp {
 public:
  explicit ListFlags(Cuts bands) : bands_(std::move(bands)) {}

  [[nodiscard]] std::string_view name() const override { return "list flags"; }
  void describe(Key& key) const override { key.add(bands_.step(), bands_.phase()); }

  BlockTable lower(Builder& builder) const override {
    const Input mask = builder.input(0);
    Blocks positions(table_size(bands_.count()));
    Blocks totals = builder.make_blocks(bands_.count(), [&](Index band, Step& step) {
      const Span rows = bands_[band];
      Tile tile = mask.tile({rows, {0, 1}}, step);
      positions[band] = step.make_block(ElementType::int64, rows.size());
      BlockPtr total = step.make_block(ElementType::int64, 1);
      const kernels::array::ListFlags problem{rows.size(), tile.strides, rows.begin};
      step.add(step.kernels().call(mask.type(), problem), {std::move(tile.block)},
               {positions[band], total});
      return total;
    });
    return concatenate({std::move(positions), std::move(totals)});
  }

 private:
  Cuts bands_;
};

class Filter final : public WholeOp {
 public:
  /// For each band of the matrix, the rows of the result that come from it.
  explicit Filter(std::vector<Span> kept) : kept_(std::move(kept)) {}

  [[nodiscard]] std::string_view name() const override { return "filter_rows"; }
  void describe(Key& /*key*/) const override {}

  BlockTable lower(Builder& builder) const override {
    const Input source = builder.input(0);
    const Input positions = builder.input(1);
    const Layout& layout = source.layout();
    std::vector<Piece> pieces(table_size(layout.block_count()));
    builder.sweep(layout.block_count(), [&](Index block, Step& step) {
      const Rect rect = layout.block(block);
      const Index band = layout.rows.find(rect.rows.begin);
      const Rect kept{kept_[band], rect.cols};
      if (kept.empty()) return;
      const Index width = rect.cols.size();
      Tile tile = source.tile(rect, step);
      BlockPtr picked = step.make_block(source.type(), kept.cells());
      const kernels::array::PickLines problem{kept.rows.size(),
                                              {0, 1, 0},
                                              rect.rows.begin,
                                              {rect.rows.size(), width, tile.strides},
                                              {0, width, 1}};
      step.add(step.kernels().call(source.type(), problem),
               {positions.block(band, step), std::move(tile.block)}, {picked});
      pieces[block] = {Tile::of(std::move(picked), kept, kept), kept};
    });
    return builder.join(builder.type(), builder.layout(), std::move(pieces));
  }

 private:
  std::vector<Span> kept_;
};

}  // namespace

Handle filter_rows(const Handle& matrix, const Handle& mask) {
  const EnginePtr& engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  const Cuts bands = layout_of(matrix).rows;
  const std::vector<Handle> listed =
      make_results({make_op<ListFlags>(bands), {mask}},
                   {{ElementType::int64, {bands, Cuts(1)}},
                    {ElementType::int64, {Cuts(bands.count(), 1), Cuts(1)}}});
  evaluate(listed);
  std::vector<Span> kept;
  Index total = 0;
  for (const std::vector<Index>& count : read_numbers(*engine, blocks_of(listed[1])->all())) {
    total = kept.emplace_back(Span{total, total + count[0]}).end;
  }
  return make_node(type, new_layout("filter_rows", *engine, type, total, cols(matrix)),
                   {make_op<Filter>(std::move(kept)), {matrix, listed[0]}});
}

Handle indices_of_flags(const Handle& mask) {
  return filter_rows(make_iota(mask.node->engine(), rows(mask)), mask);
}

}  // namespace spillway::runtime::array
