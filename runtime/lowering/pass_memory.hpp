// What a stage keeps of its latest uses. It changes no task's inputs, and no bits.
#pragma once

#include <algorithm>
#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "runtime/lowering/rank_share.hpp"
#include "runtime/lowering/signature.hpp"
#include "scheduler/ranks/transcript.hpp"
#include "scheduler/recording.hpp"

namespace spillway::runtime {

/// An entry for each of the last few signatures. Thread-safe.
template <class Entry>
class BySignature {
 public:
  /// `fill` completes a new one.
  template <class Fill>
  std::shared_ptr<Entry> find(const Signature& signature, const Fill& fill) {
    const std::lock_guard lock(mutex_);
    const auto known = std::ranges::find(entries_, signature, &Entry::signature);
    if (known != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, known);
      return entries_.front();
    }
    auto entry = std::make_shared<Entry>(signature);
    fill(*entry);
    if (entries_.size() == most_entries) entries_.pop_back();
    return entries_.emplace_front(std::move(entry));
  }

 private:
  /// For loops that take turns among a few offsets.
  static constexpr std::size_t most_entries = 4;

  std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_;
};

class PassMemory {
 public:
  struct OfPass {
    Signature signature;
    bool replays = false;
    std::optional<RankShare> share{};
    std::atomic<int> uses{0};
    std::shared_ptr<const scheduler::Recording> recording{};  ///< The second use writes it.
    std::atomic<bool> is_recorded{false};
  };
  /// Only the program's thread uses it.
  struct OfStage {
    Signature signature;
    int uses = 0;
    std::shared_ptr<const scheduler::Transcript> transcript{};
  };

  BySignature<OfPass> passes;
  BySignature<OfStage> stages;
};

}  // namespace spillway::runtime
