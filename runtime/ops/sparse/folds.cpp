// Work along the rows of a sparse matrix, with a dense result.
//
// A tile folds its rows where it lives. The shares of a well-filled panel make a dense matrix of
// their own, and those are combined lazily, so the last step fuses with whatever follows. All other
// tiles are folded into one more, in place, so that empty space costs nothing. Scaled products
// are not cells, so all their tiles go that way.
#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <spillway/detail/operands.hpp>

#include "kernels/types/dispatch.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/sparse/operations.hpp"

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

/// The result's cuts. A tile's rows lie within one block, and are that block if all are as high.
Layout result_layout(const Tiles& tiles, ElementType type, Index width) {
  const Index side = longest_side(*tiles.node->engine());
  Index height = tiles.rows() / std::max<Index>(tiles.count(), 8);
  Index chunks = 1;
  for (const SparseTile& tile : tiles.layout->tiles) {
    height = std::max(height, tile.rect.rows.size());
    chunks = std::max(chunks, tile.shape().chunks());
  }
  height = std::min(side, static_cast<Index>(std::bit_ceil<std::uint64_t>(height)));
  const Index longest = std::max({height, tiles.layout->panels.longest(), Index{1}});
  const Index block_cells = side * static_cast<Index>(sizeof(Index) / size_of(type));
  // The second bound keeps a task's scratch within two blocks.
  const Index lot = std::max<Index>(std::min(block_cells / longest, side / chunks), 1);
  return {{tiles.rows(), height}, {width, static_cast<Index>(std::bit_floor<std::uint64_t>(lot))}};
}

/// A sum of `float` that several panels share is rounded only when all have been added.
ElementType type_of_sums(const Tiles& tiles) {
  const bool has_one_panel =
      tiles.count() == 0 || tiles[0].rect.cols == tiles[tiles.count() - 1].rect.cols;
  return has_one_panel ? tiles.node->type() : kernels::running_type(tiles.node->type());
}

class Fold {
 public:
  /// The result has `type`, which is that of the tiles or their running type.
  Fold(const Tiles& tiles, Reduction reduction, ElementType type, Handle dense = {})
      : tiles_(&tiles),
        engine_(tiles.node->engine()),
        type_(type),
        reduction_(reduction),
        totals_(kernels::is_scaled(reduction, type) ? Totals::scaled
                : type == tiles.node->type()        ? Totals::cells
                                                    : Totals::doubles),
        dense_(std::move(dense)),
        layout_(result_layout(tiles, type, dense_.node ? detail::cols(dense_) : 1)) {}

  /// `selects` promises that each row has a single entry.
  Handle run(bool selects = false) {
    selects_ = selects;
    if (tiles_->count() == 0 || layout_.cells() == 0) {
      return make_constant(engine_, type_, layout_, identity(type_));
    }
    std::map<Index, std::vector<Index>> panels;
    for (Index tile = 0; tile < tiles_->count(); ++tile) panels[panel_of(tile)].push_back(tile);
    if (dense_.node) cut_dense(panels);
    std::map<Index, std::vector<Index>> loose;  // By band of the result.
    for (const auto& [panel, members] : panels) {
      Index filled_rows = 0;
      for (const Index tile : members) filled_rows += is_thin(tile) ? 0 : rows_of(tile).size();
      std::vector<Index> solid;
      for (const Index tile : members) {
        const bool is_loose =
            totals_ == Totals::scaled || is_thin(tile) || 4 * filled_rows < tiles_->rows();
        (is_loose ? loose[layout_.rows.find(rows_of(tile).begin)] : solid).push_back(tile);
      }
      if (!solid.empty()) add(fold_solid(solid));
    }
    if (!loose.empty()) add(fold_loose({loose.begin(), loose.end()}));
    return std::move(total_);
  }

 private:
  [[nodiscard]] Span rows_of(Index tile) const { return (*tiles_)[tile].rect.rows; }
  [[nodiscard]] Index panel_of(Index tile) const {
    return tiles_->layout->panels.find((*tiles_)[tile].rect.cols.begin);
  }

  [[nodiscard]] bool is_thin(Index tile) const {
    return selects_ || (*tiles_)[tile].shape().is_thin();
  }

  /// A selected cell is a sum of one term, and -0 is the number whose addition changes no other.
  [[nodiscard]] std::uint64_t identity(ElementType type) const {
    return selects_ ? bits_of(type, -0.0) : identity_of(reduction_, type);
  }

  /// As `Step::add_into`, for a block of so many totals.
  template <class Problem>
  void fold_into(BlockPtr& block, Index totals, Step& step, Problem problem, Blocks inputs) const {
    step.add_into(block, type_, totals_ == Totals::scaled ? 2 * totals : totals,
                  engine_->kernels().call(tiles_->node->type(), std::move(problem)),
                  std::move(inputs));
  }

  void cut_dense(const std::map<Index, std::vector<Index>>& used) {
    const Cuts& panels = tiles_->layout->panels;
    const Index lots = layout_.cols.count();
    const BlocksPtr all =
        std::ssize(used) == panels.count() ? recut(dense_, {panels, layout_.cols}) : nullptr;
    for (const auto& [panel, members] : used) {
      const Span rows = panels[panel];
      parts_[panel] = all ? Blocks(all->begin() + panel * lots, all->begin() + (panel + 1) * lots)
                          : *recut(make_slice(dense_, {rows, layout_.whole().cols}),
                                   {Cuts(rows.size()), layout_.cols});
    }
  }

