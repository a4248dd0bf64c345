#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "device/worker.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"
#include "scheduler/loop.hpp"

namespace spillway::runtime {

/// The private graph of one `parfor` iteration, current on its thread while this lives.
class Iteration {
 public:
  /// Of the scope in which local nodes are used after their loop. It freezes all others.
  static constexpr std::uint64_t aside_id = ~std::uint64_t{0};

  /// Of a loop that `caller` waits for.
  Iteration(device::ThreadId caller, const std::shared_ptr<Engine>& engine);
  explicit Iteration(std::uint64_t id);
  Iteration(const Iteration&) = delete;
  Iteration& operator=(const Iteration&) = delete;
  ~Iteration();

  /// 0 outside any iteration.
  [[nodiscard]] static std::uint64_t current_id();

  /// Null outside any iteration.
  [[nodiscard]] static Iteration* current();

  /// The reference for a new node. Those of one iteration share a count of their own, since all
  /// workers would contend for the engine's.
  [[nodiscard]] static std::shared_ptr<Engine> share(const std::shared_ptr<Engine>& engine);

  [[nodiscard]] device::ThreadId caller() const { return caller_; }

  /// What the body leaves pending is started when it ends, while its home is still current.
  [[nodiscard]] PendingNodes& pending() { return pending_; }

  /// A node's state for this thread: within an iteration, that includes its own results for nodes
  /// that are frozen.
  [[nodiscard]] static Node::State state_of(const std::shared_ptr<Node>& node);
  static void settle(const std::shared_ptr<Node>& node, Node::State state);

 private:
  struct Result {
    std::shared_ptr<Node> node;  // Keeps the key unique, and the engine alive for the blocks.
    BlocksPtr blocks;
  };

  scheduler::Alone alone_;
  std::uint64_t id_;
  device::ThreadId caller_ = device::this_thread_id();
  std::shared_ptr<Engine> engine_;
  PendingNodes pending_;
  std::unordered_map<const Node*, Result> results_;
};

/// While it lives, work on the matrices that it is shown stays on this rank if one of them is
/// local, since the others cannot take part.
class LocalScope {
 public:
  void consider(const Handle& matrix) {
    if (matrix.node->local() && Iteration::current() == nullptr)
      scope_.emplace(Iteration::aside_id);
  }

 private:
  std::optional<Iteration> scope_;
};

}  // namespace spillway::runtime
