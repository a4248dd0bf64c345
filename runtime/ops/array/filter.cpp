// Each block is filtered where it lives, and only what is left of it moves.
#include "runtime/ops/array/filter.hpp"

#include "kernels/array/problems.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/lowering/forms.hpp"
#include "runtime/lowering/relay.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/working.hpp"

namespace spillway::runtime::array {
namespace {

/// For each band of a matrix, the rows of the result that come from it.
using KeptRows = std::shared_ptr<std::vector<Span>>;

/// For each band of a mask, the positions of the cells that are not zero, with room to spare. It
/// waits for their numbers.
class ListFlags final : public WholeOp {
 public:
  explicit ListFlags(KeptRows found) : found_(std::move(found)) {}

  [[nodiscard]] std::string_view name() const override { return "list flags"; }
  void describe(Key& /*key*/) const override {}

  BlockTable lower(Builder& builder) const override {
    const Cuts& bands = builder.layout().rows;
    const ElementType type = builder.input(0).type();
    Relay relay(builder, {{0, bands, true}});
    Blocks totals(table_size(bands.count()));
    BlockTable listed = relay.make_result(nullptr, [&](Index band, Step& step) {
      const Span rows = bands[band];
      Tile tile = relay.tile(0, {rows, {0, 1}}, step);
      BlockPtr positions = step.make_block(ElementType::int64, rows.size());
      totals[band] = step.make_block(ElementType::int64, 1);
      const kernels::array::ListFlags problem{rows.size(), tile.strides, rows.begin};
      step.add(step.kernels().call(type, problem), {std::move(tile.block)},
               {positions, totals[band]});
      return positions;
    });
    const auto site_of = [&](Index band) { return relay.site_of(band, bands.count()); };
    const auto one = [](Index /*band*/) { return 1; };
    Index total = 0;
    found_->clear();
    for (const std::vector<Index>& count : relay.read_numbers(totals, one, site_of)) {
      total = found_->emplace_back(Span{total, total + count[0]}).end;
    }
    return listed;
  }

 private:
  KeptRows found_;
};

class Filter final : public WholeOp {
 public:
  explicit Filter(KeptRows kept) : kept_(std::move(kept)) {}

  [[nodiscard]] std::string_view name() const override { return "filter_rows"; }
  void describe(Key& /*key*/) const override {}

  BlockTable lower(Builder& builder) const override {
    const Input source = builder.input(0);
    const Layout& layout = source.layout();
    Relay relay(builder, {{0, layout.rows}, {1, layout.rows}});
    const auto band_of = [&](Index block) { return block / layout.cols.count(); };
    const auto site_of = [&](Index block) {
      return relay.site_of(band_of(block), layout.rows.count());
    };

    // A block of the source gives a piece to each block of the result that its rows reach.
    std::vector<std::vector<Piece>> given(table_size(layout.block_count()));
    std::vector<std::vector<std::pair<Index, std::size_t>>> taken(
        table_size(builder.layout().block_count()));
    for (Index block = 0; block < layout.block_count(); ++block) {
      const Rect kept{(*kept_)[band_of(block)], layout.block(block).cols};
      if (kept.empty()) continue;
      builder.layout().for_each_part(kept, [&](Index taker, const Rect& part) {
        taken[taker].emplace_back(block, given[block].size());
        given[block].push_back({Tile::of(nullptr, part, part), part});
      });
    }
    relay.sweep(layout.block_count(), site_of, nullptr, [&](Index block, Step& step) {
      if (!given[block].empty()) pick(builder, block, given[block], step);
    });

    const auto needs = [&](Index taker, const Relay::Take& take) {
      for (const auto& [block, i] : taken[taker]) {
        Piece& piece = given[block][i];
        take(piece.tile.block, piece.rect.cells() * size_of(source.type()), site_of(block));
      }
    };
    return relay.make_result(needs, [&](Index taker, Step& step) {
      std::vector<Piece> pieces;
      for (const auto& [block, i] : taken[taker]) pieces.push_back(std::move(given[block][i]));
      step.stay();
      return step.gather(source.type(), builder.layout().block(taker), std::move(pieces));
    });
  }

 private:
  /// Makes the blocks of the pieces that one block of the source gives.
  void pick(const Operands& operands, Index block, std::span<Piece> pieces, Step& step) const {
    const Input source = operands.input(0);
    const Rect rect = source.layout().block(block);
    const Index band = source.layout().rows.find(rect.rows.begin);
    const Tile cells = source.tile(rect, step);
    const BlockPtr positions = operands.input(1).block(band, step);
    for (Piece& piece : pieces) {
      const auto& [rows, cols] = piece.rect;
      const Tile part = cells.part({{}, cols.shifted(-rect.cols.begin)});
      const kernels::array::PickLines problem{rows.size(),
                                              {rows.begin - (*kept_)[band].begin, 1, 0},
                                              rect.rows.begin,
                                              {rect.rows.size(), cols.size(), part.strides},
                                              {0, cols.size(), 1}};
      piece.tile.block = step.make_block(source.type(), piece.rect.cells());
      step.add(step.kernels().call(source.type(), problem), {positions, part.block},
               {piece.tile.block});
    }
  }

  KeptRows kept_;
};

}  // namespace

Handle filter_rows(const Handle& matrix, const Handle& mask) {
  const EnginePtr& engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  const auto kept = std::make_shared<std::vector<Span>>();
  const Handle listed = make_node(ElementType::int64, {layout_of(matrix).rows, Cuts(1)},
                                  {make_op<ListFlags>(kept), {as_terms(mask)}});
  evaluate(listed);
  const Index total = kept->empty() ? 0 : kept->back().end;
  return make_node(type, new_layout("filter_rows", *engine, type, total, cols(matrix)),
                   {make_op<Filter>(kept), {matrix, listed}});
}

Handle indices_of_flags(const Handle& mask) {
  return filter_rows(make_iota(mask.node->engine(), rows(mask)), mask);
}

}  // namespace spillway::runtime::array
