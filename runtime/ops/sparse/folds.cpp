// Work along the rows of a sparse matrix, with a dense result.
//
// A tile folds its rows where it lives. The shares of a well-filled panel make a dense matrix of
// their own, and those are combined lazily, so the last step fuses with whatever follows. All other
// tiles are folded into one more, in place, so that empty space costs nothing. Scaled products
// are not cells, so all their tiles go that way. So do those of a banded product, whose panels
// share few rows.
#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <spillway/detail/operands.hpp>

#include "kernels/fused/program.hpp"
#include "kernels/types/dispatch.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/lowering/merge_tree.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/sparse/halos.hpp"
#include "runtime/ops/sparse/operations.hpp"
#include "runtime/ops/sparse/placement.hpp"
#include "runtime/ops/sparse/sampled_fold.hpp"

namespace spillway::runtime::sparse {
namespace {

using problems::Totals;

std::uint64_t identity_of(Reduction reduction, ElementType type) {
  if (reduction == Reduction::sum) return 0;
  if (reduction == Reduction::prod) return bits_of(type, 1);
  return kernels::with_type(type, [&]<class T>(T) {
    return detail::to_bits(reduction == Reduction::min ? kernels::highest<T>()
                                                       : kernels::lowest<T>());
  });
}

/// What the cuts of a fold's result must allow for.
struct Extremes {
  Cuts bands;
  Index used_span = 0, chunks = 1;
};

Layout result_layout(const Tiles& tiles, ElementType type, Index width, bool by_windows) {
  const Index side = longest_side(*tiles.engine());
  const auto [bands, used_span, chunks] = *tiles.layout->memo.find({tiles.rows}, [&] {
    Extremes most{bands_of(*tiles.engine(), tiles.rows, tiles.layout->tiles)};
    for (const SparseTile& tile : tiles.layout->tiles) {
      most.used_span = std::max(most.used_span, tile.used_span().size());
      most.chunks = std::max(most.chunks, tile.shape().chunks());
    }
    return most;
  });
  const Index longest =
      std::max({bands.step(), used_span, by_windows ? 0 : tiles.layout->panels.longest()});
  const Index block_cells = side * static_cast<Index>(sizeof(Index) / size_of(type));
  // The second bound keeps a task's scratch within two blocks.
  const Index lot = std::max<Index>(std::min(block_cells / longest, side / chunks), 1);
  return {bands, {width, static_cast<Index>(std::bit_floor<std::uint64_t>(lot))}};
}

/// A sum of `float` that several panels share is rounded only when all have been added.
ElementType type_of_sums(const Tiles& tiles) {
  const bool has_one_panel =
      tiles.count() == 0 || tiles[0].rect.cols == tiles[tiles.count() - 1].rect.cols;
  return has_one_panel ? tiles.type() : kernels::running_type(tiles.type());
}

/// How each tile of a matrix is folded.
struct Folding {
  LayoutPtr layout;
  ElementType tile_type;
  ElementType type;  ///< Of the result: that of the tiles, or their running type.
  Reduction reduction;
  /// Each tile pulls what it reads of the dense operand, and not its whole panel.
  bool by_windows;
  /// Set if the values are made within the fold.
  std::optional<problems::DotSteps> steps{};

