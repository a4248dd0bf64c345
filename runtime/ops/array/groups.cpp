// Sums by group: a table for each block, added up in a fixed tree.
#include "runtime/ops/array/operations.hpp"

namespace spillway::runtime::array {

bool has_few_groups(const Handle& matrix, Index count) {
  return count <= problems::SumGroups::most_groups &&
         count * layout_of(matrix).cols.longest() <=
             block_cells(*matrix.node->engine(), ElementType::float64);
}

Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count) {
  const EnginePtr engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  const ElementType running = kernels::running_type(type);
  const Stored source(matrix);
  const Stored names(groups);
  Layout layout = source.layout();
  // Where the tables stay small, following finer groups saves gathering those.
  if (names.layout().rows.longest() >= 1024 * count) {
    layout.rows = layout.rows.refined_by(names.layout().rows);
  }
  Blocks sums;
  for (Index band = 0; band < layout.cols.count(); ++band) {
    const Span cols = layout.cols[band];
    const auto sum_block = [&](Index part, Step& step) {
      const Span rows = layout.rows[part];
      Tile its_names = names.tile({rows, {0, 1}}, step);
      Tile tile = source.tile({rows, cols}, step);
      BlockPtr table =
          engine->scheduler().make_block(count * cols.size() * size_of(running), false);
      const problems::SumGroups problem{type,
                                        count,
                                        its_names.strides,
                                        {rows.size(), cols.size(), tile.strides},
                                        layout.block_count()};
      step.add(engine->kernels().call(problem), {std::move(its_names.block), std::move(tile.block)},
               table);
      return table;
    };
    sums.push_back(
        sum_blocks(*engine, running, count * cols.size(), layout.rows.count(), sum_block));
  }
  return make_cast(make_result(engine, running, {Cuts(count), layout.cols}, std::move(sums)), type);
}

}  // namespace spillway::runtime::array
