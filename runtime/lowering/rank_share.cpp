#include "runtime/lowering/rank_share.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace spillway::runtime {
namespace {

/// How far from its own blocks a rank reads along one axis, at most.
Index displacement(const Cuts& source, const Cuts& domain, const View::Axis& axis) {
  return std::abs(axis.offset) + std::abs(source.extent() - domain.extent());
}

bool are_cut_alike(const Cuts& one, const Cuts& other) {
  return one.step() == other.step() && one.count() == other.count();
}

bool divides_evenly(const Cuts& cuts, Index sites) {
  return cuts.phase() == 0 && cuts.extent() % cuts.step() == 0 && cuts.count() % sites == 0;
}

/// The most blocks of a source that a rank reads and does not own. Nothing if they may be many.
std::optional<Index> far_blocks(const Engine& engine, const Term& source, const Window& window,
                                const Layout& domain) {
  constexpr Index at_both_ends = 4;
  const Layout& layout = source.layout;
  const auto& [row, col] = window.view;
  if (layout.block_count() == 1)
    return engine.cluster()->can_be_everywhere(*(*source.blocks)[0]) ? 0 : 1;
  if (row.follows != View::Follows::rows) return std::nullopt;
  if (!layout.rows.is_regular() || !domain.rows.is_regular()) {
    return layout == domain && row.offset == 0 ? std::optional<Index>(0) : std::nullopt;
  }
  const Index rows_apart = displacement(layout.rows, domain.rows, row);
  const Index sites = engine.site_count();

  if (layout.cols.count() == 1 && domain.cols.count() == 1) {
    if (rows_apart == 0 && (layout.rows == domain.rows || (divides_evenly(layout.rows, sites) &&
                                                           divides_evenly(domain.rows, sites)))) {
      return 0;
    }
    const Index step = std::max(layout.rows.step(), domain.rows.step());
    const bool is_near = layout.rows.step() == domain.rows.step()
                             ? are_cut_alike(layout.rows, domain.rows) && rows_apart <= step
                             : (rows_apart + step) * source.cols() * size_of(source.type) <=
                                   2 * engine.settings().block_bytes;
    const bool is_thin = window.part && window.part->rows.size() <= layout.rows.step();
    return is_near || is_thin ? std::optional(at_both_ends) : std::nullopt;
  }
  const Index cols_apart = displacement(layout.cols, domain.cols, col);
  if (window.is_wide || col.follows != View::Follows::cols ||
      !are_cut_alike(layout.rows, domain.rows) || !are_cut_alike(layout.cols, domain.cols) ||
      4 * rows_apart > layout.rows.step() || 4 * cols_apart > layout.cols.step()) {
    return std::nullopt;
  }
  if (rows_apart + cols_apart == 0 && layout == domain) return 0;
  const Rect area = Dealing(domain, sites).area_of(0);
  return 2 * (area.rows.size() + area.cols.size() + 2) *
         device::ceil_div<Index>(sites, engine.ranks());
}

}  // namespace

bool RankShare::sources_are_dealt(const Binding& binding, std::span<const TermId> sources) {
  return std::ranges::all_of(sources, [&](TermId id) {
    const Term& term = binding.term(id);
    const Dealing dealing(term.layout, binding.engine().site_count());
    return dealing.count() == 1 || term.blocks->is_dealt([&](std::size_t block) {
      return dealing.site_of(static_cast<Index>(block));
    });
  });
}

Blocks RankShare::small_sources(const Binding& binding, std::span<const TermId> sources) {
  Blocks small;
  for (const TermId id : sources) {
    const BlockTable& blocks = *binding.term(id).blocks;
    if (blocks.size() == 1 && binding.engine().cluster()->can_be_everywhere(*blocks[0])) {
      small.push_back(blocks[0]);
    }
  }
  return small;
}

std::optional<RankShare> RankShare::of(const Binding& binding, const Footprint& footprint,
                                       const Layout& domain) {
  const Engine& engine = binding.engine();
  std::map<TermId, Index> far;
  std::vector<Footprint::Read> crossing;
  for (const Footprint::Read& read : footprint.reads) {
    const auto count = far_blocks(engine, binding.term(read.term), read.window, domain);
    if (!count) return std::nullopt;
    far[read.term] = std::max(far[read.term], *count);
    if (*count > 0) crossing.push_back(read);
  }
  // A round holds all that it sends and receives at once.
  std::size_t far_bytes = 0;
  for (const auto& [id, count] : far) {
    const Term& term = binding.term(id);
    far_bytes += count * device::aligned(term.layout.rows.longest() * term.layout.cols.longest() *
                                         size_of(term.type));
  }
  if (far_bytes > engine.settings().smallest_device_bytes / 8) return std::nullopt;
  RankShare share(*engine.cluster(), domain);
  share.crosses = !crossing.empty();
  share.list_shards(binding, crossing, domain);
  return share;
}

RankShare::RankShare(const scheduler::Cluster& cluster, const Layout& domain)
    : cluster_(&cluster), dealing_(domain, static_cast<Index>(cluster.sites().count())) {}

Span RankShare::sites_of(int rank) const {
  return {static_cast<Index>(cluster_->sites().first_of(rank)),
          static_cast<Index>(cluster_->sites().first_of(rank + 1))};
}

