#pragma once

#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <spillway/parfor_options.hpp>
#include <string>
#include <vector>

#include "device/ranks/message.hpp"
#include "runtime/core/refusal.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/loops/collection.hpp"

namespace spillway::runtime {

/// One `parfor`, nested or not, and what its iterations give to collectors.
class RunningLoop {
 public:
  struct Sum {
    CollectionPtr collection;
    Handle value;
  };
  /// By the collections' serials, whose order is the same on all ranks.
  using Sums = std::map<std::uint64_t, Sum>;

  /// An iteration, on its thread.
  class Turn {
   public:
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    /// Of the outermost loop that this thread is in, of those that started after `serial`.
    [[nodiscard]] static Turn* outermost(std::uint64_t serial = 0);

    void place(const CollectionPtr& collection, const Rect& rect, const Handle& value);
    void add(const CollectionPtr& collection, Handle value);

    /// Whether this iteration may change the matrix that `mark` belongs to. If not, it fails at its
    /// next read or at its end.
    [[nodiscard]] bool may_change(detail::ChangeMark& mark, const Handle& old);
    /// The same, but minds only the other ranks, and not the other iterations.
    [[nodiscard]] bool may_change_on_this_rank(const detail::ChangeMark& mark);

   private:
    friend class RunningLoop;

    Turn(RunningLoop& loop, Index index);
    ~Turn();

    void refuse(const std::string& reason);

    RunningLoop* loop_;
    Index index_;
    Turn* outer_;
    Sums sums_;
    std::vector<Handle> replaced_;
    std::optional<Refusal> refusal_;
  };

  /// If it is `shared`, other ranks run some of the iterations.
  RunningLoop(EnginePtr engine, Index begin, Index end, bool shared, const ParforOptions& options)
      : engine_(std::move(engine)),
        begin_(begin),
        count_(end - begin),
        shared_(shared),
        rank_local_(options.rank_local) {}

  /// Thread-safe.
  void run(Index index, const std::function<void(Index)>& body);

  /// What this rank's iterations gave, for `get` on every rank.
  void put(device::Packer& to);
  void get(device::Unpacker& from);

  /// Once all iterations are done. Returns whether any, on any rank, gave to a collection.
  /// @throws ConflictError, and then changes no collection.
  bool commit();

 private:
  /// The iterations from `place << level` on, of which there are up to 2^level.
  struct Subtree {
    Index level, place;
    auto operator<=>(const Subtree&) const = default;
  };
  struct Placements {
    CollectionPtr collection;
    std::vector<Placement> all;
  };
  /// The sums of some of the subtrees whose siblings are not done.
  struct Waiting {
    std::mutex mutex;
    std::map<Subtree, Sums> sums;
  };

  void check_reaches(const Collection& collection) const;
  /// Where a subtree meets its sibling. Workers that are far apart seldom share one.
  [[nodiscard]] Waiting& waiting_for(Subtree subtree);
  /// Empties all of those.
  [[nodiscard]] std::map<Subtree, Sums> take_sums();
  /// Adds a finished subtree to its sibling, and so on up for as long as that is finished too.
  void climb(Subtree subtree, Sums sums);

  EnginePtr engine_;
  Index begin_, count_;
  bool shared_, rank_local_;
  std::uint64_t serial_ = next_serial();
  std::array<Waiting, 61> waiting_;
  std::map<Subtree, Sums> received_sums_;
  std::mutex mutex_;
  std::map<std::uint64_t, Placements> placements_, received_placements_;
};

}  // namespace spillway::runtime
