#pragma once

#include <deque>
#include <map>
#include <memory>

#include "device/ranks/link.hpp"
#include "scheduler/ranks/rounds.hpp"
#include "scheduler/ranks/router.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {

/// Carries out stages: queues their tasks, and moves their blocks on the sequencer's thread.
///
/// A rank joins a round with its blocks finished and its buffers reserved, or with the reasons why
/// not. Only then do bytes move, so no stream ever waits for another rank, and a failure reaches
/// just the values that needed the block.
class Exchange {
 public:
  Exchange(Scheduler& scheduler, Rounds& rounds, int rank, int ranks,
           std::unique_ptr<device::Link> link, RankTraffic& traffic);

  /// Waits only if the scheduler's window is full.
  void submit(std::vector<Stage> stages);
  /// Just after a meeting of the program's threads: blocks that did not reach all ranks are no
  /// longer taken to be everywhere, and so are sent again when they are next needed.
  void forget_failed_broadcasts();

  /// On the sequencer's thread, after the last round.
  void close() { link_.reset(); }

  // As for `Partners`.
  [[nodiscard]] Partners::Motion motion() const;
  void give_up();

 private:
  using Lock = Memory::Lock;

  /// This rank's end of a transfer.
  struct End {
    BlockPtr block;  ///< The original to send, or the replica to fill.
    int peer = 0;
    std::uint64_t id = 0;  ///< The original's.
    bool incoming = false, repeat = false;
    device::Crossing crossing{};
  };
  using Ends = std::span<End>;
  struct Round {
    Rounds::Ticket ticket;
    std::uint64_t generation;
    std::size_t weight;
    std::vector<End> ends{};
    std::optional<Sharing> sharing{};  ///< Its blocks are in `ends`.
  };
  /// The memory of a round on one device.
  struct Share {
    Task task;
    std::vector<End*> sends, receives;
    std::optional<Claim> claim;
  };
  using Shares = std::map<TierId, Share>;

  // exchange.cpp
  void queue_round(Stage& stage, std::vector<BlockPtr>& discards);
  [[nodiscard]] bool can_start(const Round& round) const;
  void run_next_round();
  /// Calls `move` with the ends' crossings filled in, and their memory held and idle.
  void with_memory(Ends ends, const std::function<void()>& move);
  void reserve(Lock& lock, Shares& shares);

  // exchange_patterns.cpp
  void swap_blocks(Round& round);
  /// Returns the ranks' messages, which start with their `wants`.
  device::Messages move_blocks(const Round& round, Ends ends, const device::Message& wants);
  void cross(Ends ends);
  void share_bytes(Round& round);
  /// Returns this rank's failure or, if `is_common` is then set, the one that all ranks know of.
  std::exception_ptr share(const Round& round, const device::Collective& collective,
                           std::exception_ptr error, bool& is_common);

  Scheduler* scheduler_;
  Memory* memory_;
  Rounds* rounds_;
  int rank_, ranks_;
  std::unique_ptr<device::Link> link_;
  RankTraffic* traffic_;
  std::vector<std::weak_ptr<Block>> failed_broadcasts_;
  // Under the memory's lock.
  std::deque<Round> queue_;
  bool running_ = false;
  bool starved_ = false;
  bool last_try_ = false;
};

}  // namespace spillway::scheduler
