#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <vector>

#include "device/ranks/communicator.hpp"
#include "scheduler/loop.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::scheduler {

/// Hands a loop's iterations out to the workers of all ranks. The first task of each is dealt
/// without a word, so that a short loop spreads too. For the rest they ask rank 0 as they finish.
class SharedLoop final : public Dealer {
 public:
  SharedLoop(Scheduler& scheduler, device::Communicator& ranks)
      : scheduler_(&scheduler), ranks_(&ranks) {}

  /// Before the ranks meet to start the loop: calls may come as soon as they have.
  void prepare(Index begin, Index end, const ParforOptions& options);
  /// With each rank's count of workers.
  void start(const std::vector<int>& workers);

  [[nodiscard]] std::optional<Partition::Span> take(int worker) override;
  void stop() override;

  void answer_take(device::Unpacker& arguments, device::Conversation& line);
  void answer_stop(device::Conversation& line);

 private:
  [[nodiscard]] std::optional<Partition::Span> deal(int total_workers);

  Scheduler* scheduler_;
  device::Communicator* ranks_;
  int total_workers_ = 0;
  std::vector<std::optional<Partition::Span>> first_tasks_;  ///< By worker.
  bool has_more_ = false;

  std::mutex mutex_;
  Index begin_ = 0, end_ = 0;
  ParforOptions options_;
  std::optional<Partition> rest_;
};

}  // namespace spillway::scheduler
