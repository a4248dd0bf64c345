// The eviction policies. Time is counted in issued tasks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <spillway/eviction.hpp>

namespace spillway::scheduler {

/// A block that could leave a tier.
struct Candidate {
  std::size_t size_bytes = 0;
  std::uint64_t last_use = 0;
  std::uint64_t use_count = 0;
  std::optional<std::uint64_t> next_use{};  ///< Set if a queued task reads it.
  bool clean = false;                       ///< It has another copy, so leaving costs nothing.
};

/// What room is being made for.
struct Demand {
  std::size_t size_bytes = 0;
  std::uint64_t now = 0;
  /// How long evicted blocks have lately gone between uses; 0 until one has come back.
  std::uint64_t loop_length = 0;

  /// Whether a block has missed two turns of the program's loop, and so is not part of it.
  [[nodiscard]] bool finds_stale(const Candidate& block) const {
    return !block.next_use && now - block.last_use >= 2 * loop_length;
  }
};

class Policy {
 public:
  Policy() = default;
  Policy(const Policy&) = delete;
  Policy& operator=(const Policy&) = delete;
  virtual ~Policy() = default;

  /// The victim's place among `candidates`, of which there is at least one.
  [[nodiscard]] std::size_t choose(std::span<const Candidate> candidates,
                                   const Demand& demand) const;

 private:
  [[nodiscard]] virtual bool leaves_before(const Candidate& a, const Candidate& b,
                                           const Demand& demand) const = 0;
};

/// @throws ArgumentError for a value that is not in the enumeration.
std::unique_ptr<Policy> make_policy(Eviction eviction);

}  // namespace spillway::scheduler
