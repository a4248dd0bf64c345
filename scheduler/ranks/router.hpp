#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "scheduler/sites.hpp"
#include "scheduler/task.hpp"

namespace spillway::scheduler {

/// A block that goes from its owner to a rank whose task reads it.
struct Transfer {
  BlockPtr block;
  int to = 0;
};

/// One end of a block's move to a new owner: see `Deliveries`.
struct Delivery {
  BlockPtr block;  ///< The one to send, or the new one to fill.
  int peer = 0;
  std::uint64_t number = 0;  ///< The same at both ends.
  bool incoming = false;
};

/// Bytes that go to all ranks: those of `root`, or else an equal share from each.
struct Sharing {
  BlockPtr from;  ///< Null if this rank has nothing to give.
  BlockPtr to;    ///< It is everywhere. Null on the root.
  std::size_t size_bytes = 0;
  std::optional<int> root{};
  std::weak_ptr<Block> original{};  ///< What the root's block is known by.
};

/// A round of the ranks, if they need one, and the tasks that may run once it is over.
struct Stage {
  bool has_round = false;  ///< The same on all ranks, as `hash` is.
  std::uint64_t hash = 0;
  std::vector<Transfer> transfers{};   ///< Those that this rank takes part in.
  std::optional<Sharing> sharing{};    ///< In place of transfers.
  TaskList tasks{};                    ///< This rank's.
  std::vector<Delivery> deliveries{};  ///< In a stage of their own.
};

/// Gives each task of the program to a rank, and sorts the tasks into stages. Small work on blocks
/// that all ranks have goes to all. Every rank's router comes to the same answer, either from all
/// the tasks, or from those that concern it within a sweep that is planned in shares.
class Router {
 public:
  using Output = std::function<void(std::vector<Stage>)>;

  /// No rank sends and receives more than `batch_bytes` for one lot of stages, unless a single
  /// task needs it to. Blocks of up to `shared_bytes` may be everywhere.
  Router(int rank, const std::vector<std::size_t>& devices_by_rank, std::size_t batch_bytes,
         std::size_t shared_bytes, Output output);

  [[nodiscard]] const Sites& sites() const { return sites_; }
  [[nodiscard]] std::size_t batch_bytes() const { return batch_bytes_; }
  [[nodiscard]] std::size_t shared_bytes() const { return shared_bytes_; }
  /// Makes a new block known to all ranks.
  void name(Block& block, std::size_t site);
  /// The first of some ids that are the same on all ranks.
  [[nodiscard]] std::uint64_t reserve_ids(std::size_t count);
  /// For a temporary that two ranks name while they plan shares.
  [[nodiscard]] static std::uint64_t id_in_shard(std::size_t shard, std::size_t task);

  /// Whether it is such an id, or one that means nothing to other ranks.
  [[nodiscard]] static bool is_id_in_share(std::uint64_t id);

  /// Returns how many of them go to other ranks.
  std::size_t add(TaskList tasks);
  /// Passes on the stages that are being filled.
  void flush();

  /// Until `end_share`, it is given this rank's tasks, and of the others' only what names a block
  /// that this rank sends or receives. Those blocks must be stored already or cut from stored ones,
  /// and all such tasks must come before the first `flush`. Unless it `crosses`, there are none.
  /// The ids that it gives meanwhile mean nothing to other ranks.
  void begin_share(bool crosses);
  void end_share();
  /// Until `end_repeatable`, the stages follow from the tasks and from what `Transcript::describe`
  /// says of their sources, and nothing else in the router changes but its ids.
  void begin_repeatable();
  void end_repeatable() { is_repeatable_ = false; }
  /// A part of a larger value cannot be: its copies would last as long as that.
  [[nodiscard]] bool can_be_everywhere(const Block& block) const {
    return !block.sharded && block.size_bytes <= shared_bytes_;
  }
  /// Sees that such blocks are everywhere, perhaps in place of the oldest that it has spread.
  void spread(std::span<const BlockPtr> blocks);

 private:
  /// What adding a task would take.
  struct Needs {
    std::size_t stage = 0;
    std::vector<std::pair<int, std::size_t>> bytes;  ///< By rank.
  };

  [[nodiscard]] std::size_t site_of(const Task& task) const;
  [[nodiscard]] bool is_small_work(const Task& task) const;
  void spread_constants(const Task& task);
  [[nodiscard]] std::optional<std::size_t> stage_of(const Block& block) const;
  [[nodiscard]] Needs needs_of(const Task& task, int rank) const;
  [[nodiscard]] bool fits(const Needs& needs) const;
  void add_transfers(const Task& task, int rank, std::size_t stage);
  void recall_old_broadcasts();
  void add_sharing(Sharing sharing);
  void add_gathering(const Task& task);

  int rank_;
  std::size_t ranks_;
  Sites sites_;
  std::size_t batch_bytes_, shared_bytes_;
  Output output_;
  std::uint64_t ids_ = 0, private_ids_ = 0;
  bool plans_share_ = false, is_repeatable_ = false;
  /// With their sizes, the oldest first. The dead count too, since ranks may differ on which those
  /// are.
  std::deque<std::pair<std::weak_ptr<Block>, std::size_t>> broadcasts_;
  std::size_t broadcast_bytes_ = 0;

  std::vector<Stage> stages_;
  std::size_t task_count_ = 0;
  std::map<int, std::size_t> bytes_;  ///< By rank.
  std::unordered_map<std::uint64_t, std::size_t> made_in_;
  std::map<std::pair<std::uint64_t, int>, std::size_t> sent_in_;
};

}  // namespace spillway::scheduler
