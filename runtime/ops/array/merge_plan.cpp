#include "runtime/ops/array/merge_plan.hpp"

#include <cmath>

#include "device/sizes.hpp"
#include "runtime/ops/array/capacity.hpp"

namespace spillway::runtime::array {
namespace {

using device::ceil_div;
using PartList = std::vector<MergePlan::Part>;

Index length_of(const PartList& sequence) {
  Index length = 0;
  for (const MergePlan::Part& part : sequence) length += part.cells.length;
  return length;
}

/// Every `step`th cell of a stretch of a sequence.
PartList comb_through(const PartList& sequence, Span stretch, Index step) {
  PartList combed;
  for (const auto& [run, cells] : sequence) {
    const Index end = std::min(stretch.end, cells.length);
    if (stretch.begin < end) {
      const Index count = ceil_div(end - stretch.begin, step);
      combed.push_back({run, {cells.first + stretch.begin * cells.step, step * cells.step, count}});
      stretch.begin += count * step;
    }
    stretch = stretch.shifted(-cells.length);
    if (stretch.begin >= stretch.end) break;
  }
  return combed;
}

/// The least fan that covers `count` in as few levels as `most` does.
Index even_fan(Index count, Index most) {
  const auto levels = [count](Index fan) {
    int found = 0;
    for (Index covered = 1; covered < count; covered *= fan) ++found;
    return found;
  };
  Index fan = 2;
  while (levels(fan) > levels(most)) ++fan;
  return fan;
}

}  // namespace

Index MergePlan::fan_in(Index capacity) {
  return std::clamp<Index>(static_cast<Index>(std::sqrt(capacity)) / 2, 2, most_parts);
}

MergePlan::MergePlan(const Cuts& given, const Cuts& result, Index capacity) : capacity_(capacity) {
  std::vector<Sequence> sequences;
  for (Index run = 0; run < given.count(); ++run) {
    const Index length = given[run].size();
    runs_.push_back({{}, false, length, {0, length}, 0});
    sequences.push_back({{run, {0, 1, length}}});
  }
  const Index fan = even_fan(given.count(), fan_in(capacity));
  while (std::ssize(sequences) > fan) {
    std::vector<Sequence> longer;
    for (auto next = sequences.begin(); next != sequences.end();) {
      const auto first = std::exchange(next, next + std::min(fan, sequences.end() - next));
      const std::vector<Sequence> group(first, next);
      longer.push_back(group.size() == 1 ? group[0] : merge(group, cuts_for(group)));
    }
    sequences = std::move(longer);
  }
  merge(sequences, result);
}

// The first hand has up to a cell more from each sequence than its share.
Cuts MergePlan::cuts_for(const std::vector<Sequence>& sequences) const {
  Index length = 0;
  for (const Sequence& sequence : sequences) length += length_of(sequence);
  return length <= capacity_ + fan_in(capacity_) ? Cuts(length) : Cuts(length, capacity_);
}

// NOLINTNEXTLINE(misc-no-recursion): each level divides the length
MergePlan::Sequence MergePlan::merge(const std::vector<Sequence>& sequences, const Cuts& result) {
  if (result.count() == 1) return {add_run(sequences, {0, result.extent()})};
  const Index count = even_fan(ceil_div(result.extent(), capacity_), fan_in(capacity_));
  std::vector<Sequence> hands;
  hands.reserve(count);
  for (Index hand = 0; hand < count; ++hand) hands.push_back(merge_hands(sequences, hand, count));

  const Index halo = std::ssize(sequences);
  Sequence merged;
  for (Index i = 0; i < result.count(); ++i) {
    const Span window{std::max<Index>(result[i].begin / count - halo, 0),
                      ceil_div(result[i].end, count) + halo};
    std::vector<Sequence> stretches;
    stretches.reserve(count);
    for (const Sequence& hand : hands) stretches.push_back(comb_through(hand, window, 1));
    merged.push_back(add_run(stretches, result[i].shifted(-window.begin * count)));
  }
  return merged;
}

// NOLINTNEXTLINE(misc-no-recursion)
MergePlan::Sequence MergePlan::merge_hands(const std::vector<Sequence>& sequences, Index hand,
                                           Index hands) {
  std::vector<Sequence> dealt;
  dealt.reserve(sequences.size());
  for (const Sequence& sequence : sequences) {
    dealt.push_back(comb_through(sequence, {hand, length_of(sequence)}, hands));
  }
  const Cuts cuts = cuts_for(dealt);
  if (cuts.count() > 1) {
    // They are about to be dealt again, which would shred the runs that they come from.
    for (Sequence& sequence : dealt) {
      if (sequence.size() > 1) sequence = regroup(sequence);
    }
  }
  return cuts.count() == 0 ? Sequence{} : merge(dealt, cuts);
}

MergePlan::Sequence MergePlan::regroup(const Sequence& sequence) {
  const Cuts cuts(length_of(sequence), capacity_);
  Sequence joined;
  for (Index i = 0; i < cuts.count(); ++i) {
    joined.push_back(add_run({comb_through(sequence, cuts[i], 1)}, {0, cuts[i].size()}));
  }
  return joined;
}

MergePlan::Part MergePlan::add_run(const std::vector<Sequence>& sequences, Span kept) {
  Run run{{}, sequences.size() == 1, 0, kept, 0};
  for (const Sequence& sequence : sequences) {
    for (const Part& part : sequence) {
      run.parts.push_back(part);
      run.length += part.cells.length;
      run.stage = std::max(run.stage, runs_[part.run].stage + 1);
    }
  }
  runs_.push_back(std::move(run));
  return {std::ssize(runs_) - 1, {kept.begin, 1, kept.size()}};
}

}  // namespace spillway::runtime::array