bool RankShare::runs_on(const Dealing& dealing, Index block) const {
  const Span sites = sites_of(cluster_->rank());
  const Index site = dealing.site_of(block);
  return sites.begin <= site && site < sites.end;
}

std::vector<std::vector<Span>> RankShare::runs_by_rank() const {
  std::vector<std::vector<Span>> runs(cluster_->size());
  for (int rank = 0; rank < cluster_->size(); ++rank) runs[rank] = dealing_.runs_of(sites_of(rank));
  return runs;
}

void RankShare::list_shards(const Binding& binding, std::span<const Footprint::Read> reads,
                            const Layout& domain) {
  const Span sites = sites_of(cluster_->rank());
  std::vector<Index> mine;
  for (const Span run : dealing_.runs_of(sites)) {
    for (Index shard = run.begin; shard < run.end; ++shard) mine.push_back(shard);
  }
  if (!mine.empty()) own = {mine.front(), mine.back() + 1};
  std::ranges::sort(mine, {}, [&](Index shard) { return dealing_.shard_of(shard); });

  std::set<Index> senders;
  std::set<Index> receivers;
  for (const auto& [id, window] : reads) {
    const Term& source = binding.term(id);
    const Dealing of_source(source.layout, dealing_.sites());
    const auto owns = [&](Index block) {
      return of_source.count() == 1 ? (*source.blocks)[0]->owner == cluster_->rank()
                                    : runs_on(of_source, block);
    };
    const auto for_each_reader = [&](Index block, const auto& visit) {
      const Rect part =
          window.view.readers_of(source.layout.block(block), window.part.value_or(Rect{}));
      if (!part.empty())
        domain.for_each_part(part, [&](Index shard, const Rect&) { visit(shard); });
    };
    for (const Span run :
         of_source.count() == 1 ? std::vector<Span>{{0, 1}} : of_source.runs_of(sites)) {
      for (Index block = run.begin; block < run.end && owns(block); ++block) {
        for_each_reader(block, [&](Index shard) {
          if (!runs(shard)) senders.insert(shard);
        });
      }
    }
    for (const Index shard : mine) {
      const Rect part = domain.block(shard).overlap(window.part.value_or(Rect{}));
      if (part.empty()) continue;
      // Along an axis that follows nothing the source has one block.
      Rect cells = window.view.of(part);
      if (source.layout.rows.count() == 1) cells.rows = {0, 1};
      if (source.layout.cols.count() == 1) cells.cols = {0, 1};
      source.layout.for_each_part(cells, [&](Index block, const Rect& /*part*/) {
        if (!owns(block)) receivers.insert(shard);
      });
    }
  }
  shards.assign(senders.begin(), senders.end());
  crossing = std::ssize(senders) + std::ssize(receivers);
  std::ranges::stable_partition(mine, [&](Index shard) { return receivers.contains(shard); });
  shards.insert(shards.end(), mine.begin(), mine.end());
}

void RankShare::trim(Index shard, scheduler::TaskList& tasks) const {
  const bool is_own = runs(shard);
  std::map<const scheduler::Block*, bool> is_cut_here;
  const auto is_sent = [&](const BlockPtr& block) {
    if (const auto cut = is_cut_here.find(block.get()); cut != is_cut_here.end())
      return cut->second;
    return block->id != 0 && block->owner == cluster_->rank() && !block->is_everywhere;
  };
  std::size_t number = 0;
  for (auto task = tasks.begin(); task != tasks.end(); ++number) {
    bool matters = is_own;
    task->follows_inputs = false;
    if (task->is_halo_cut) {
      const scheduler::Block& source = *task->inputs[0];
      scheduler::Block& halo = *task->outputs[0].block;
      halo.id = scheduler::Router::id_in_shard(shard, number);
      is_cut_here[&halo] = source.owner == cluster_->rank();
      if (is_cut_here[&halo]) {
        matters = true;
      } else {
        task->shard = source.site;
        task->follows_first_input = false;
        task->inputs.clear();
      }
    } else if (!is_own) {
      scheduler::Task needs;
      needs.shard = task->shard;
      needs.follows_inputs = false;
      std::ranges::copy_if(task->inputs, std::back_inserter(needs.inputs), is_sent);
      matters = !needs.inputs.empty();
      *task = std::move(needs);
    }
    task = matters ? std::next(task) : tasks.erase(task);
  }
}

BlockTable dealt_table(scheduler::Cluster& cluster, ElementType type, const Layout& layout,
                       const Dealing& dealing, Index first, Blocks own) {
  const std::size_t count = table_size(layout.block_count());
  const std::uint64_t first_id = cluster.reserve_ids(count);
  const auto entry = [type, layout, dealing](Index index) {
    return scheduler::BlockDirectory::Entry{0, static_cast<std::uint64_t>(index),
                                            static_cast<std::size_t>(dealing.site_of(index)),
                                            layout.block(index).cells() * size_of(type)};
  };
  scheduler::BlockDirectory directory{.size = count, .entry = entry, .is_dealt = true};
  Blocks held;
  held.reserve(own.size() - std::ranges::count(own, nullptr));
  directory.held.reserve(held.capacity());
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (!own[i]) continue;
    held.emplace_back(std::move(own[i]))->id = first_id + directory.held.emplace_back(first + i);
  }
  return {std::make_shared<const scheduler::BlockDirectory>(std::move(directory)),
          {cluster.make_names({first_id, count})},
          std::move(held)};
}

}  // namespace spillway::runtime
