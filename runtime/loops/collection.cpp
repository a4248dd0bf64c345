#include "runtime/loops/collection.hpp"

#include <fmt/format.h>

#include <atomic>
#include <spillway/errors.hpp>

#include "runtime/loops/overlaps.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway::runtime {
namespace {

/// The part of a value that lies over `part` of the rectangle that it is broadcast over.
Handle value_over(const Placement& placement, const Rect& part) {
  const Handle& value = placement.value;
  const Rect rect = View{}.broadcast_from(layout_of(value)).of(part.within(placement.rect));
  return detail::is_sparse(value) ? sparse::slice(value, rect) : make_slice(value, rect);
}

/// Where an iteration has set a cell twice, only what shows is written.
Handle with_placements(const Handle& matrix, const std::vector<Placement>& placements) {
  std::vector<Rect> rects(placements.size());
  std::ranges::transform(placements, rects.begin(), &Placement::rect);
  std::vector<Change> changes;
  for (const auto& [rect, source] : visible_parts(rects)) {
    changes.push_back({rect, value_over(placements[source], rect), false});
  }
  if (detail::is_sparse(matrix)) return sparse::set(matrix, changes);
  for (Change& change : changes) change.value = sparse::as_dense(std::move(change.value));
  return make_set(matrix, std::move(changes));
}

}  // namespace

std::uint64_t next_serial() { return ++detail::latest_serial; }

void order_placements(std::vector<Placement>& placements) {
  std::ranges::stable_sort(placements, {}, &Placement::iteration);
  std::vector<Rect> rects;
  std::vector<Index> owners;
  for (auto first = placements.begin(), last = first; first != placements.end(); first = last) {
    std::vector<Rect> own;
    for (; last != placements.end() && last->iteration == first->iteration; ++last) {
      own.push_back(last->rect);
    }
    for (const VisiblePart& part : visible_parts(own)) rects.push_back(part.rect);
    owners.resize(rects.size(), first->iteration);
  }
  if (const auto pair = find_overlap(rects)) {
    const Rect shared = rects[pair->first].overlap(rects[pair->second]);
    throw ConflictError{fmt::format("Collector: iterations {} and {} both set the cell ({}, {})",
                                    owners[pair->first], owners[pair->second], shared.rows.begin,
                                    shared.cols.begin)};
  }
}

std::uint64_t SharedCollections::add(const CollectionPtr& collection) {
  ++count_;
  if (std::has_single_bit(count_) || count_ % 256 == 0) {
    std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
  }
  known_.emplace(count_, collection);
  return count_;
}

bool SharedCollections::any_alive() const {
  return !std::ranges::all_of(known_, [](const auto& entry) { return entry.second.expired(); });
}

bool SharedCollections::any_fresh() const {
  return std::any_of(known_.upper_bound(count_at_last_loop_), known_.end(),
                     [](const auto& entry) { return !entry.second.expired(); });
}

CollectionPtr SharedCollections::find(std::uint64_t number) const {
  const auto entry = known_.find(number);
  if (CollectionPtr found = entry == known_.end() ? nullptr : entry->second.lock()) return found;
  throw ArgumentError{"Collector: another rank used one that this rank does not have"};
}

}  // namespace spillway::runtime

namespace spillway::detail {

std::atomic<std::uint64_t> latest_serial{0};

Handle Collection::value() const {
  const std::lock_guard lock(mutex_);
  return value_;
}

void Collection::update(const std::vector<runtime::Placement>& placements, Handle sum) {
  const std::lock_guard lock(mutex_);
  std::vector<const Handle*> matrices{&value_};
  for (const runtime::Placement& placement : placements) matrices.push_back(&placement.value);
  const runtime::CallScope scope("Collector", matrices);
  Handle next = placements.empty() ? value_ : runtime::with_placements(value_, placements);
  if (sum.node) {  // That of narrow cells comes in a wider type.
    const ElementType type = next.node->type();
    const bool is_wider = sum.node->type() != type;
    if (is_wider) next = cast(std::move(next), sum.node->type());
    next = binary(Operation::add, {std::move(next)}, {std::move(sum)});
    if (is_wider) next = cast(std::move(next), type);
  }
  runtime::evaluate(next);
  value_ = std::move(next);
}

}  // namespace spillway::detail
