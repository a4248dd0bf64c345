#pragma once

#include <optional>
#include <spillway/types.hpp>

namespace spillway {

/// How a loop's indices are handed to its P workers.
enum class Partitioner {
  factoring,  ///< Waves of P tasks, each of ceil(remaining / 2P) indices.
  fixed,      ///< Tasks of `task_size` indices.
  even        ///< One task per worker.
};

struct ParforOptions {
  Partitioner partitioner = Partitioner::factoring;
  std::optional<Index> task_size{};  ///< `fixed`'s size, or `factoring`'s smallest; 1 by default.
  std::optional<int> workers{};      ///< Iterations in flight; by default 4 or more per device.
  bool progress = false;             ///< Draws a bar on standard error, if that is a terminal.
  /// Says that the body's effects are meant to stay on the rank that runs it. On several ranks a
  /// `parfor` then needs no `Collector`, and a body may change a matrix from outside the loop.
  bool rank_local = false;
};

}  // namespace spillway