  [[nodiscard]] const SparseTile& tile(Index i) const { return layout->tiles[i]; }
  [[nodiscard]] bool is_thin(Index i) const { return tile(i).shape().is_thin(); }
  /// Whether its share can serve as the totals of those rows, for others to be folded into.
  [[nodiscard]] bool fills(Index i, Span rows) const {
    return !is_thin(i) && tile(i).rect.rows == rows;
  }
  [[nodiscard]] Totals totals() const {
    if (kernels::is_scaled(reduction, type)) return Totals::scaled;
    return type == tile_type ? Totals::cells : Totals::doubles;
  }
};

/// The tiles of each well-filled panel.
std::vector<Span> solid_panels(const Folding& folding, const Layout& result) {
  std::vector<Span> panels;
  if (folding.totals() == Totals::scaled || folding.by_windows) return panels;
  const Index count = std::ssize(folding.layout->tiles);
  for (Span panel; panel.end < count;) {
    Index filled_rows = 0;
    for (panel.begin = panel.end; panel.end < count && folding.tile(panel.end).rect.cols ==
                                                           folding.tile(panel.begin).rect.cols;
         ++panel.end) {
      if (!folding.is_thin(panel.end)) filled_rows += folding.tile(panel.end).rect.rows.size();
    }
    if (4 * filled_rows >= result.rows.extent()) panels.push_back(panel);
  }
  return panels;
}

/// The solid tiles of such a panel, from the top. With none, the loose ones, by band of the result.
std::vector<Index> list_tiles(const Folding& folding, const Layout& result,
                              std::optional<Span> panel) {
  std::vector<Index> tiles;
  if (panel) {
    for (Index tile = panel->begin; tile < panel->end; ++tile) {
      if (!folding.is_thin(tile)) tiles.push_back(tile);
    }
    return tiles;
  }
  const std::vector<Span> panels = solid_panels(folding, result);
  auto next = panels.begin();
  for (Index tile = 0; tile < std::ssize(folding.layout->tiles); ++tile) {
    if (next != panels.end() && next->end == tile) ++next;
    if (next == panels.end() || tile < next->begin || folding.is_thin(tile)) tiles.push_back(tile);
  }
  std::ranges::stable_sort(tiles, {}, [&](Index tile) {
    const Index band = result.rows.find(folding.tile(tile).rect.rows.begin);
    return std::pair(band, !folding.fills(tile, result.rows[band]));
  });
  return tiles;
}

/// The tiles that one operation folds. They are listed only while it is planned, since a rank that
/// repeats it has no use for the others' tiles.
struct FoldedTiles {
  std::optional<Span> panel;  ///< As for `list_tiles`.
  Index first = 0, count = 0;
  Index used_count = 0, used_span = 0;  ///< The columns of them all, and the most that one spans.
  Index height = 0;                     ///< Of all of them together.
};

/// Folds some tiles. Its inputs are the pattern, the values, the identity, which fills the rows
/// that those tiles lack, and perhaps a dense matrix. Unless that is read by windows, each of its
/// blocks has whole panels, and the columns of a block of the result. With a `Sampling`, its left
/// factor takes the place of the values, and its columns come last.
class Fold final : public WholeOp {
 public:
  Fold(Folding folding, const FoldedTiles& group, const Layout& result)
      : folding_(std::move(folding)), group_(group) {
    const Index count = group.count;
    values_passes_ = share_of(count * (group.panel ? 1 : result.cols.count()),
                              std::ssize(folding_.layout->tiles));
    dense_reading_ = {share_of(count, folding_.layout->panels.count())};
    left_reading_ = {share_of(group_.height, result.rows.extent()), Grain::of(result)};
    if (!folding_.by_windows) return;
    dense_reading_ = {share_of(group_.used_count, folding_.layout->panels.extent()),
                      {group_.used_span, result.cols.longest()}};
  }

  [[nodiscard]] std::string_view name() const override { return "fold sparse rows"; }
  void describe(Key& key) const override {
    key.add(folding_.reduction, folding_.by_windows, !group_.panel, group_.first, group_.count,
            dense_reading_.passes, dense_reading_.grain.rows);
    if (folding_.steps) sparse::describe(*folding_.steps, key);
  }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    if (folding_.steps && input == 1) return left_reading_;
    return input == dense_input ? dense_reading_
                                : Reading{values_passes_, {}, input == 1 || input > dense_input};
  }

