// What ran where and when, for traces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace spillway::device {

/// The program's own name for some work, or null.
using LabelText = std::shared_ptr<const std::string>;

/// What this thread's work is put down to.
const LabelText& current_label();

/// Makes a label this thread's while it lives.
class LabelScope {
 public:
  explicit LabelScope(LabelText label);
  LabelScope(const LabelScope&) = delete;
  LabelScope& operator=(const LabelScope&) = delete;
  ~LabelScope();

 private:
  LabelText outer_;
};

struct Activity {
  std::string_view name;
  std::size_t size_bytes = 0;
  std::size_t tasks = 0;
  LabelText label = current_label();

  /// "label: name", as traces and profilers show it.
  [[nodiscard]] std::string title() const;
};

/// Thread-safe.
class Timeline {
 public:
  /// Later ones are only counted, so that a long run keeps its memory.
  static constexpr std::size_t most_intervals = 1'000'000;

  struct Lane {
    std::optional<int> device;  ///< None for a thread of the host.
    std::string name;
  };
  struct Interval {
    std::size_t lane = 0;
    std::string title;
    std::size_t size_bytes = 0, tasks = 0;
    std::int64_t start = 0, end = 0;  ///< As `now` counts.
  };
  struct Contents {
    std::vector<Lane> lanes;
    std::vector<Interval> intervals;
    std::size_t dropped = 0;
  };

  /// Nanoseconds of the steady clock.
  static std::int64_t now();
  [[nodiscard]] std::int64_t start() const { return start_; }

  [[nodiscard]] std::size_t add_lane(Lane lane);
  [[nodiscard]] std::size_t lane_of_this_thread();
  void add(Interval interval);
  [[nodiscard]] Contents contents() const;

 private:
  std::int64_t start_ = now();
  mutable std::mutex mutex_;
  Contents contents_;
  /// A new thread may get an old one's id, and shares its lane if it has its name too.
  std::map<std::pair<std::thread::id, std::string>, std::size_t> threads_;
};

/// An NVTX range on this thread. It costs a few nanoseconds unless a profiler is attached.
class ProfilerRange {
 public:
  explicit ProfilerRange(const Activity& activity);
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange();

 private:
  bool open_ = false;
};

/// Work that this thread does itself, from now until this dies.
class HostActivity {
 public:
  /// `timeline` may be null.
  HostActivity(Timeline* timeline, const Activity& activity);
  HostActivity(const HostActivity&) = delete;
  HostActivity& operator=(const HostActivity&) = delete;
  ~HostActivity();

 private:
  ProfilerRange range_;
  Timeline* timeline_;
  Timeline::Interval interval_;
};

}  // namespace spillway::device
