#include "runtime/ops/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>
#include <utility>

#include "kernels/product/problems.hpp"
#include "runtime/lowering/binding.hpp"
#include "runtime/lowering/fuser.hpp"
#include "runtime/lowering/merge_tree.hpp"
#include "runtime/ops/assemble.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/fused_products.hpp"
#include "runtime/ops/gram.hpp"
#include "runtime/ops/reduce.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/working.hpp"

namespace spillway::runtime {
namespace {

/// A product with fewer is not worth a kernel of its own.
constexpr Index fewest_fused_rows = 1024;
/// With this many terms to a cell, a product is worth spreading where a pass over it would not be.
constexpr Index long_inner = 1024;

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

/// The tiles that accumulate together: from each site, a square of at most `side` of its own.
std::vector<std::vector<Index>> tile_groups(const Layout& layout, const Dealing& dealing,
                                            Index side) {
  std::vector<std::vector<Index>> groups;
  for (Index turn = 0; turn < dealing.count(); ++turn) {
    const Index index = dealing.index_at(turn);
    const Rect area = dealing.area_of(dealing.site_of(index));
    const Index height = even_share(area.rows.size(), side);
    const Index width = even_share(area.cols.size(), side);
    const Index i = index / layout.cols.count() - area.rows.begin;
    const Index j = index % layout.cols.count() - area.cols.begin;
    const Index group = i / height * device::ceil_div(area.cols.size(), width) + j / width;
    if (group >= std::ssize(groups)) groups.resize(group + 1);
    groups[group].push_back(index);
  }
  return groups;
}

Cuts inner_cuts(const Handle& left, const Handle& right, const Layout& result) {
  const Cuts along_left = layout_of(left).cols;
  const Cuts along_right = layout_of(right).rows;
  const auto [shorter, longer] = std::minmax({rows(left), cols(right)});
  Cuts cuts = rows(left) >= cols(right) ? along_left.refined_by(along_right)
                                        : along_right.refined_by(along_left);
  // Where each part would make a result larger than itself, joining the parts costs less.
  const Index most_cells = left.node->engine()->settings().block_bytes / size_of(left.node->type());
  while (result.block_count() == 1 && cuts.count() > 1 && cuts.longest() < shorter &&
         cuts.doubled().longest() * longer <= most_cells) {
    cuts = cuts.doubled();
  }
  return cuts;
}

bool is_grid(const Layout& layout) { return layout.rows.count() > 1 && layout.cols.count() > 1; }

/// Whether `right` is a few vectors, and `left` large both ways. Reductions of such long rows end
/// a kernel, so they all share one.
bool has_few_long_columns(const Handle& left, const Handle& right) {
  return cols(right) <= 4 && rows(left) >= fewest_fused_rows &&
         cols(left) > kernels::Program::max_row_width;
}

/// Whether fused kernels can multiply its cells.
bool is_fusable(const Handle& operand) {
  const ElementType type = operand.node->type();
  return kernels::is_real_type(type) && kernels::is_working_type(type);
}

/// Each column is a product with a vector, so `left` is computed within their kernel.
Handle multiply_by_columns(const Handle& left, const Handle& right) {
  std::vector<Handle> columns;
  columns.reserve(cols(right));
  for (Index col = 0; col < cols(right); ++col) {
    columns.push_back(make_product(left, make_slice(right, {{0, rows(right)}, {col, col + 1}})));
  }
  return make_stack(std::move(columns), false);
}

}  // namespace

Product::Product(const Handle& left, const Handle& right, const Layout& result)
    : inner_(inner_cuts(left, right, result)),
      readings_{{{static_cast<double>(result.cols.count()), Grain::of({result.rows, inner_})},
                 {static_cast<double>(result.rows.count()), Grain::of({inner_, result.cols})}}} {
  const Layout first = layout_of(left);
  const Layout second = layout_of(right);
  const Index shorter_side = std::min(result.rows.longest(), result.cols.longest());
  const Settings& settings = left.node->engine()->settings();
  const bool is_short = is_fusable(left) && rows(left) >= fewest_fused_rows &&
                        first.cols.count() == 1 && second.block_count() == 1 &&
                        result.cols.count() == 1 &&
                        kernels::Program::is_short_product(cols(left), cols(right));
  const kernels::ProductBlock block{left.node->type(),     result.rows.longest(), cols(left),
                                    result.cols.longest(), result.cells(),        is_short};
  is_tiled_ = is_fusable(left) && inner_.count() == 1 &&
              kernels::is_worth_tiling(settings.product_method, block, settings.block_bytes);
  if (is_short || is_tiled_) {
    // Only fused kernels compute these, so their bits are the same wherever they are used.
    form_ = Form::fused_blocks;
    // The work is done again for each tile across, and off the tensor cores in each of four lanes.
    may_adjust_ = settings.product_method == kernels::ProductMethod::hopper && cols(left) > 8 &&
                  cols(right) * size_of(left.node->type()) <= 2 * kernels::Program::tile_row_bytes;
  } else if (inner_.count() > 1 && !is_grid(result) &&
             (result.block_count() == 1 || 8 * shorter_side <= inner_.longest())) {
    sums_partials_ = true;
    if (result.block_count() == 1) form_ = Form::whole;
    is_thin_ = rows(left) != cols(right) && shorter_side <= kernels::ProductProblem::thin_side;
  }
  is_outer_ = is_fusable(left) && form_ != Form::whole &&
              first.cells() + second.cells() <= result.cells() &&
              !settings.is_small(result.cells() * size_of(left.node->type()));
  follows_inputs_ = follows_operands(result, first, second);
}

// A GPU does about 16 operations in the time that it reads a byte.
double Product::work() const { return static_cast<double>(inner_.extent()) / 8; }

std::uint16_t Product::fuse(Fuser& fuser, TermId term, const View& view) const {
  return form_ == Form::fused_blocks ? fuser.product(term, view, is_tiled_, may_adjust_)
                                     : fuser.load(term, view);
}

/// Adds one inner part's product to `total`, in place, or makes it the first.
void Product::multiply(const Operands& operands, const Rect& rect, Span inner, Step& step,
                       BlockPtr& total) const {
  Tile left = operands.input(0).tile({rect.rows, inner}, step);
  Tile right = operands.input(1).tile({inner, rect.cols}, step);
  const bool alone = operands.layout().block_count() == 1 && inner_.count() == 1;
  step.add_product(total, operands.input(0).type(), rect, inner.size(), std::move(left),
                   std::move(right), alone)
      .follows_inputs = follows_inputs_;
}

Tile Product::make(const Operands& operands, const Rect& rect, Step& step) const {
  step.alternate_streams();
  BlockPtr total;
  if (sums_partials_) {
    MergeTree tree = tree_of_sums(operands.engine(), operands.type(), rect.cells(), inner_.count());
    for (Index k = 0; k < inner_.count(); ++k) {
      BlockPtr partial;
      multiply(operands, rect, inner_[k], step, partial);
      total = tree.add(step, k, std::move(partial));
    }
  } else {
    for (Index k = 0; k < inner_.count(); ++k) multiply(operands, rect, inner_[k], step, total);
  }
  return Tile::of(std::move(total), rect, rect);
}

BlockTable Product::lower(Builder& builder) const {
  // Tile groups keep no table of parts, but make a task for each.
  std::ignore = table_size(inner_.count());
  if (sums_partials_) return sum_partial_products(builder);
  if (is_grid(builder.layout()) || inner_.count() > 1) return accumulate_tile_groups(builder);
  return builder.pass_over_result(
      [&](const Rect& rect, Step& step) { return make(builder, rect, step).block; });
}

std::optional<Window> Product::window(std::size_t input, const Layout& /*of_input*/) const {
  if (sums_partials_ && form_ != Form::whole) return std::nullopt;
  Window window = sums_partials_ || input == 0 ? Window::of_rows() : Window::of_all();
  // A block times itself takes another kernel, and wide parts do better on two streams.
  window.replays = is_thin_;
  return sums_partials_ && input == 0 ? window.transposed() : window;
}

/// For a result that is small beside its operands: each part is multiplied where it lives.
BlockTable Product::sum_partial_products(Builder& builder) const {
  const Layout& layout = builder.layout();
  Blocks blocks(table_size(layout.block_count()));
  for (Index block = 0; block < layout.block_count(); ++block) {
    const Rect rect = layout.block(block);
    const auto partial = [&](Span inner, Step& step) {
      step.alternate_streams();
      BlockPtr product;
      multiply(builder, rect, inner, step, product);
      return product;
    };
    if (blocks.size() == 1) return builder.sum_over(inner_, partial);
    blocks[block] = builder.sum_blocks(
        builder.type(), rect.cells(), inner_.count(),
        [&](Index part, Step& step) { return partial(inner_[part], step); }, block);
  }
  return blocks;
}

/// Each tile accumulates in place in ascending k, and a group of tiles does so together.
Blocks Product::accumulate_tile_groups(Builder& builder) const {
  Engine& engine = builder.engine();
  const Layout& layout = builder.layout();
  const std::size_t cell_bytes = size_of(builder.type());
  const Index operand_cells =
      std::max(longest_block_cells(layout.rows, inner_), longest_block_cells(inner_, layout.cols));
  const Index side = group_side(engine.settings().smallest_device_bytes,
                                longest_block_cells(layout.rows, layout.cols) * cell_bytes,
                                operand_cells * cell_bytes);
  const Dealing dealing(layout, engine.site_count());
  Blocks blocks(table_size(layout.block_count()));
  scheduler::TaskList tasks;
  for (const std::vector<Index>& group : tile_groups(layout, dealing, side)) {
    const auto add_round = [&](Span parts) {
      for (const Index index : group) {
        Step step(engine, tasks, dealing, index);
        for (Index k = parts.begin; k < parts.end; ++k) {
          multiply(builder, layout.block(index), inner_[k], step, blocks[index]);
        }
      }
      // In large lots, so that eviction sees far ahead.
      if (tasks.size() >= 1024) engine.scheduler().submit(std::exchange(tasks, {}));
    };
    // The last two rounds go as one, so that tiles finish no faster than the link takes them away.
    const Index last = std::max<Index>(inner_.count() - 2, 0);
    for (Index k = 0; k < last; ++k) add_round({k, k + 1});
    add_round({last, inner_.count()});
  }
  engine.scheduler().submit(std::move(tasks));
  return blocks;
}

namespace {

/// Of cells that are `as_factors`, in their arithmetic type.
Handle unrounded_product(Handle left, Handle right) {
  const EnginePtr engine = left.node->engine();
  const ElementType type = kernels::arithmetic_type(left.node->type());
  const Layout fresh = new_layout("matmul", *engine, type, rows(left), cols(right));
  if (cols(left) == 0 || fresh.cells() == 0) return make_constant(engine, type, fresh, 0);
  const auto times = [](Handle a, Handle b) {
    return apply(Operation::multiply, as_terms(std::move(a)), as_terms(std::move(b)));
  };
  if (cols(left) == 1) return times(std::move(left), std::move(right));
  if (rows(left) == 1) {
    return make_reduce(Reduction::sum, times(make_transpose(std::move(left)), std::move(right)),
                       per_col);
  }
  if (cols(right) == 1) {
    return make_reduce(Reduction::sum, times(std::move(left), make_transpose(std::move(right))),
                       per_row);
  }
  if (has_few_long_columns(left, right)) return multiply_by_columns(left, right);
  if (has_few_long_columns(make_transpose(right), make_transpose(left))) {
    return make_transpose(multiply_by_columns(make_transpose(right), make_transpose(left)));
  }
  if (is_fusable(left)) {
    if (std::optional<Handle> gram = make_adjusted_gram(left, right)) return std::move(*gram);
    if (std::optional<Handle> fused = make_fused_product(left, right)) return std::move(*fused);
  }
  Layout layout = fitted(*engine, type, {layout_of(left).rows, layout_of(right).cols});
  // Other products are spread already, along their sums: each part runs where its panel lives.
  const bool sums_along_whole_rows = !left.transposed && layout_of(left).cols.count() == 1;
  if (sums_along_whole_rows && cols(left) >= long_inner) {
    layout = spread_product(layout, size_of(type), engine->settings().block_bytes);
  }
  OpPtr op = make_op<Product>(left, right, layout);
  return make_node(type, layout, {std::move(op), {std::move(left), std::move(right)}});
}

}  // namespace

Handle make_product(Handle left, Handle right) {
  if (cols(left) != rows(right)) {
    throw ShapeError{fmt::format("matmul: left is {} and right is {}: {} columns, but {} rows",
                                 shape_of(left), shape_of(right), cols(left), rows(right))};
  }
  const ElementType type = left.node->type();
  return make_cast(unrounded_product(as_factors(std::move(left)), as_factors(std::move(right))),
                   type);
}

}  // namespace spillway::runtime
