#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "device/ranks/communicator.hpp"
#include "device/ranks/link.hpp"
#include "scheduler/ranks/borrower.hpp"
#include "scheduler/ranks/exchange.hpp"
#include "scheduler/ranks/lender.hpp"
#include "scheduler/ranks/rounds.hpp"
#include "scheduler/ranks/router.hpp"
#include "scheduler/ranks/shared_blocks.hpp"
#include "scheduler/ranks/shared_loop.hpp"
#include "scheduler/ranks/transcript.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {

struct ClusterSettings {
  bool spans_launch = false;
  std::size_t smallest_device_bytes = 0;  ///< Of any rank.
  std::vector<std::size_t> lent_bytes;    ///< By rank.
  std::vector<std::size_t> devices;       ///< By rank.
};

/// Makes the schedulers of several ranks work as one.
///
/// Every rank submits every task, or within a `Share` those that concern it, and runs those that
/// fall to it; or it plays a `Transcript` of that. The calls here are likewise made by all ranks
/// together, on the thread that made the cluster, unless they say otherwise. A thread that works
/// `Alone` keeps its tasks on its own rank.
class Cluster final : private Partners {
 public:
  /// What the iterations of a loop have to tell the other ranks.
  struct LoopResults {
    std::function<void(device::Packer&)> put;
    std::function<void(device::Unpacker&)> get;  ///< Called for each rank, this one included.
  };

  /// Local. It takes calls from other ranks at once.
  Cluster(Scheduler& scheduler, std::shared_ptr<device::Communicator> ranks,
          std::unique_ptr<device::Link> link, const ClusterSettings& settings);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  /// Closes it, and abandons the scheduler's queued tasks.
  ~Cluster() override;

  // Local.
  [[nodiscard]] int rank() const { return ranks_->rank(); }
  [[nodiscard]] int size() const { return ranks_->size(); }
  [[nodiscard]] const Sites& sites() const { return router_.sites(); }
  [[nodiscard]] RankTraffic& traffic() { return traffic_; }
  [[nodiscard]] Scheduler& scheduler() const { return *scheduler_; }
  /// For other ranks' blocks with those ids, which are sharded.
  [[nodiscard]] std::shared_ptr<BlockNames> make_names(IdRange ids) const;

  [[nodiscard]] Rounds& rounds() { return rounds_; }
  [[nodiscard]] SharedBlocks& blocks() { return blocks_; }

  /// Runs `work` here, and returns what it gave on each rank. If it throws on any, so does this on
  /// all. `doing` is a literal that completes "rank 1 is".
  device::Messages gather(std::string_view doing, const std::function<void(device::Packer&)>& work);
  /// Moves host memory. It must follow a `gather` that shows every rank to be ready for it.
  void deliver(std::span<const device::Parcel> sends, std::span<const device::Parcel> receives);

  /// While one lives, each rank plans only its share of a sweep. See `Router::begin_share`.
  class Share {
   public:
    Share(Cluster& cluster, bool crosses) : router_(&cluster.router_) {
      router_->begin_share(crosses);
    }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { router_->end_share(); }

   private:
    Router* router_;
  };
  /// The most bytes of a block that all ranks may have.
  [[nodiscard]] std::size_t shared_bytes() const { return router_.shared_bytes(); }
  [[nodiscard]] bool can_be_everywhere(const Block& block) const {
    return router_.can_be_everywhere(block);
  }
  /// Broadcasts those of such blocks that they lack.
  void spread(std::span<const BlockPtr> blocks) { router_.spread(blocks); }
  [[nodiscard]] std::uint64_t reserve_ids(std::size_t count) { return router_.reserve_ids(count); }

  /// Queues what the router has given, or would give.
  void queue(std::vector<Stage> stages);

  /// Makes known a block that `owner` has written by itself. On other ranks it is only a name.
  void name(Block& block, int owner) { router_.name(block, sites().first_of(owner)); }
  /// Gives a block from the host to the rank of its shard.
  void deal(Block& block, std::optional<std::size_t> shard);
  /// `Scheduler::write` for a block that has been dealt. If it is another rank's, the bytes become
  /// its replica here.
  void write(Block& block, std::optional<std::size_t> shard, const Memory::Writer& writer);

  /// As `scheduler::run_loop`, over all ranks. The exception with the lowest index is rethrown
  /// where it arose, and is a `RemoteError` elsewhere.
  void run_loop(Index begin, Index end, const std::function<void(Index)>& body,
                const ParforOptions& options, const LoopResults& results);

  /// From any thread, any number of times.
  void close() noexcept;

 private:
  friend class Deliveries;
  friend class Repeatable;

  void route(TaskList tasks) override;
  void flush() override;
  [[nodiscard]] Motion motion() const override { return exchange_.motion(); }
  void give_up() override { exchange_.give_up(); }

  void answer(const device::Message& request, std::shared_ptr<device::Conversation> line);
  void finish_loop(LoopFailure failure, const LoopResults& results);

  Scheduler* scheduler_;
  std::shared_ptr<device::Communicator> ranks_;
  RankTraffic traffic_;
  Lender lender_;
  Borrower borrower_;
  SharedBlocks blocks_;
  SharedLoop loop_;
  Router router_;
  Transcript::Writer* transcriber_ = nullptr;
  Exchange exchange_;
  Rounds rounds_;  // Last, since its thread uses the others.
};

}  // namespace spillway::scheduler
