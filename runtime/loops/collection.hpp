#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <spillway/collector.hpp>
#include <vector>

#include "device/fork.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/graph/node.hpp"

namespace spillway::runtime {

using detail::Collection;
using CollectionPtr = std::shared_ptr<Collection>;

/// Advances `latest_serial`.
std::uint64_t next_serial();

/// One call of `set` in a loop.
struct Placement {
  Index iteration = 0;
  Rect rect;
  Handle value;
};

/// Puts placements in the order of their iterations.
/// @throws ConflictError if those of two iterations share a cell.
void order_placements(std::vector<Placement>& placements);

/// The collections that all ranks have made together, which they number alike.
class SharedCollections {
 public:
  [[nodiscard]] static SharedCollections& of(Engine& engine) {
    return engine.extensions().get<SharedCollections>();
  }

  [[nodiscard]] std::uint64_t add(const CollectionPtr& collection);
  [[nodiscard]] bool any_alive() const;
  /// Whether one is alive that was made after the last call of `note_loop`.
  [[nodiscard]] bool any_fresh() const;
  void note_loop() { count_at_last_loop_ = count_; }
  /// @throws ArgumentError if this rank no longer has it.
  [[nodiscard]] CollectionPtr find(std::uint64_t number) const;

 private:
  std::map<std::uint64_t, std::weak_ptr<Collection>> known_;
  std::uint64_t count_ = 0;
  std::uint64_t count_at_last_loop_ = 0;
};

}  // namespace spillway::runtime

/// What a `Collector` has gathered from the loops that have ended. Thread-safe.
class spillway::detail::Collection {
 public:
  explicit Collection(Handle initial) : value_(std::move(initial)) {}

  [[nodiscard]] Handle value() const;
  /// `placements` are in order. `sum` may hold nothing.
  void update(const std::vector<runtime::Placement>& placements, Handle sum);

  const device::ProcessMark process;
  const std::uint64_t serial = runtime::next_serial();
  std::uint64_t shared_number = 0;  ///< 0 if other ranks do not have it.

 private:
  mutable std::mutex mutex_;
  Handle value_;
};