  BlockTable lower(Builder& builder) const override {
    const std::vector<Site> sites = result_sites(builder);
    const std::vector<Index> tiles = list_tiles(folding_, builder.layout(), group_.panel);
    std::vector<Piece> pieces =
        group_.panel ? fold_solid(builder, tiles, sites) : fold_loose(builder, tiles, sites);
    const Rect whole = builder.layout().whole();
    std::vector<Span> gaps;
    Index row = 0;
    for (const Piece& piece : pieces) {
      if (piece.rect.rows.begin > row) gaps.push_back({row, piece.rect.rows.begin});
      row = piece.rect.rows.end;
    }
    if (row < whole.rows.end) gaps.push_back({row, whole.rows.end});
    if (!gaps.empty()) {
      const Blocks identity = builder.make_blocks(
          1, [&](Index /*only*/, Step& step) { return builder.input(2).block(0, step); });
      for (const Span gap : gaps) pieces.push_back({{identity[0], {0, 0, 0}}, {gap, whole.cols}});
    }
    return builder.join(builder.type(), builder.layout(), std::move(pieces), sites);
  }

 private:
  static constexpr std::size_t dense_input = 3;

  [[nodiscard]] static Site site_of_tile(const Operands& operands, Index tile) {
    return site_of(operands.input(0).stored_blocks()[tile]);
  }

  /// Tiles that are too few to keep the sites busy go to the blocks of a wide result instead.
  [[nodiscard]] bool lends_tiles(const Operands& operands) const {
    return operands.layout().cols.count() > 1 &&
           std::ssize(folding_.layout->tiles) < operands.engine().site_count() * 3 / 4;
  }

  /// A block of the result lives with the tiles of its rows, if those are all at one site. All
  /// shares of a result agree on that, so adding them up sends nothing.
  [[nodiscard]] std::vector<Site> result_sites(const Operands& operands) const {
    const Layout& layout = operands.layout();
    const Dealing dealing(layout, operands.engine().site_count());
    std::vector<Site> sites(table_size(layout.block_count()));
    for (Index block = 0; block < dealing.count(); ++block) sites[block] = dealing.shard_of(block);
    if (dealing.sites() == 1 || layout.rows.count() == 1 || lends_tiles(operands)) return sites;
    std::map<Index, Site> by_band;
    for (Index tile = 0; tile < std::ssize(folding_.layout->tiles); ++tile) {
      const Site site = site_of_tile(operands, tile);
      const Index band = layout.rows.find(folding_.tile(tile).rect.rows.begin);
      if (Site& shared = by_band.try_emplace(band, site).first->second; shared != site) {
        shared.reset();
      }
    }
    const Index lots = layout.cols.count();
    for (const auto& [band, site] : by_band) {
      if (site) std::fill_n(sites.begin() + band * lots, lots, site);
    }
    return sites;
  }

  [[nodiscard]] problems::FoldRows problem_of(const Operands& operands, Index tile,
                                              Span lot) const {
    return {folding_.tile(tile).shape(),
            folding_.reduction,
            identity_of(folding_.reduction, kernels::running_type(folding_.type)),
            lot.size(),
            operands.input_count() > dense_input,
            folding_.totals()};
  }

  /// Those of `problem`, which is told where it finds the dense rows.
  Blocks inputs_of(const Operands& operands, Index tile, Span lot, problems::FoldRows& problem,
                   Step& step) const {
    Blocks inputs{operands.input(0).block(tile, step),
                  folding_.steps ? nullptr : operands.input(1).block(tile, step)};
    if (!problem.multiplies) return inputs;
    const Input dense = operands.input(dense_input);
    const SparseTile& its = folding_.tile(tile);
    const auto rows = folding_.by_windows ? its.used_spans() : std::span(&its.rect.cols, 1);
    Tile window = pull_rows(dense, rows, lot, step);
    problem.dense_offset =
        window.strides.offset - (rows[0].begin - its.rect.cols.begin) * lot.size();
    inputs.push_back(std::move(window.block));
    return inputs;
  }

  /// As `Step::add_into`, for a block of so many totals.
  template <class Problem>
  void fold_into(BlockPtr& block, Index totals, Step& step, const Problem& problem,
                 Blocks inputs) const {
    step.add_into(block, folding_.type, folding_.totals() == Totals::scaled ? 2 * totals : totals,
                  step.kernels().call(folding_.tile_type, problem), std::move(inputs));
  }