  [[nodiscard]] problems::FoldRows problem_of(Index tile, Index lot) const {
    return {(*tiles_)[tile].shape(),  reduction_,      identity(kernels::running_type(type_)),
            layout_.cols[lot].size(), !parts_.empty(), totals_};
  }

  [[nodiscard]] Blocks inputs_of(Index tile, Index lot) const {
    if (parts_.empty()) return {tiles_->pattern(tile), tiles_->values(tile)};
    return {tiles_->pattern(tile), tiles_->values(tile), parts_.at(panel_of(tile))[lot]};
  }

  [[nodiscard]] BlockPtr share_of(Index tile, Index lot, Step step) const {
    step.move_to(tile, tiles_->count());
    BlockPtr share;
    fold_into(share, rows_of(tile).size() * layout_.cols[lot].size(), step, problem_of(tile, lot),
              inputs_of(tile, lot));
    return share;
  }

  /// `make` gives a block for each of the result's lots of columns, in each of `count` runs of
  /// rows.
  [[nodiscard]] std::vector<Patch> make_patches(
      Index count, const std::function<Patch(Index, Index, Step&)>& make) const {
    const Index lots = layout_.cols.count();
    std::vector<Patch> patches(count * lots);
    sweep(*engine_, {0, count}, count, [&](Index i, Step& step) {
      for (Index lot = 0; lot < lots; ++lot) patches[i * lots + lot] = make(i, lot, step);
    });
    return patches;
  }

  [[nodiscard]] std::vector<Patch> fold_solid(const std::vector<Index>& solid) const {
    return make_patches(std::ssize(solid), [&](Index i, Index lot, Step& step) {
      return Patch{{rows_of(solid[i]), layout_.cols[lot]}, share_of(solid[i], lot, step)};
    });
  }

  [[nodiscard]] std::vector<Patch> fold_loose(
      const std::vector<std::pair<Index, std::vector<Index>>>& bands) const {
    return make_patches(std::ssize(bands), [&](Index i, Index lot, Step& step) {
      step.move_to(bands[i].first, layout_.rows.count());
      Patch patch{{layout_.rows[bands[i].first], layout_.cols[lot]}};
      for (const Index tile : bands[i].second) {
        const problems::FoldInto problem{problem_of(tile, lot), !is_thin(tile),
                                         rows_of(tile).begin - patch.rect.rows.begin,
                                         patch.block ? 0 : patch.rect.rows.size()};
        fold_into(patch.block, patch.rect.cells(), step, problem,
                  is_thin(tile) ? inputs_of(tile, lot) : Blocks{share_of(tile, lot, step)});
      }
      if (totals_ == Totals::scaled) {
        MergeTree finish({{reduction_, type_}, patch.rect.cells()}, type_, 1);
        patch.block = finish.add(step, std::move(patch.block));
      }
      return patch;
    });
  }

  /// Combines the total with patches, which come from the top and have the identity between them.
  void add(std::vector<Patch> patches) {
    Expression expression{{.kind = Kind::assemble}};
    Index row = 0;
    const auto fill_to = [&](Index end) {
      if (end <= row) return;
      expression.inputs.push_back(make_number(engine_, type_, identity(type_)));
      expression.places.push_back({{{row, end}, layout_.whole().cols}});
    };
    for (Patch& patch : patches) {
      fill_to(patch.rect.rows.begin);
      row = patch.rect.rows.end;
      const Layout whole{Cuts(patch.rect.rows.size()), Cuts(patch.rect.cols.size())};
      expression.inputs.push_back(make_stored(
          engine_, type_, whole, std::make_shared<const Blocks>(Blocks{std::move(patch.block)})));
      expression.places.push_back({patch.rect});
    }
    fill_to(tiles_->rows());
    Handle part = make_node(engine_, type_, layout_, std::move(expression));
    std::ignore = blocks_of(part);
    if (total_.node) part = apply(operation_of(reduction_), std::move(total_), std::move(part));
    total_ = bounded(std::move(part));
  }

  const Tiles* tiles_;
  EnginePtr engine_;
  ElementType type_;
  Reduction reduction_;
  Totals totals_;
  Handle dense_;
  Layout layout_;
  bool selects_ = false;
  std::map<Index, Blocks> parts_;  ///< Of the dense operand: by panel, and by lot of columns.
  Handle total_;
};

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
    return make_cast(Fold(widened(tiles), reduction, ElementType::float64).run(), type);
  }
  const bool rounds = reduction == Reduction::sum && type == tiles.node->type();
  return make_cast(Fold(tiles, reduction, rounds ? type_of_sums(tiles) : type).run(), type);
}

Handle multiply(const Tiles& left, const Handle& right) {
  return make_cast(Fold(left, Reduction::sum, type_of_sums(left), right).run(), left.node->type());
}

Handle select_rows(const Tiles& choices, const Handle& dense) {
  return Fold(choices, Reduction::sum, dense.node->type(), dense).run(true);
}

}  // namespace spillway::runtime::sparse
