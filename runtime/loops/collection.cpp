#include "runtime/loops/collection.hpp"

#include <fmt/format.h>

#include <atomic>
#include <spillway/errors.hpp>

#include "runtime/graph/iteration.hpp"
#include "runtime/loops/overlaps.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway::runtime {
namespace {

Handle with_placements(Handle matrix, const std::vector<Placement>& placements) {
  if (detail::is_sparse(matrix)) {
    std::vector<sparse::Change> changes;
    for (const Placement& placement : placements) {
      changes.push_back({placement.rect, placement.value});
      if (placement.overwrites) matrix = sparse::set(matrix, std::exchange(changes, {}));
    }
    return sparse::set(matrix, changes);
  }
  const Node& node = *matrix.node;
  const Layout layout = fitted(*node.engine(), node.type(), layout_of(matrix));
  Expression expression{{.kind = Kind::assemble}, {matrix}, {{layout.whole()}}};
  for (const Placement& placement : placements) {
    expression.inputs.push_back(sparse::as_dense(placement.value));
    expression.places.push_back({placement.rect, placement.overwrites});
  }
  return make_node(node.engine(), node.type(), layout, std::move(expression));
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
    if (own.size() > 1 && find_overlap(own)) {
      for (const VisiblePart& part : visible_parts(std::exchange(own, {}))) {
        own.push_back(part.rect);
      }
      for (Placement& placement : std::span(first, last)) placement.overwrites = true;
    }
    rects.insert(rects.end(), own.begin(), own.end());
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
  runtime::AsideIfLocal aside(value_);
  Handle next = placements.empty() ? value_ : runtime::with_placements(value_, placements);
  if (sum.node) next = binary(Operation::add, {std::move(next)}, {std::move(sum)});
  std::ignore = runtime::blocks_of(next);
  value_ = std::move(next);
}

}  // namespace spillway::detail