  /// `step` is the tile's own.
  BlockPtr fold_tile(const Operands& operands, Index tile, Span lot, Step& step) const {
    BlockPtr share;
    problems::FoldRows problem = problem_of(operands, tile, lot);
    Blocks inputs = inputs_of(operands, tile, lot, problem, step);
    const Span rows = folding_.tile(tile).rect.rows;
    if (!folding_.steps) {
      fold_into(share, rows.size() * lot.size(), step, problem, std::move(inputs));
      return share;
    }
    Tile left = pull_rows(operands.input(1), {&rows, 1}, lot, step);
    inputs[1] = std::move(left.block);
    for (std::size_t column = dense_input + 1; column < operands.input_count(); ++column) {
      inputs.push_back(operands.input(column).block(tile, step));
    }
    fold_into(share, rows.size() * lot.size(), step,
              problems::FoldDots{problem, *folding_.steps, left.strides.offset}, std::move(inputs));
    return share;
  }

  std::vector<Piece> fold_solid(Builder& builder, const std::vector<Index>& tiles,
                                const std::vector<Site>& sites) const {
    const Cuts& lots = builder.layout().cols;
    std::vector<Piece> pieces(tiles.size() * lots.count());
    builder.sweep(std::ssize(tiles), [&](Index i, Step& step) {
      Step own = step_for_tile(step, site_of_tile(builder, tiles[i]), i);
      for (Index lot = 0; lot < lots.count(); ++lot) {
        const Rect rect{folding_.tile(tiles[i]).rect.rows, lots[lot]};
        if (lends_tiles(builder)) own = step.at_site(sites[builder.layout().find(rect)]);
        pieces[i * lots.count() + lot] = {
            Tile::of(fold_tile(builder, tiles[i], lots[lot], own), rect, rect), rect};
      }
    });
    return pieces;
  }

  std::vector<Piece> fold_loose(Builder& builder, const std::vector<Index>& tiles,
                                const std::vector<Site>& sites) const {
    const Layout& layout = builder.layout();
    std::vector<std::pair<Index, std::vector<Index>>> bands;
    for (const Index tile : tiles) {
      const Index band = layout.rows.find(folding_.tile(tile).rect.rows.begin);
      if (bands.empty() || bands.back().first != band) bands.emplace_back().first = band;
      bands.back().second.push_back(tile);
    }
    const Index lots = layout.cols.count();
    std::vector<Piece> pieces(bands.size() * lots);
    builder.sweep(std::ssize(bands), [&](Index i, Step& step) {
      for (Index lot = 0; lot < lots; ++lot) {
        const Site site = sites[bands[i].first * lots + lot];
        const Rect rect{layout.rows[bands[i].first], layout.cols[lot]};
        pieces[i * lots + lot] = {
            Tile::of(fold_band(builder, bands[i].second, rect, site, step), rect, rect), rect};
      }
    });
    return pieces;
  }

  BlockPtr fold_band(const Operands& operands, const std::vector<Index>& tiles, const Rect& rect,
                     Site site, const Step& shard) const {
    const Index band = operands.layout().rows.find(rect.rows.begin);
    Step step = step_for_tile(shard, site, band);
    BlockPtr totals;
    for (const Index tile : tiles) {
      Step its =
          step_for_tile(step, lends_tiles(operands) ? site : site_of_tile(operands, tile), band);
      if (!totals && folding_.fills(tile, rect.rows)) {
        totals = fold_tile(operands, tile, rect.cols, its);
        continue;
      }
      const bool is_thin = folding_.is_thin(tile);
      problems::FoldInto problem{problem_of(operands, tile, rect.cols), !is_thin,
                                 folding_.tile(tile).rect.rows.begin - rect.rows.begin,
                                 totals ? 0 : rect.rows.size()};
      Blocks inputs = is_thin ? inputs_of(operands, tile, rect.cols, problem.rows, step)
                              : Blocks{fold_tile(operands, tile, rect.cols, its)};
      fold_into(totals, rect.cells(), step, problem, std::move(inputs));
    }
    if (folding_.totals() != Totals::scaled) return totals;
    MergeTree finish({{folding_.reduction, folding_.type}, rect.cells()}, folding_.type, 1,
                     totals->size_bytes, step.engine());
    return finish.add(step, 0, std::move(totals));
  }

