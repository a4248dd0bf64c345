#include "runtime/ops/nn/panels.hpp"

#include <algorithm>

#include "runtime/lowering/evaluate.hpp"

namespace spillway::runtime::layers {
namespace {

constexpr Index spread_panels = 8;
/// Each panel repeats the work on the weights, so none is cut below this fraction of a block.
constexpr Index panels_per_block = 4;
/// Within what cuDNN takes in a tensor, and in one dimension of a grid.
constexpr Index most_cells = Index{1} << 30U;
constexpr Index most_rows = Index{1} << 15U;

Cuts choose_cuts(const std::vector<Panels::Operand>& operands, Index widest, Index block) {
  Cuts cuts(detail::rows(operands[0].matrix));
  for (const auto& [matrix, batched] : operands) {
    const Layout layout = layout_of(matrix);
    if (batched && layout.cols.count() == 1) cuts = cuts.refined_by(layout.rows);
  }
  const Index fitting = std::clamp<Index>(std::min(block, most_cells) / widest, 1, most_rows);
  while (cuts.longest() > fitting) cuts = cuts.halved();
  while (cuts.longest() > 1) {
    const Cuts finer = cuts.halved();
    if (finer.count() > spread_panels || finer.longest() * widest * panels_per_block < block) break;
    cuts = finer;
  }
  return cuts;
}

}  // namespace

Panels::Panels(const Entry& entry, const std::vector<Operand>& operands, Index widest)
    : engine_(entry.engine()),
      type_(entry.type()),
      cuts_(choose_cuts(operands, widest, block_cells(*engine_, type_))) {
  std::vector<const Handle*> matrices;
  matrices.reserve(operands.size());
  for (const Operand& operand : operands) matrices.push_back(&operand.matrix);
  evaluate(matrices);
  for (const Operand& operand : operands) {
    if (operand.batched) {
      inputs_.emplace_back([stored = Stored(operand.matrix)](Span rows, Step& step) {
        return stored.block({rows, stored.layout().whole().cols}, step);
      });
    } else {
      inputs_.emplace_back(
          [block = whole_block(operand.matrix)](Span /*rows*/, Step& /*step*/) { return block; });
    }
  }
}

Panels::Results Panels::run(const CallFor& call_for, const std::vector<Index>& widths,
                            Index summed_cells) const {
  const Index count = cuts_.count();
  std::vector<Blocks> made(widths.size(), Blocks(count));
  const auto add_task = [&](Index panel, Step& step) {
    const Span rows = cuts_[panel];
    step.alternate_streams();
    Blocks inputs;
    for (const auto& input : inputs_) inputs.push_back(input(rows, step));
    scheduler::Task& task = step.add(call_for(static_cast<int>(rows.size())), std::move(inputs));
    for (std::size_t i = 0; i < widths.size(); ++i) {
      made[i][panel] = step.make_block(type_, rows.size() * widths[i]);
      task.outputs.push_back({made[i][panel]});
    }
    if (summed_cells > 0) task.outputs.push_back({step.make_block(type_, summed_cells)});
    return task.outputs.back().block;
  };

  Results results;
  if (summed_cells > 0) {
    results.sum = sum_blocks(*engine_, type_, summed_cells, count, add_task);
  } else {
    sweep(*engine_, {0, count}, count, add_task);
  }
  for (std::size_t i = 0; i < widths.size(); ++i) {
    results.batched.push_back(
        make_result(engine_, type_, {cuts_, Cuts(widths[i])}, std::move(made[i])));
  }
  return results;
}

BlockPtr whole_block(const Handle& matrix) {
  return recut(matrix, {Cuts(detail::rows(matrix)), Cuts(detail::cols(matrix))})->front();
}

Handle unpack(const Entry& entry, const BlockPtr& block, Index offset, Index rows, Index cols) {
  Engine& engine = *entry.engine();
  const Layout layout = new_layout(entry.name(), engine, entry.type(), rows, cols);
  Blocks blocks = make_blocks(engine, layout.block_count(), [&](Index index, Step& step) {
    const Rect rect = layout.block(index);
    Tile tile = Tile::of(block, layout.whole(), rect);
    tile.strides.offset += offset;
    return step.gather(entry.type(), rect, {{std::move(tile), {rect}}});
  });
  return make_result(entry.engine(), entry.type(), layout, std::move(blocks));
}

}  // namespace spillway::runtime::layers
