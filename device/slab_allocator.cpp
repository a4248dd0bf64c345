#include "device/slab_allocator.hpp"

#include <algorithm>
#include <iterator>

#include "device/failure.hpp"
#include "device/sizes.hpp"

namespace spillway::device {
namespace {

// Slabs double between these sizes: few slow calls, and little held by a small program.
constexpr std::size_t first_slab_bytes = 256 * mib;
constexpr std::size_t largest_slab_bytes = 2 * gib;

// Spare ranges split the free room, so they are kept few.
constexpr std::size_t most_spare_sizes = 16;
constexpr std::size_t most_spare_bytes = 64 * mib;
constexpr std::size_t spare_share = 64;  ///< Of the budget.

}  // namespace

SlabAllocator::SlabAllocator(MemorySource& source, std::size_t budget_bytes)
    : source_(&source), budget_bytes_(budget_bytes / alignment_bytes * alignment_bytes) {}

SlabAllocator::~SlabAllocator() {
  for (const auto& [data, slab] : slabs_) slab.source->release(data, slab.size_bytes);
}

std::optional<Reservation> SlabAllocator::allocate(std::size_t size_bytes) {
  auto range = allocate_in_slabs(size_bytes);
  if (range || size_bytes > budget_bytes_ - used_bytes_) return range;
  apply(plan_growth(size_bytes));
  if (!has_fresh_slab_) apply(plan_trim(size_bytes));
  return allocate_in_slabs(size_bytes);
}

std::optional<Reservation> SlabAllocator::allocate_in_slabs(std::size_t size_bytes,
                                                            const MemorySource* source) {
  if (size_bytes > budget_bytes_ - used_bytes_) return std::nullopt;
  size_bytes = aligned(std::max<std::size_t>(size_bytes, 1));

  while (!cooling_.empty() && std::ranges::all_of(cooling_.front().users, &Event::seen)) {
    add_idle(std::move(cooling_.front()));
    cooling_.pop_front();
  }
  auto range = source == nullptr ? take_spare(size_bytes) : std::nullopt;
  if (!range) range = take(size_bytes, source);
  if (!range && spare_bytes_ > 0) {
    merge_spares();
    range = take(size_bytes, source);
  }
  if (!range) range = take_cooling(size_bytes, source);
  while (!range && !cooling_.empty()) {
    admit_oldest();
    range = take(size_bytes, source);
  }
  if (!range) return std::nullopt;
  if (!std::exchange(has_fresh_slab_, false)) ++stats_.reuses;
  used_bytes_ += size_bytes;
  ++stats_.allocations;
  stats_.peak_bytes = std::max(stats_.peak_bytes, used_bytes_);
  return range;
}

void SlabAllocator::free(Reservation range) {
  used_bytes_ -= range.size_bytes;
  if (std::ranges::all_of(range.users, &Event::seen)) {
    add_idle(std::move(range));
  } else {
    cooling_.push_back(std::move(range));
  }
}

std::optional<Reservation> SlabAllocator::take_gap_below(std::byte* data, std::size_t least_bytes) {
  admit_all();
  const auto gap = gap_below(data);
  if (gap == gaps_.end() || gap->second.size_bytes < least_bytes) return std::nullopt;
  used_bytes_ += gap->second.size_bytes;
  return remove_gap(gap);
}

void SlabAllocator::trim() { apply(plan_trim()); }

SlabChange SlabAllocator::plan_growth(std::size_t size_bytes, MemorySource* source) const {
  SlabChange change;
  change.taken_.source = source != nullptr ? source : source_;
  const std::size_t room = budget_bytes_ - slab_bytes_;
  if (size_bytes > room || room == 0) return change;
  // A whole number of such requests, since more like this one tend to follow.
  const std::size_t unit_bytes = std::max(aligned(size_bytes), mib);
  std::size_t count =
      ceil_div(std::clamp(slab_bytes_, first_slab_bytes, largest_slab_bytes), unit_bytes);
  // Another process may have taken memory that was free when the budget was set.
  for (; count > 0; count /= 2) change.sizes_to_try_.push_back(std::min(room, count * unit_bytes));
  return change;
}

SlabChange SlabAllocator::plan_trim(std::size_t size_bytes) {
  admit_all();
  std::vector<SlabChange::Slab> empty;
  for (auto slab = slabs_.begin(); slab != slabs_.end();) {
    const auto gap = gaps_.find(slab->first);
    if (gap == gaps_.end() || gap->second.size_bytes != slab->second.size_bytes) {
      ++slab;
      continue;
    }
    empty.push_back({remove_gap(gap), slab->second.source});
    slab_bytes_ -= slab->second.size_bytes;
    slab = slabs_.erase(slab);
  }
  SlabChange change = size_bytes > 0 && !empty.empty() ? plan_growth(size_bytes) : SlabChange{};
  change.returned_ = std::move(empty);
  return change;
}

void SlabChange::run() {
  for (; !returned_.empty(); returned_.pop_back()) {
    const auto& [range, source] = returned_.back();
    range.users.synchronize();
    source->release(range.data, range.size_bytes);
  }
  for (const std::size_t size_bytes : sizes_to_try_) {
    taken_.range = {taken_.source->acquire(size_bytes), size_bytes, {}};
    if (taken_.range.data != nullptr) return;
  }
}

void SlabAllocator::finish(SlabChange change) {
  has_fresh_slab_ = change.taken_.range.data != nullptr;
  if (!change.sizes_to_try_.empty()) starved_ = !has_fresh_slab_;
  if (has_fresh_slab_) add_slab(std::move(change.taken_));
  for (SlabChange::Slab& kept : change.returned_) add_slab(std::move(kept));
}

void SlabAllocator::apply(SlabChange change) {
  const std::exception_ptr error = failure_in([&] { change.run(); });
  finish(std::move(change));
  if (error) std::rethrow_exception(error);
}

void SlabAllocator::add_slab(SlabChange::Slab slab) {
  slabs_.emplace(slab.range.data, Origin{slab.range.size_bytes, slab.source});
  slab_bytes_ += slab.range.size_bytes;
  add_gap(std::move(slab.range));
}

bool SlabAllocator::is_from(const MemorySource* source, std::byte* data) const {
  return source == nullptr || std::prev(slabs_.upper_bound(data))->second.source == source;
}

std::optional<Reservation> SlabAllocator::take(std::size_t size_bytes, const MemorySource* source) {
  const auto best =
      std::find_if(gaps_by_size_.lower_bound({size_bytes, nullptr}), gaps_by_size_.end(),
                   [&](const auto& gap) { return is_from(source, gap.second); });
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
std::optional<Reservation> SlabAllocator::take_cooling(std::size_t size_bytes,
                                                       const MemorySource* source) {
  const auto last = cooling_.begin() + std::min<std::ptrdiff_t>(std::ssize(cooling_), 64);
  const auto match = std::find_if(cooling_.begin(), last, [&](const Reservation& range) {
    return range.size_bytes == size_bytes && is_from(source, range.data);
  });
  if (match == last) return std::nullopt;
  Reservation range = std::move(*match);
  cooling_.erase(match);
  return range;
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

void SlabAllocator::admit_all() {
  merge_spares();
  while (!cooling_.empty()) admit_oldest();
}

void SlabAllocator::add_idle(Reservation range) {
  const auto like = std::ranges::find(spares_, range.size_bytes, &Spares::size_bytes);
  if (like == spares_.end() ||
      spare_bytes_ + range.size_bytes > std::min(most_spare_bytes, budget_bytes_ / spare_share)) {
    return add_gap(std::move(range));
  }
  like->starts.push_back(range.data);
  spare_bytes_ += range.size_bytes;
}

// A request of a new size sees all the gaps that there could be, so only loops notice the spares.
std::optional<Reservation> SlabAllocator::take_spare(std::size_t size_bytes) {
  const auto like = std::ranges::find(spares_, size_bytes, &Spares::size_bytes);
  if (like == spares_.end()) {
    merge_spares();
    if (spares_.size() == most_spare_sizes) spares_.erase(spares_.begin());
    spares_.push_back({size_bytes});
    return std::nullopt;
  }
  if (like->starts.empty()) return std::nullopt;
  Reservation range{like->starts.back(), size_bytes, {}};
  like->starts.pop_back();
  spare_bytes_ -= size_bytes;
  return range;
}

void SlabAllocator::merge_spares() {
  for (auto& [size_bytes, starts] : spares_) {
    for (; !starts.empty(); starts.pop_back()) {
      add_gap({starts.back(), size_bytes, {}});
      spare_bytes_ -= size_bytes;
    }
  }
}

void SlabAllocator::add_gap(Reservation gap) {
  // A neighbour's nodes serve the merged gap.
  Gaps::node_type node;
  GapSizes::node_type size_node;
  const auto absorb = [&](Gaps::iterator neighbour) {
    size_node = gaps_by_size_.extract({neighbour->second.size_bytes, neighbour->first});
    node = gaps_.extract(neighbour);
    gap.data = std::min(gap.data, node.key());
    gap.size_bytes += node.mapped().size_bytes;
    gap.users.add(node.mapped().users);
  };
  // Slabs may touch in the address space, but a range must never span two.
  const auto after = gaps_.find(gap.data + gap.size_bytes);
  if (after != gaps_.end() && !slabs_.contains(after->first)) absorb(after);
  if (const auto before = gap_below(gap.data); before != gaps_.end()) absorb(before);
  std::byte* const data = gap.data;
  if (node.empty()) {
    gaps_by_size_.emplace(gap.size_bytes, data);
    gaps_.emplace(data, std::move(gap));
    return;
  }
  size_node.value() = {gap.size_bytes, data};
  gaps_by_size_.insert(std::move(size_node));
  node.key() = data;
  node.mapped() = std::move(gap);
  gaps_.insert(std::move(node));
}

Reservation SlabAllocator::remove_gap(Gaps::iterator gap) {
  gaps_by_size_.erase({gap->second.size_bytes, gap->first});
  return std::move(gaps_.extract(gap).mapped());
}

}  // namespace spillway::device
