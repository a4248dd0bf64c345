#include "runtime/lowering/room.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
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

/// The nodes whose recipes read as many stored bytes as they make.
struct UnstoredNodes {
  std::atomic<bool> are_any{false};  ///< The same on all ranks.
  std::mutex mutex;
  std::vector<std::weak_ptr<Node>> nodes;
};

/// Above this much in use, optional values are given up.
std::size_t comfortable_bytes(const Engine& engine) { return capacity_of(engine).total() / 4 * 3; }

std::size_t less(std::size_t from, std::size_t amount) { return from - std::min(from, amount); }

/// A node, and the recipe that it has or could have.
struct Candidate {
  std::shared_ptr<Node> node;
  std::shared_ptr<const Recipe> recipe;
};

/// Drops the candidates on which ranks differ, as when a `parfor` body keeps a node alive on one.
/// Returns whether `flag` is set on any rank.
bool agree_on(Engine& engine, std::vector<Candidate>& candidates, bool flag) {
  if (engine.cluster() == nullptr) return flag;
  std::multiset<std::uint64_t> own;
  for (const Candidate& its : candidates) own.insert(its.recipe->identity());
  const auto tell = [&](device::Packer& mine) {
    mine.put(flag);
    for (const std::uint64_t identity : own) mine.put(identity);
  };
  for (const auto message : engine.gather("computing a value", tell)) {
    device::Unpacker theirs(message);
    flag = theirs.get<bool>() || flag;
    std::multiset<std::uint64_t> named;
    while (!theirs.done()) named.insert(theirs.get<std::uint64_t>());
    std::erase_if(candidates, [&](const Candidate& its) {
      return named.count(its.recipe->identity()) != own.count(its.recipe->identity());
    });
  }
  return flag;
}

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
  for (const auto message : engine.gather("computing a value", tell)) {
    most = std::max(most, device::Unpacker(message).get<std::size_t>());
  }
  return most;
}

std::size_t room_beside(const Engine& engine, std::size_t used_bytes, bool can_give_up,
                        bool may_spill) {
  const Capacity& capacity = capacity_of(engine);
  std::size_t room = less(capacity.total(), used_bytes) / 2;
  if (can_give_up) room = std::max(room, less(comfortable_bytes(engine), used_bytes));
  if (may_spill) return room;
  return std::min(room, std::max(capacity.devices / 2, less(capacity.devices / 8 * 7, used_bytes)));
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
  // A rank that works alone must leave the nodes that all ranks have as they are.
  if (!nodes.were_any || engine.together() != engine.cluster()) return false;
  // What an iteration takes from outside its loop, all later ones must make again.
  const std::size_t limit_bytes = Iteration::current() != nullptr
                                      ? capacity_of(engine).total() / 16 * 15
                                      : comfortable_bytes(engine);
  std::size_t wanted_bytes = held_bytes(engine, size_bytes) + size_bytes;
  if (wanted_bytes <= limit_bytes) return false;
  std::vector<Candidate> candidates;
  {
    std::vector<std::shared_ptr<Node>> seen;  // Released after the lock.
    const std::lock_guard lock(nodes.mutex);
    std::erase_if(nodes.oldest_first, [&](const std::weak_ptr<Node>& known) {
      const std::shared_ptr<Node>& node = seen.emplace_back(known.lock());
      const auto fallback = node ? node->state().fallback : nullptr;
      const auto recipe = fallback ? fallback->lock() : nullptr;
      if (recipe) candidates.push_back({node, recipe});
      return !recipe;
    });
  }
  agree_on(engine, candidates, false);
  for (const auto& [node, recipe] : candidates) {
    if (wanted_bytes <= limit_bytes) break;
    node->give_up_blocks(recipe);
    note_unstored(node, *recipe);
    wanted_bytes = less(wanted_bytes, node->size_bytes());
  }
  return !candidates.empty();
}

void note_unstored(const std::shared_ptr<Node>& node, const Recipe& recipe) {
  if (node->local() || recipe.source_bytes() < node->size_bytes()) return;
  auto& unstored = node->engine()->extensions().get<UnstoredNodes>();
  const std::lock_guard lock(unstored.mutex);
  unstored.nodes.push_back(node);
  unstored.are_any = true;
}

std::vector<Handle> cheaper_to_store(Engine& engine) {
  auto& unstored = engine.extensions().get<UnstoredNodes>();
  if (!unstored.are_any || engine.together() != engine.cluster()) return {};
  const std::size_t free_bytes = less(capacity_of(engine).total() / 8 * 7, engine.stored_bytes());
  std::vector<Candidate> candidates;
  std::vector<std::shared_ptr<Node>> seen;  // Released after the lock.
  const std::lock_guard lock(unstored.mutex);
  std::erase_if(unstored.nodes, [&](const std::weak_ptr<Node>& known) {
    const std::shared_ptr<Node>& node = seen.emplace_back(known.lock());
    const auto recipe = node ? node->state().recipe : nullptr;
    if (!recipe || node->frozen()) return !recipe;
    Release release;
    release.drop(*recipe);
    if (release.freed_bytes() >= node->size_bytes() &&
        (recipe->streams() || node->size_bytes() <= free_bytes)) {
      candidates.push_back({node, recipe});
    }
    return false;
  });
  unstored.are_any = agree_on(engine, candidates, !unstored.nodes.empty());
  std::vector<Handle> chosen(candidates.size());
  std::ranges::transform(candidates, chosen.begin(),
                         [](const Candidate& its) { return Handle{its.node}; });
  return chosen;
}

}  // namespace spillway::runtime
