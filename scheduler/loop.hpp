// The parfor engine. Bodies may block, so they run on threads of their own and never on TBB's.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <spillway/parfor_options.hpp>
#include <spillway/types.hpp>

namespace spillway::scheduler {

/// Where a thread's small matrices live, and which compute stream its tasks use.
struct Home {
  std::size_t device = 0;
  int lane = 0;
};

/// That of the iteration that this thread is running, else the first device and stream.
Home current_home();

/// Cuts [begin, end) into the tasks that workers take in turn. Not thread-safe.
class Partition {
 public:
  struct Span {
    Index begin, end;
  };

  Partition(Index begin, Index end, int workers, const ParforOptions& options);

  [[nodiscard]] std::optional<Span> next();

 private:
  Index next_, end_;
  Index workers_;
  Partitioner partitioner_;
  Index smallest_;
  Index size_ = 0;
  Index taken_ = 0;
};

/// @throws ArgumentError if the range is reversed or too long, or an option is out of range.
void check_loop(Index begin, Index end, const ParforOptions& options);

/// Runs each index once, with the calling thread as one of the workers. After a body throws no more
/// start, and the exception with the lowest index is rethrown.
void run_loop(Index begin, Index end, const std::function<void(Index)>& body,
              const ParforOptions& options, std::size_t device_count);

}  // namespace spillway::scheduler
