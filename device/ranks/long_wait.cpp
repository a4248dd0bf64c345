#include "device/ranks/long_wait.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

namespace spillway::device {
namespace {

using Seconds = std::chrono::duration<double>;

std::atomic<LongWait::Duration> current_patience{std::chrono::minutes(1)};

}  // namespace

std::string name_ranks(std::span<const int> ranks) {
  constexpr std::size_t most_named = 8;
  const auto named = ranks.first(std::min(ranks.size(), most_named));
  std::string text = fmt::format("rank {}", fmt::join(named, ", rank "));
  if (named.size() < ranks.size()) text += fmt::format(" and {} more", ranks.size() - named.size());
  return text;
}

LongWait::Duration LongWait::set_patience(Duration patience) {
  return current_patience.exchange(patience);
}

double LongWait::share_of_patience() const {
  return Seconds(std::chrono::steady_clock::now() - start_) / current_patience.load();
}

void LongWait::report(std::span<const int> awaited) {
  reported_ = true;
  const std::string line =
      fmt::format("spillway: rank {} has waited {:g} s for {} {}, and goes on waiting\n", rank_,
                  Seconds(current_patience.load()).count(), name_ranks(awaited), where_);
  std::fputs(line.c_str(), stderr);
}

}  // namespace spillway::device
