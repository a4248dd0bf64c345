#include "device/slab_allocator.hpp"

#include <algorithm>
#include <iterator>

#include "device/sizes.hpp"

namespace spillway::device {
namespace {

// Slabs double between these sizes: few slow calls, and little held by a small program.
constexpr std::size_t first_slab_bytes = 256 * mib;
constexpr std::size_t largest_slab_bytes = 2 * gib;

}  // namespace

SlabAllocator::SlabAllocator(MemorySource& source, std::size_t budget_bytes)
    : source_(&source), budget_bytes_(budget_bytes / alignment_bytes * alignment_bytes) {}

SlabAllocator::~SlabAllocator() {
  for (const auto& [data, size_bytes] : slabs_) source_->release(data, size_bytes);
}

std::optional<Reservation> SlabAllocator::allocate(std::size_t size_bytes) {
  if (size_bytes > budget_bytes_ - used_bytes_) return std::nullopt;
  size_bytes = aligned(std::max<std::size_t>(size_bytes, 1));

  while (!cooling_.empty() && std::ranges::all_of(cooling_.front().users, &Event::seen)) {
    admit_oldest();
  }
  auto range = take(size_bytes);
  if (!range) range = take_cooling(size_bytes);
  while (!range && !cooling_.empty()) {
    admit_oldest();
    range = take(size_bytes);
  }
  if (range) {
    ++stats_.reuses;
  } else {
    if (!grow(size_bytes)) {
      trim();  // Empty slabs that are each too small may together pay for one that is not.
      if (!grow(size_bytes)) return std::nullopt;
    }
    range = take(size_bytes);
  }
  used_bytes_ += size_bytes;
  ++stats_.allocations;
  stats_.peak_bytes = std::max(stats_.peak_bytes, used_bytes_);
  return range;
}

void SlabAllocator::free(Reservation range) {
  used_bytes_ -= range.size_bytes;
  if (std::ranges::all_of(range.users, &Event::seen)) {
    add_gap(std::move(range));
  } else {
    cooling_.push_back(std::move(range));
  }
}

std::optional<Reservation> SlabAllocator::take_gap_below(std::byte* data, std::size_t least_bytes) {
  while (!cooling_.empty()) admit_oldest();
  const auto gap = gap_below(data);
  if (gap == gaps_.end() || gap->second.size_bytes < least_bytes) return std::nullopt;
  used_bytes_ += gap->second.size_bytes;
  return remove_gap(gap);
}

void SlabAllocator::trim() {
  while (!cooling_.empty()) admit_oldest();
  for (auto slab = slabs_.begin(); slab != slabs_.end();) {
    const auto gap = gaps_.find(slab->first);
    if (gap == gaps_.end() || gap->second.size_bytes != slab->second) {
      ++slab;
      continue;
    }
    gap->second.users.synchronize();
    remove_gap(gap);
    source_->release(slab->first, slab->second);
    slab_bytes_ -= slab->second;
    slab = slabs_.erase(slab);
  }
}

std::optional<Reservation> SlabAllocator::take(std::size_t size_bytes) {
  const auto best = gaps_by_size_.lower_bound({size_bytes, nullptr});
  if (best == gaps_by_size_.end()) return std::nullopt;
  const auto place = gaps_.find(best->second);
  if (best->first == size_bytes) return remove_gap(place);
  // From the gap's end, so that it keeps its address and its nodes.
  Reservation& gap = place->second;
  gap.size_bytes -= size_bytes;
  auto entry = gaps_by_size_.extract(best);
  entry.value().first = gap.size_bytes;
  gaps_by_size_.insert(std::move(entry));
  Reservation range{gap.data + gap.size_bytes, size_bytes, {}};
  range.users.add(gap.users);
  return range;
}

// Merged with its neighbours, a range would make its next user wait for their users too.
std::optional<Reservation> SlabAllocator::take_cooling(std::size_t size_bytes) {
  const auto last = cooling_.begin() + std::min<std::ptrdiff_t>(std::ssize(cooling_), 64);
  const auto match =
      std::ranges::find(cooling_.begin(), last, size_bytes, &Reservation::size_bytes);
  if (match == last) return std::nullopt;
  Reservation range = std::move(*match);
  cooling_.erase(match);
  return range;
}

bool SlabAllocator::grow(std::size_t size_bytes) {
  const std::size_t room = budget_bytes_ - slab_bytes_;
  if (size_bytes > room) return false;
  // A whole number of such requests, since more like this one tend to follow.
  std::size_t count = ceil_div(std::clamp(slab_bytes_, first_slab_bytes, largest_slab_bytes),
                               std::max(size_bytes, mib));
  // Another process may have taken memory that was free when the budget was set.
  for (; count > 0; count /= 2) {
    const std::size_t slab_size = std::min(room, count * std::max(size_bytes, mib));
    if (std::byte* data = source_->acquire(slab_size)) {
      slabs_.emplace(data, slab_size);
      slab_bytes_ += slab_size;
      starved_ = false;
      add_gap({data, slab_size, {}});
      return true;
    }
  }
  starved_ = true;
  return false;
}

SlabAllocator::Gaps::iterator SlabAllocator::gap_below(std::byte* data) {
  const auto above = gaps_.lower_bound(data);
  if (above == gaps_.begin() || slabs_.contains(data)) return gaps_.end();
  const auto below = std::prev(above);
  return below->first + below->second.size_bytes == data ? below : gaps_.end();
}

void SlabAllocator::admit_oldest() {
  add_gap(std::move(cooling_.front()));
  cooling_.pop_front();
}

void SlabAllocator::add_gap(Reservation gap) {
  // Slabs may touch in the address space, but a range must never span two.
  const auto after = gaps_.find(gap.data + gap.size_bytes);
  if (after != gaps_.end() && !slabs_.contains(after->first)) {
    const Reservation next = remove_gap(after);
    gap.size_bytes += next.size_bytes;
    gap.users.add(next.users);
  }
  if (const auto before = gap_below(gap.data); before != gaps_.end()) {
    const Reservation previous = remove_gap(before);
    gap.data = previous.data;
    gap.size_bytes += previous.size_bytes;
    gap.users.add(previous.users);
  }
  std::byte* const data = gap.data;
  gaps_by_size_.emplace(gap.size_bytes, data);
  gaps_.emplace(data, std::move(gap));
}

Reservation SlabAllocator::remove_gap(Gaps::iterator gap) {
  gaps_by_size_.erase({gap->second.size_bytes, gap->first});
  return std::move(gaps_.extract(gap).mapped());
}

}  // namespace spillway::device
