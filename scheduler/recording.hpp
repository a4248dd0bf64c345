// The tasks of a sweep, kept without their blocks so that they can be queued again on others. Those
// of each device are gathered into a few runs.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "scheduler/block_table.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {

class Scheduler;

/// Immutable.
class Recording {
 public:
  /// What differs from one use to the next.
  struct Arguments {
    std::vector<const BlockTable*> sources;
    std::shared_ptr<const std::vector<device::Parameters>> parameters;
  };
  /// Lists of the blocks that outlive the sweep. They may have gaps.
  using Results = std::vector<std::vector<BlockPtr>>;
  struct Limits {
    std::size_t sites = 1;
    std::size_t block_bytes = 0;
    std::size_t temporary_bytes = 0;  ///< See `RunContext`.
    std::size_t passed_bytes = 0;     ///< Of all the temporaries that pass from run to run.
  };

  /// `tasks` have not been submitted, and never will be. Null if they cannot be recorded: if one
  /// updates a block or has effects, or if two sources or a source and a result share a block.
  [[nodiscard]] static std::shared_ptr<const Recording> of(const TaskList& tasks,
                                                           const Arguments& arguments,
                                                           const Results& results,
                                                           const Limits& limits);

  /// Queues the tasks. Gives nothing, and queues nothing, if the sources' blocks are not where they
  /// were, or if they must be loaded, which goes better one by one.
  [[nodiscard]] std::optional<Results> play(Scheduler& scheduler, const Arguments& arguments) const;

 private:
  class Writer;

  /// A block of a source, which is given a slot.
  struct Source {
    std::size_t table = 0, index = 0;
  };
  /// A new block, which is given the next slot.
  struct Output {
    std::size_t size_bytes = 0;
    bool sharded = false;
    std::uint64_t id = 0, sources = 0;
  };
  struct Entry {
    Task task;  ///< Without its blocks and its parameters.
    int parameters = -1;
    std::vector<std::uint32_t> inputs{};  ///< Slots.
    std::vector<Output> outputs{};
  };
  static constexpr std::uint32_t no_slot = -1;

  Memory* memory_ = nullptr;  ///< Of the new blocks.
  std::vector<Source> sources_;
  std::vector<std::optional<std::size_t>> sites_;  ///< Of the sources, unless any will do.
  std::vector<std::uint64_t> placements_;          ///< Of the tables.
  std::vector<Entry> entries_;
  std::size_t slot_count_ = 0;
  std::vector<std::vector<std::uint32_t>> results_;
};

}  // namespace spillway::scheduler
