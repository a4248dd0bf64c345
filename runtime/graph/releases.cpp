#include "runtime/graph/releases.hpp"

#include <utility>
#include <vector>

#include "runtime/core/engine.hpp"
#include "scheduler/loop.hpp"
#include "scheduler/rehearsal.hpp"

namespace spillway::runtime {
namespace {

bool works_with_ranks(const Engine& engine) {
  return engine.cluster() != nullptr && !scheduler::Alone::now();
}

}  // namespace

void Releases::catch_up(Engine& engine) {
  if (!works_with_ranks(engine) || scheduler::Rehearsal::current() != nullptr) return;
  auto& releases = engine.extensions().get<Releases>();
  if (releases.shared_ == 0) return;
  const auto tell = [&](device::Packer& mine) {
    const std::lock_guard lock(releases.mutex_);
    for (const auto& entry : releases.dropped_) mine.put(entry.first);
  };
  std::map<std::uint64_t, int> votes;
  for (const auto message : engine.gather("computing a value", tell)) {
    for (device::Unpacker theirs(message); !theirs.done();) ++votes[theirs.get<std::uint64_t>()];
  }
  std::vector<std::shared_ptr<void>> dead;  // Destroyed after the lock.
  const std::lock_guard lock(releases.mutex_);
  for (const auto& [number, count] : votes) {
    if (count == engine.ranks())
      dead.push_back(std::move(releases.dropped_.extract(number).mapped()));
  }
}

std::shared_ptr<void> Releases::share(const Handle& matrix, std::shared_ptr<void> value) {
  const EnginePtr& engine = matrix.node->engine();
  if (!works_with_ranks(*engine) || matrix.node->local()) return value;
  auto& releases = engine->extensions().get<Releases>();
  // Loops that never evaluate anything must not pile their values up.
  constexpr std::uint64_t most_between_meetings = 4096;
  const std::uint64_t number = ++releases.shared_;
  if (number % most_between_meetings == 0) catch_up(*engine);
  void* const address = value.get();
  return {address, [engine, &releases, number, kept = std::move(value)](void* /*same*/) mutable {
            if (engine->process().inherited()) return;
            const std::lock_guard lock(releases.mutex_);
            releases.dropped_.emplace(number, std::move(kept));
          }};
}

}  // namespace spillway::runtime
