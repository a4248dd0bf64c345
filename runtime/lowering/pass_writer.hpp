#pragma once

#include <map>
#include <vector>

#include "runtime/lowering/merge_tree.hpp"
#include "runtime/lowering/pass.hpp"
#include "runtime/lowering/rank_share.hpp"
#include "scheduler/recording.hpp"

namespace spillway::runtime {

/// Writes the tasks of a pass, or of a rank's share of it, once.
class PassWriter {
 public:
  using Results = scheduler::Recording::Results;

  /// `share` may be null.
  PassWriter(Engine& engine, const Pass& pass, const RankShare* share);

  /// Whether every output is either made by the shards themselves, or small enough to be finished
  /// by all ranks.
  [[nodiscard]] static bool can_share(const Engine& engine, const Pass& pass,
                                      const RankShare& share);

  /// Each returns a list for each output. Of a share's sharded ones it covers `RankShare::own`.
  [[nodiscard]] Results submit();
  [[nodiscard]] Results write_to(scheduler::TaskList& tasks);

 private:
  [[nodiscard]] Index shard_count() const;
  [[nodiscard]] Index shard_at(Index turn) const;
  [[nodiscard]] Blocks build(Index shard, scheduler::TaskList& tasks) const;
  void collect(Index shard, Blocks outputs, scheduler::TaskList& tasks);
  MergeTree& tree_for(std::size_t output, Index block);
  void finish(scheduler::TaskList& tasks);

  Engine* engine_;
  const Pass* pass_;
  const RankShare* share_;
  Dealing dealing_;
  Results results_;
  std::map<std::pair<std::size_t, Index>, MergeTree> trees_;
};

}  // namespace spillway::runtime
