#include "runtime/io/posed_sparse.hpp"

#include <algorithm>

#include "runtime/ops/sparse/halos.hpp"
#include "runtime/ops/sparse/placement.hpp"
#include "runtime/ops/sparse/tiling.hpp"

namespace spillway::runtime::sparse {
namespace {

std::vector<Index> sorted_keys(const KeySpace& space, std::span<const Index> offsets,
                               std::span<const Index> columns) {
  std::vector<Index> keys(columns.size());
  for (Index row = 0; row < space.rows; ++row) {
    for (Index entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
      const Index panel = space.panels.find(columns[entry]);
      keys[entry] = space.key_of(panel, row) + columns[entry] - space.panels[panel].begin;
    }
  }
  std::ranges::sort(keys);
  return keys;
}

/// What the kernels find as they merge a tile's sorted keys.
void survey_tile(SparseTile& tile, std::span<const Index> keys, const problems::Stripes& stripes) {
  std::vector<Index> marks(stripes.mark_count());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (i > 0 && keys[i] == keys[i - 1]) --tile.count;
    if (marks.empty()) continue;
    const Index col = keys[i] % stripes.cols;
    Index* const its = &marks[2 * (col / stripes.width())];
    its[0] = std::max(its[0], stripes.cols - col);
    its[1] = std::max(its[1], col + 1);
  }
  tile.used = used_columns(stripes, marks, tile.rect.cols);
}

BlocksPtr blank_column(Engine& engine, ElementType type, const Layout& layout,
                       const std::vector<Site>& sites) {
  scheduler::Cluster& cluster = *engine.cluster();
  Blocks blocks;
  for (const Site site : sites) {
    const Index cells = layout.rows[std::ssize(blocks)].size();
    scheduler::Block& block = *blocks.emplace_back(
        engine.scheduler().make_block(cells * size_of(type), site.has_value()));
    cluster.deal(block, site);
    if (block.owner == cluster.rank()) cluster.write(block, site, [](std::size_t, auto) {});
  }
  return publish_column(engine, std::move(blocks));
}

}  // namespace

Handle pose_csr(const EnginePtr& engine, const Target& target, std::span<const Index> offsets,
                std::span<const Index> columns) {
  const Index entries = std::ssize(columns);
  const KeySpace space(target.rows, target.cols, entries, longest_side(*engine));
  const std::vector<Index> keys = sorted_keys(space, offsets, columns);
  const auto search = [&](const std::vector<Index>& bounds) {
    std::vector<std::vector<Index>> places{bounds};
    for (Index& place : places[0]) place = std::ranges::lower_bound(keys, place) - keys.begin();
    return places;
  };
  std::vector<TilePlan> plans;
  if (entries > 0) {
    plans = choose_tiles(space, entries, run_capacity(*engine), longest_side(*engine), search);
  }
  const auto layout = std::make_shared<SparseLayout>(planned_layout(space, plans));
  const std::vector<Site> sites = place_tiles(*engine, target.type, target.rows, *layout);
  const problems::Stripes stripes(plans.size() > 1 ? space.panels.longest() : 0);
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const Span part = plans[i].parts[0].second;
    survey_tile(layout->tiles[i], std::span(keys).subspan(part.begin, part.size()), stripes);
  }
  BlocksPtr pattern = blank_column(*engine, pattern_type, pattern_layout(*layout), sites);
  return make_sparse(engine, target.type, target.rows, layout, std::move(pattern),
                     blank_column(*engine, target.type, values_layout(*layout), sites));
}

}  // namespace spillway::runtime::sparse
