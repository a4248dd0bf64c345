// Matrix products and solves. The shapes alone choose how a product's sums are grouped; the budget
// only chooses the order of tiles, which changes no bits.
#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "runtime/lowering/lowering.hpp"

namespace spillway::runtime {
namespace {

Index longest_block_cells(const Cuts& rows, const Cuts& cols) {
  return rows.longest() * cols.longest();
}

/// The side of the largest square of result tiles that fits a device together with two rounds of
/// their operands: one in use and one loading. Each round loads 2 x side tiles for side^2 products.
Index group_side(std::size_t budget_bytes, std::size_t result_bytes, std::size_t operand_bytes) {
  const auto fits = [&](std::size_t side) {
    return side * side * result_bytes + 4 * side * operand_bytes <= budget_bytes / 4 * 3;
  };
  Index side = 1;
  while (side < 32 && fits(side + 1)) ++side;
  return side;
}

/// Groups of at most `most`, as even as they can be.
Index even_share(Index count, Index most) {
  return device::ceil_div(count, device::ceil_div(count, most));
}

}  // namespace

Cuts Lowering::inner_cuts(const Term& product) const {
  const Cuts left = plan_->layout_of(product.inputs[0]).cols;
  const Cuts right = plan_->layout_of(product.inputs[1]).rows;
  Cuts cuts = product.rows() >= product.cols() ? left.refined_by(right) : right.refined_by(left);
  // Where each part would make a result larger than itself, joining the parts costs less.
  const Index block_cells = engine_->settings().block_bytes / size_of(product.type);
  const Index shorter = std::min(product.rows(), product.cols());
  const Index longer = std::max(product.rows(), product.cols());
  while (product.layout.block_count() == 1 && cuts.count() > 1 && cuts.longest() < shorter &&
         cuts.doubled().longest() * longer <= block_cells) {
    cuts = cuts.doubled();
  }
  return cuts;
}

/// Adds one inner part's product to `total`, in place, or makes it the first.
void Lowering::multiply(const Term& product, const Rect& rect, Span inner, Step& step,
                        BlockPtr& total) const {
  Tile left = fetch(product.inputs[0], {rect.rows, inner}, step);
  Tile right = fetch(product.inputs[1], {inner, rect.cols}, step);
  const Layout& layout = product.layout;
  const Layout whole_left = plan_->layout_of(product.inputs[0]);
  const bool alone = layout.block_count() == 1 && inner.size() == whole_left.cols.extent();
  scheduler::Task& task = step.add_product(total, product.type, rect, inner.size(), std::move(left),
                                           std::move(right), alone);
  // Where many tiles share each block of the operands, following those would crowd a few devices.
  const Index operand_blocks =
      std::max(whole_left.block_count(), plan_->layout_of(product.inputs[1]).block_count());
  task.follows_inputs = (layout.rows.count() == 1 || layout.cols.count() == 1) &&
                        layout.block_count() <= operand_blocks;
}

BlockPtr Lowering::multiply(const Term& product, const Rect& rect, Step& step) const {
  const Cuts inner = inner_cuts(product);
  BlockPtr total;
  for (Index k = 0; k < inner.count(); ++k) multiply(product, rect, inner[k], step, total);
  return total;
}

Blocks Lowering::store_product(const Term& product) {
  const Layout& layout = product.layout;
  const Cuts inner = inner_cuts(product);
  // Tile groups keep no table of parts, but make a task for each.
  std::ignore = table_size(inner.count());
  const bool is_grid = layout.rows.count() > 1 && layout.cols.count() > 1;
  const Index shorter_side = std::min(layout.rows.longest(), layout.cols.longest());
  if (inner.count() > 1 && !is_grid &&
      (layout.block_count() == 1 || 8 * shorter_side <= inner.longest())) {
    return store_by_partial_products(product);
  }
  if (is_grid || inner.count() > 1) return store_by_tile_groups(product);
  return make_each_block(layout, [&](const Rect& rect, Step& step) {
    step.alternate_streams();
    return multiply(product, rect, step);
  });
}

/// For a result that is small beside its operands: each part is multiplied where it lives.
Blocks Lowering::store_by_partial_products(const Term& product) {
  const Layout& layout = product.layout;
  const Cuts inner = inner_cuts(product);
  Blocks blocks(table_size(layout.block_count()));
  Blocks parts(table_size(layout.block_count() * inner.count()));
  std::optional<MergeTree> tree;
  const auto build = [&](Index index, scheduler::TaskList& tasks) {
    Step step(*engine_, tasks, index, std::ssize(parts));
    step.alternate_streams();
    multiply(product, layout.block(index / inner.count()), inner[index % inner.count()], step,
             parts[index]);
  };
  const auto collect = [&](Index index, scheduler::TaskList& tasks) {
    const Index block = index / inner.count();
    if (!tree) {
      const kernels::MergeProblem merge{{Reduction::sum, product.type, true},
                                        layout.block(block).cells()};
      tree.emplace(merge, product.type, inner.count());
    }
    Step step(*engine_, tasks, block, layout.block_count());
    blocks[block] = tree->add(step, std::move(parts[index]));
    if (blocks[block]) tree.reset();
  };
  engine_->scheduler().sweep(parts.size(), build, collect);
  return blocks;
}

/// Each tile accumulates in place in ascending k, and a group of tiles does so together.
Blocks Lowering::store_by_tile_groups(const Term& product) {
  const Layout& layout = product.layout;
  const Cuts inner = inner_cuts(product);
  const Index operand_cells =
      std::max(longest_block_cells(layout.rows, inner), longest_block_cells(inner, layout.cols));
  const Index side =
      group_side(engine_->settings().smallest_device_bytes,
                 longest_block_cells(layout.rows, layout.cols) * size_of(product.type),
                 operand_cells * size_of(product.type));
  const Index down = layout.rows.count();
  const Index across = layout.cols.count();
  const Dealing dealing(layout, engine_->ranks());
  const auto group_length = [&](Index count, Index ranks) {
    return even_share(device::ceil_div(count, ranks), side) * ranks;
  };
  const Index height = group_length(down, dealing.ranks_down());
  const Index width = group_length(across, dealing.ranks_across());

  Blocks blocks(table_size(layout.block_count()));
  scheduler::TaskList tasks;
  const auto add_round = [&](Index top, Index left, Span parts) {
    for (Index i = top; i < std::min(down, top + height); ++i) {
      for (Index j = left; j < std::min(across, left + width); ++j) {
        const Index index = i * across + j;
        Step step(*engine_, tasks, layout, index);
        for (Index k = parts.begin; k < parts.end; ++k) {
          multiply(product, layout.block(index), inner[k], step, blocks[index]);
        }
      }
    }
    // In large lots, so that eviction sees far ahead.
    if (tasks.size() >= 1024) engine_->scheduler().submit(std::exchange(tasks, {}));
  };
  for (Index top = 0; top < down; top += height) {
    for (Index left = 0; left < across; left += width) {
      // The last two rounds go as one, so that tiles finish no faster than the link takes them
      // away.
      const Index last = std::max<Index>(inner.count() - 2, 0);
      for (Index k = 0; k < last; ++k) add_round(top, left, {k, k + 1});
      add_round(top, left, {last, inner.count()});
    }
  }
  engine_->scheduler().submit(std::move(tasks));
  return blocks;
}

Blocks Lowering::store_solve(const Term& solve) {
  return make_each_block(solve.layout, [&](const Rect& transposed, Step& step) {
    const Span all_rows = transposed.cols;
    Tile a = fetch(solve.inputs[0], {all_rows, all_rows}, step);
    Tile b = fetch(solve.inputs[1], transposed.transposed(), step);
    BlockPtr x = step.make_block(solve.type, transposed.cells());
    const kernels::SolveProblem problem{solve.type,
                                        static_cast<int>(solve.cols()),
                                        static_cast<int>(solve.rows()),
                                        a.strides,
                                        b.strides,
                                        std::bit_cast<double>(solve.formula.bits)};
    step.add(engine_->kernels().call(problem), {std::move(a.block), std::move(b.block)}, x)
        .follows_inputs = false;
    return x;
  });
}

}  // namespace spillway::runtime
