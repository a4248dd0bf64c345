#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "scheduler/sites.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {

/// A block that goes from its owner to a rank whose task reads it.
struct Transfer {
  BlockPtr block;
  int to = 0;
  std::uint32_t number = 0;  ///< Among all ranks' transfers in its stage.
  /// It has been sent before, so the rank may have a replica and must say if it wants the block.
  bool repeat = false;
};

/// A round of transfers, and the tasks that may run once it is over.
struct Stage {
  std::vector<Transfer> transfers;  ///< Those that this rank takes part in.
  TaskList tasks;                   ///< This rank's.
  // These are of all ranks, and so the same on each.
  std::uint32_t transfer_count = 0;
  std::uint32_t repeat_count = 0;
  std::uint64_t hash = 0;
};

/// Gives each task of the program to a rank, and sorts the tasks into stages. Every rank's router
/// sees all the tasks and comes to the same answer, which depends on nothing else.
class Router {
 public:
  using Output = std::function<void(std::vector<Stage>)>;

  /// No rank sends and receives more than `batch_bytes` for one lot of stages, unless a single
  /// task needs it to.
  Router(int rank, const std::vector<std::size_t>& devices_by_rank, std::size_t batch_bytes,
         Output output);

  [[nodiscard]] const Sites& sites() const { return sites_; }
  /// Makes a new block known to all ranks.
  void name(Block& block, std::size_t site);

  void add(TaskList tasks);
  /// Passes on the stages that are being filled.
  void flush();

 private:
  /// What adding a task would take.
  struct Needs {
    std::size_t stage = 0;
    std::vector<std::pair<int, std::size_t>> bytes;  ///< By rank.
  };

  [[nodiscard]] std::size_t site_of(const Task& task) const;
  [[nodiscard]] std::optional<std::size_t> stage_of(const Block& block) const;
  [[nodiscard]] Needs needs_of(const Task& task, int rank) const;
  [[nodiscard]] bool fits(const Needs& needs) const;
  void add_transfers(const Task& task, int rank, std::size_t stage);

  int rank_;
  std::size_t ranks_;
  Sites sites_;
  std::size_t batch_bytes_;
  Output output_;
  std::uint64_t ids_ = 0;

  std::vector<Stage> stages_;
  std::size_t task_count_ = 0;
  std::vector<std::size_t> bytes_;  ///< By rank.
  std::unordered_map<std::uint64_t, std::size_t> made_in_;
  std::map<std::pair<std::uint64_t, int>, std::size_t> sent_in_;
  std::vector<BlockPtr> sent_;
};

}  // namespace spillway::scheduler
