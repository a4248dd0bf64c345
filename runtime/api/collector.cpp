// The entry points of `Collector`, and the guard on matrices that `parfor` bodies change.
#include <fmt/format.h>

#include <spillway/errors.hpp>

#include "runtime/core/engine.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/loops/running_loop.hpp"
#include "runtime/ops/assemble.hpp"

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points
using Turn = RunningLoop::Turn;

namespace {

Handle value_of(const CollectionPtr& collection) {
  if (!collection) throw ArgumentError{"this Collector has been moved from"};
  collection->process.check("Collector");
  return collection->value();
}

Rect checked_target(std::string_view operation, const CollectionPtr& collection, Range rows,
                    Range cols, const Handle& value) {
  const Handle target = value_of(collection);
  check_together(operation, target, value);
  const Rect rect = checked_rect(operation, target, rows, cols);
  check_fits(operation, value, rect);
  return rect;
}

}  // namespace

CollectionPtr make_collection(Handle initial) {
  check_assigned("Collector", initial);
  Engine& engine = *initial.node->engine();
  const bool shared = !initial.node->local() && engine.together() != nullptr;
  auto collection = device::make_process_owned<Collection>(std::move(initial));
  if (shared) collection->shared_number = SharedCollections::of(engine).add(collection);
  return collection;
}

void collect_at(const CollectionPtr& collection, Range rows, Range cols, Handle value) {
  const Rect rect = checked_target("Collector::set", collection, rows, cols, value);
  if (rect.empty()) return;
  if (Turn* turn = Turn::outermost(collection->serial)) return turn->place(collection, rect, value);
  collection->update({{0, rect, std::move(value)}}, {});
}

void collect_sum(const CollectionPtr& collection, Handle value) {
  checked_target("Collector::add", collection, all, all, value);
  if (Turn* turn = Turn::outermost(collection->serial)) {
    return turn->add(collection, std::move(value));
  }
  collection->update({}, std::move(value));
}

Handle collected(const CollectionPtr& collection) { return value_of(collection); }

bool may_change(ChangeMark& mark, const Handle& old) noexcept {
  Turn* turn = Turn::outermost();
  return turn == nullptr || turn->may_change(mark, old);
}

bool may_move_from(const ChangeMark& mark) noexcept {
  Turn* turn = Turn::outermost();
  return turn == nullptr || turn->may_change_on_this_rank(mark);
}

void check_change(ChangeMark& mark, const Handle& old) {
  if (!may_change(mark, old)) Refusal::throw_if_any();
}

}  // namespace spillway::detail
