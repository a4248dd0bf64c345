#include "runtime/lowering/room.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <spillway/errors.hpp>

#include "runtime/graph/iteration.hpp"
#include "runtime/lowering/recipe.hpp"

namespace spillway::runtime {
namespace {

/// The nodes that were stored only to save time.
struct OptionalNodes {
  std::atomic<bool> were_any{false};
  std::mutex mutex;
  std::vector<std::weak_ptr<Node>> oldest_first;
  std::size_t tidy_at = 0;
};

}  // namespace

const Capacity& capacity_of(const Engine& engine) {
  return scheduler::Alone::now() ? engine.settings().own_capacity : engine.settings().capacity;
}

void check_capacity(const Engine& engine, std::string_view operation, std::size_t size_bytes,
                    std::size_t shared_bytes) {
  using device::format_bytes;
  const Capacity& capacity = capacity_of(engine);
  if (size_bytes - std::min(size_bytes, shared_bytes) <= capacity.total()) return;
  throw OutOfMemory{fmt::format(
      "{}: the result takes {}, and all tiers together hold {}: devices {}, host {}, disk {}. "
      "Reduce or slice it before it is evaluated, or raise device_memory (SPILLWAY_DEVICE_MEMORY), "
      "host_memory (SPILLWAY_HOST_MEMORY) or disk_space (SPILLWAY_DISK_SPACE)",
      operation, format_bytes(size_bytes), format_bytes(capacity.total()),
      format_bytes(capacity.devices), format_bytes(capacity.host + capacity.lent),
      format_bytes(capacity.disk))};
}

std::size_t held_bytes(Engine& engine, std::size_t size_bytes) {
  constexpr std::size_t fair_share = 64;
  if (engine.cluster() == nullptr) return engine.stored_bytes();
  // Each rank counts whole matrices, of which it has a share.
  if (scheduler::Alone::now()) return engine.stored_bytes() / engine.ranks();
  if (size_bytes < capacity_of(engine).total() / fair_share) return 0;
  std::size_t most = 0;
  const auto tell = [&](device::Packer& mine) { mine.put(engine.stored_bytes().load()); };
  for (const device::Message& message : engine.gather("computing a value", tell)) {
    most = std::max(most, device::Unpacker(message).get<std::size_t>());
  }
  return most;
}

void note_optional(const std::shared_ptr<Node>& node) {
  auto& nodes = node->engine()->extensions().get<OptionalNodes>();
  const std::lock_guard lock(nodes.mutex);
  if (nodes.oldest_first.size() >= nodes.tidy_at) {
    std::erase_if(nodes.oldest_first, [](const auto& known) { return known.expired(); });
    nodes.tidy_at = 2 * nodes.oldest_first.size() + 16;
  }
  nodes.oldest_first.push_back(node);
  nodes.were_any = true;
}

bool make_room(Engine& engine, std::size_t size_bytes) {
  auto& nodes = engine.extensions().get<OptionalNodes>();
  // An iteration must leave the nodes from outside its loop as they are.
  if (!nodes.were_any || Iteration::current() != nullptr) return false;
  const std::size_t limit_bytes = capacity_of(engine).total() / 4 * 3;
  std::size_t wanted_bytes = held_bytes(engine, size_bytes) + size_bytes;
  if (wanted_bytes <= limit_bytes) return false;
  bool any = false;
  std::vector<std::shared_ptr<Node>> seen;  // Released after the lock.
  const std::lock_guard lock(nodes.mutex);
  std::erase_if(nodes.oldest_first, [&](const std::weak_ptr<Node>& known) {
    if (wanted_bytes <= limit_bytes) return false;
    const std::shared_ptr<Node>& node = seen.emplace_back(known.lock());
    const auto fallback = node ? node->state().fallback : nullptr;
    if (auto recipe = fallback ? fallback->lock() : nullptr) {
      node->give_up_blocks(std::move(recipe));
      wanted_bytes -= std::min(wanted_bytes, node->size_bytes());
      any = true;
    }
    return true;
  });
  return any;
}

}  // namespace spillway::runtime
