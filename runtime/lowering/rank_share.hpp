// The part of a sweep that one rank plans, where each rank can tell that for itself: the shards
// that it runs, and those of other ranks that read its blocks.
#pragma once

#include <optional>
#include <vector>

#include "runtime/lowering/footprint.hpp"

namespace spillway::runtime {

/// It follows from a sweep's signature, and from the sites of its sources.
class RankShare {
 public:
  /// Whether the blocks of every source lie where `Dealing` puts them, as a share needs them to.
  [[nodiscard]] static bool sources_are_dealt(const Binding& binding,
                                              std::span<const TermId> sources);
  /// The blocks of those sources that a share needs on every rank.
  [[nodiscard]] static Blocks small_sources(const Binding& binding,
                                            std::span<const TermId> sources);
  /// Nothing, on every rank, unless each reads only its own blocks and a few more. Those then
  /// travel in one round.
  [[nodiscard]] static std::optional<RankShare> of(const Binding& binding,
                                                   const Footprint& footprint,
                                                   const Layout& domain);

  /// The domain's blocks that each rank runs.
  [[nodiscard]] std::vector<std::vector<Span>> runs_by_rank() const;
  /// Cuts a shard's tasks down to what this rank runs, sends or receives.
  void trim(Index shard, scheduler::TaskList& tasks) const;
  [[nodiscard]] bool runs(Index shard) const { return runs_on(dealing_, shard); }

  bool crosses = false;  ///< Whether any rank may need another's block.
  /// In the order to queue them. The first `crossing` may send or receive.
  std::vector<Index> shards;
  Index crossing = 0;
  Span own;  ///< All that it runs lie within this.

 private:
  RankShare(const scheduler::Cluster& cluster, const Layout& domain);

  [[nodiscard]] Span sites_of(int rank) const;
  [[nodiscard]] bool runs_on(const Dealing& dealing, Index block) const;
  void list_shards(const Binding& binding, std::span<const Footprint::Read> reads,
                   const Layout& domain);

  const scheduler::Cluster* cluster_;
  Dealing dealing_;
};

/// The table of a new value of several blocks, which lie as `dealing` says. `own` has those from
/// number `first` on, with gaps for other ranks'. All ranks make the same call, and it gives them
/// ids.
[[nodiscard]] BlockTable dealt_table(scheduler::Cluster& cluster, ElementType type,
                                     const Layout& layout, const Dealing& dealing, Index first,
                                     Blocks own);

}  // namespace spillway::runtime
