#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

namespace spillway::device {

/// Names ranks in a message: "rank 1, rank 4 and 7 more".
std::string name_ranks(std::span<const int> ranks);

/// One rank's wait for others. It would look like a hang, so after a minute it is reported, once.
class LongWait {
 public:
  using Duration = std::chrono::steady_clock::duration;

  /// `where` completes "rank 0 has waited for rank 1", and must outlive this.
  LongWait(int rank, std::string_view where) : rank_(rank), where_(where) {}

  /// Replaces the minute, and returns what it was. Tests cannot wait that long.
  static Duration set_patience(Duration patience);

  /// 1 once it has lasted the minute.
  [[nodiscard]] double share_of_patience() const;
  [[nodiscard]] bool is_due() const { return !reported_ && share_of_patience() >= 1; }
  void report(std::span<const int> awaited);
  /// Both, for a wait for one rank.
  void report_if_due(int awaited) {
    if (is_due()) report({&awaited, 1});
  }

 private:
  int rank_;
  std::string_view where_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool reported_ = false;
};

}  // namespace spillway::device
