#include "runtime/ops/sparse/runs.hpp"

#include <algorithm>

namespace spillway::runtime::sparse {

Run new_run(Step& step, ElementType type, Index count) {
  return {step.make_block(ElementType::int64, count), step.make_block(type, count), count};
}

Run sorted(Step& step, ElementType type, Run run, const problems::SortRun& order) {
  Run result = new_run(step, type, run.count);
  add_task(step, type, order, {std::move(run.keys), std::move(run.values)},
           {result.keys, result.values});
  return result;
}

std::pair<Run, BlockPtr> combined(Step& step, ElementType type, Run run, Index limit) {
  Run result = new_run(step, type, run.count);
  BlockPtr count = step.make_block(ElementType::int64, 1);
  add_task(step, type, problems::CombineRun{run.count, limit},
           {std::move(run.keys), std::move(run.values)}, {result.keys, result.values, count});
  return {std::move(result), std::move(count)};
}

Piece piece_of(BlockPtr column, Span from, Index to) {
  return {{std::move(column), {from.begin, 1, 1}}, {{{to, to + from.size()}, {0, 1}}}};
}

BlockPtr part_of(Step& step, ElementType type, BlockPtr column, Span span) {
  return step.gather(type, {{0, span.size()}, {0, 1}}, {piece_of(std::move(column), span)});
}

void Runs::add(const Tiles& tiles, const Move& move) {
  const problems::Linear key{move.transposed ? 1 : cols, move.transposed ? cols : 1,
                             move.row * cols + move.col};
  std::vector<Run> listed(tiles.count());
  sweep(*engine, {0, tiles.count()}, tiles.count(), [&](Index i, Step& step) {
    const Rect shared = tiles[i].rect.overlap(move.rect);
    if (move.inside ? shared.empty() : shared == tiles[i].rect) return;
    listed[i] = {step.make_block(ElementType::int64, tiles[i].count), tiles.values(i),
                 tiles[i].count};
    add_task(
        step, type,
        problems::ListTile{tiles[i].shape(), key, box_of(move.inside ? move.rect : tiles[i].rect),
                           move.drops_zeros, 0, tiles[i].rect.rows.size()},
        {tiles.pattern(i), tiles.values(i)}, {listed[i].keys});
    if (move.inside || shared.empty()) return;
    step.add_into(
        listed[i].keys, ElementType::int64, tiles[i].count,
        engine->kernels().call(type, problems::DropBoxes{tiles[i].shape(), {box_of(shared)}}),
        {tiles.pattern(i)});
  });
  std::erase_if(listed, [](const Run& run) { return run.count == 0; });
  runs.insert(runs.end(), listed.begin(), listed.end());
}

void Runs::add_combined(std::vector<Run> fresh) {
  // Counted on from the earlier runs, so that small ones do not all end up on one device.
  const Span shards{std::ssize(runs), std::ssize(runs) + std::ssize(fresh)};
  const Index shard_count = std::max<Index>(shards.end, 2);
  Blocks totals(fresh.size());
  sweep(*engine, shards, shard_count, [&](Index shard, Step& step) {
    Run& run = fresh[shard - shards.begin];
    std::tie(run, totals[shard - shards.begin]) = combined(step, type, std::move(run), rows * cols);
  });
  const auto counts = read_numbers(*engine, totals);
  sweep(*engine, shards, shard_count, [&](Index shard, Step& step) {
    Run run = std::exchange(fresh[shard - shards.begin], {});
    const Span kept{0, counts[shard - shards.begin][0]};
    if (kept.size() == 0) return;
    fresh[shard - shards.begin] = {part_of(step, ElementType::int64, std::move(run.keys), kept),
                                   part_of(step, type, std::move(run.values), kept), kept.size()};
  });
  std::erase_if(fresh, [](const Run& run) { return run.count == 0; });
  runs.insert(runs.end(), fresh.begin(), fresh.end());
}

}  // namespace spillway::runtime::sparse