  Folding folding_;
  FoldedTiles group_;
  double values_passes_;
  Reading dense_reading_, left_reading_;
};

/// Those of each well-filled panel, and last all the others.
std::vector<FoldedTiles> group_tiles(const Folding& folding, const Layout& result) {
  std::vector<FoldedTiles> groups;
  for (const Span panel : solid_panels(folding, result)) groups.push_back({panel});
  groups.emplace_back();
  for (FoldedTiles& group : groups) {
    for (const Index tile : list_tiles(folding, result, group.panel)) {
      if (group.count++ == 0) group.first = tile;
      group.height += folding.tile(tile).rect.rows.size();
      group.used_count += folding.tile(tile).used_count();
      group.used_span = std::max(group.used_span, folding.tile(tile).used_span().size());
    }
  }
  return groups;
}

/// `dense` may hold nothing.
Handle fold_all(const Tiles& tiles, Reduction reduction, ElementType type,
                const Handle& dense = {}) {
  const EnginePtr& engine = tiles.engine();
  const bool by_windows = dense.node && reads_windows(*tiles.layout);
  Folding folding{tiles.layout, tiles.type(), type, reduction, by_windows};
  const Layout layout = result_layout(tiles, type, dense.node ? cols(dense) : 1, by_windows);
  if (tiles.count() == 0 || layout.cells() == 0) {
    return make_constant(engine, type, layout, identity_of(reduction, type));
  }
  std::vector<Handle> inputs{tiles.pattern, tiles.values,
                             make_number(engine, type, identity_of(reduction, type))};
  if (dense.node) {
    const Layout by_panels{tiles.layout->panels, layout.cols};
    inputs.push_back(by_windows || shows_panels(dense, by_panels) ? dense
                                                                  : recut(dense, by_panels));
    if (const auto sampling =
            layout.cols.count() == 1 ? find_sampling(tiles, dense) : std::nullopt) {
      folding.steps = sampling->steps;
      inputs[1] = sampling->left;
      inputs.insert(inputs.end(), sampling->columns.begin(), sampling->columns.end());
    }
  }
  // Few shares exist at once, and no more than one kernel can add.
  const std::size_t allowance = 4 * engine->settings().block_bytes;
  const auto most_pending = std::min<std::size_t>(4 + allowance / (layout.cells() * size_of(type)),
                                                  kernels::Program::max_inputs - 2);
  const auto groups = tiles.layout->memo.find(
      {tiles.rows, static_cast<Index>(folding.totals()), by_windows ? 1 : 0},
      [&] { return group_tiles(folding, layout); });
  Handle total;
  std::size_t pending = 0;
  for (const FoldedTiles& group : *groups) {
    if (group.count == 0) continue;
    if (pending++ == most_pending) {
      evaluate(total);
      pending = 1;
    }
    Handle share = make_node(type, layout, {make_op<Fold>(folding, group, layout), inputs});
    total = total.node ? apply(operation_of(reduction), std::move(total), std::move(share))
                       : std::move(share);
  }
  return total;
}

}  // namespace

Operation operation_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::prod: return Operation::multiply;
    case Reduction::min: return Operation::minimum;
    case Reduction::max: return Operation::maximum;
    default: return Operation::add;
  }
}

Handle fold_rows(const Tiles& tiles, Reduction reduction, ElementType type) {
  if (kernels::is_scaled(reduction, type)) {
    return make_cast(fold_all(widened(tiles), reduction, ElementType::float64), type);
  }
  const bool rounds = reduction == Reduction::sum && type == tiles.type();
  return make_cast(fold_all(tiles, reduction, rounds ? type_of_sums(tiles) : type), type);
}

Handle multiply(const Tiles& left, const Handle& right) {
  return make_cast(fold_all(left, Reduction::sum, type_of_sums(left), right), left.type());
}

}  // namespace spillway::runtime::sparse
