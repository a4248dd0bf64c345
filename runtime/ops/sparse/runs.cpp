#include "runtime/ops/sparse/runs.hpp"

#include <algorithm>

namespace spillway::runtime::sparse {

Run new_run(Step& step, ElementType type, Index count) {
  return {step.make_block(ElementType::int64, count), step.make_block(type, count), count};
}

Run sorted(Step& step, ElementType type, Run run, const problems::SortRun& order) {
  Run result = new_run(step, type, run.count);
  step.add(step.kernels().call(type, order), {std::move(run.keys), std::move(run.values)},
           {result.keys, result.values});
  return result;
}

std::pair<Run, BlockPtr> combined(Step& step, ElementType type, Run run, Index limit,
                                  const problems::Stripes& stripes) {
  Run result = new_run(step, type, run.count);
  BlockPtr count = step.make_block(ElementType::int64, 1 + stripes.mark_count());
  step.add(step.kernels().call(type, problems::CombineRun{run.count, limit, stripes}),
           {std::move(run.keys), std::move(run.values)}, {result.keys, result.values, count});
  return {std::move(result), std::move(count)};
}

Piece piece_of(BlockPtr column, Span from, Index to) {
  return {{std::move(column), {from.begin, 1, 1}}, {{to, to + from.size()}, {0, 1}}};
}

BlockPtr part_of(Step& step, ElementType type, BlockPtr column, Span span) {
  return step.gather(type, {{0, span.size()}, {0, 1}}, {piece_of(std::move(column), span)});
}

BlockPtr fill_pattern(Step& step, const problems::FillPattern& problem, BlockPtr keys) {
  BlockPtr pattern = step.make_block(pattern_type, problem.tile.pattern_words());
  step.add(step.kernels().call(pattern_type, problem), {std::move(keys)}, {pattern});
  return pattern;
}

void PatternOp::add_combined(Builder& builder, std::vector<Run> fresh,
                             std::vector<Run>& runs) const {
  // Counted on from the earlier runs, so that small ones do not all end up on one device.
  const Span shards{std::ssize(runs), std::ssize(runs) + std::ssize(fresh)};
  const Index shard_count = std::max<Index>(shards.end, 2);
  Blocks totals(fresh.size());
  builder.sweep(shards, shard_count, [&](Index shard, Step& step) {
    Run& run = fresh[shard - shards.begin];
    std::tie(run, totals[shard - shards.begin]) =
        combined(step, target.type, std::move(run), target.rows * target.cols);
  });
  const auto counts = builder.read_numbers(totals);
  builder.sweep(shards, shard_count, [&](Index shard, Step& step) {
    Run run = std::exchange(fresh[shard - shards.begin], {});
    const Span kept{0, counts[shard - shards.begin][0]};
    if (kept.size() == 0) return;
    fresh[shard - shards.begin] = {part_of(step, ElementType::int64, std::move(run.keys), kept),
                                   part_of(step, target.type, std::move(run.values), kept),
                                   kept.size()};
  });
  std::erase_if(fresh, [](const Run& run) { return run.count == 0; });
  runs.insert(runs.end(), fresh.begin(), fresh.end());
}

}  // namespace spillway::runtime::sparse
