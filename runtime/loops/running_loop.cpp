#include "runtime/loops/running_loop.hpp"

#include <fmt/format.h>

#include <array>
#include <spillway/errors.hpp>

#include "runtime/core/engine.hpp"
#include "runtime/loops/results.hpp"

namespace spillway::runtime {
namespace {

thread_local RunningLoop::Turn* innermost = nullptr;

Handle plus(Handle left, Handle right) {
  return detail::binary(Operation::add, {std::move(left)}, {std::move(right)});
}

Handle as_type(Handle matrix, ElementType type) {
  return matrix.node->type() == type ? matrix : detail::cast(std::move(matrix), type);
}

void add_sums(RunningLoop::Sums& left, RunningLoop::Sums right) {
  left.merge(right);  // Leaves those that both have.
  for (auto& [serial, sum] : right) {
    Handle& total = left.at(serial).value;
    total = detached(plus(std::move(total), std::move(sum.value)));
  }
}

std::mutex& mutex_of(const detail::ChangeMark& mark) {
  auto& mutexes = device::process_wide<std::array<std::mutex, 61>>();
  return mutexes.at(reinterpret_cast<std::uintptr_t>(&mark) / sizeof mark % mutexes.size());
}

}  // namespace

RunningLoop::Turn::Turn(RunningLoop& loop, Index index)
    : loop_(&loop), index_(index), outer_(std::exchange(innermost, this)) {
  if (outer_ == nullptr) refusal_.emplace();
}

RunningLoop::Turn::~Turn() { innermost = outer_; }

RunningLoop::Turn* RunningLoop::Turn::outermost(std::uint64_t serial) {
  Turn* found = nullptr;
  for (Turn* turn = innermost; turn != nullptr && turn->loop_->serial_ > serial;
       turn = turn->outer_) {
    found = turn;
  }
  return found;
}

void RunningLoop::Turn::place(const CollectionPtr& collection, const Rect& rect,
                              const Handle& value) {
  loop_->check_reaches(*collection);
  Placement placement{index_, rect, detached(value)};
  const std::lock_guard lock(loop_->mutex_);
  Placements& known = loop_->placements_[collection->serial];
  known.collection = collection;
  known.all.push_back(std::move(placement));
}

void RunningLoop::Turn::add(const CollectionPtr& collection, Handle value) {
  loop_->check_reaches(*collection);
  Sum& sum = sums_[collection->serial];
  if (sum.value.node) {  // One after the other, so in `float` they would drift.
    const ElementType running = kernels::running_type(value.node->type());
    value = plus(as_type(sum.value, running), as_type(std::move(value), running));
  }
  sum = {collection, std::move(value)};
}

bool RunningLoop::Turn::may_change_on_this_rank(const detail::ChangeMark& mark) {
  if (!loop_->shared_ || loop_->rank_local_ || mark.made >= loop_->serial_) return true;
  if (loop_->engine_->process().inherited()) return true;
  const device::HeapReserve::Access reserve;  // A move cannot throw.
  refuse(
      "parfor: a body changes a matrix from outside the loop, which the other ranks would not "
      "see. Gather results with a Collector or parfor_map, or set ParforOptions::rank_local if "
      "the change is meant for one rank");
  return false;
}

bool RunningLoop::Turn::may_change(detail::ChangeMark& mark, const Handle& old) {
  const device::HeapReserve::Access reserve;               // A move assignment cannot throw.
  if (loop_->engine_->process().inherited()) return true;  // The variable is this child's own.
  if (!may_change_on_this_rank(mark)) return false;
  const std::lock_guard lock(mutex_of(mark));
  if (mark.loop != loop_->serial_) {
    mark.loop = loop_->serial_;
    mark.iteration = index_;
    // An iteration that is about to be refused may be copying it just now.
    if (old.node && old.node->frozen()) replaced_.push_back(old);
  }
  if (mark.iteration == index_) return true;
  refuse(fmt::format(
      "parfor: iterations {} and {} both change the same matrix. Gather results with a Collector "
      "or parfor_map",
      std::min(mark.iteration, index_), std::max(mark.iteration, index_)));
  return false;
}

void RunningLoop::Turn::refuse(const std::string& reason) {
  refusal_->set(std::make_exception_ptr(ConflictError{reason}));  // NOLINT(*-optional-access)
}

void RunningLoop::check_reaches(const Collection& collection) const {
  if (!shared_) return;
  if (collection.shared_number != 0 && collection.value().node->engine() == engine_) return;
  throw ArgumentError{
      "Collector: in a loop that spans ranks, its matrix must be one that all of them have"};
}

void RunningLoop::run(Index index, const std::function<void(Index)>& body) {
  Turn turn(*this, index);
  {
    const device::ForkBarrier barrier("a parfor body");
    body(index);
  }
  Refusal::throw_if_any();
  for (auto& [serial, sum] : turn.sums_) {
    const ElementType type = sum.collection->value().node->type();
    sum.value = detached(
        as_type(sum.value, kernels::is_working_type(type) ? type : kernels::running_type(type)));
  }
  climb({0, index - begin_}, std::move(turn.sums_));
}

RunningLoop::Waiting& RunningLoop::waiting_for(Subtree subtree) {
  constexpr Index neighbours = 16;
  const Index first = subtree.place / 2 * 2 << subtree.level;
  return waiting_.at(first / neighbours % waiting_.size());
}

std::map<RunningLoop::Subtree, RunningLoop::Sums> RunningLoop::take_sums() {
  std::map<Subtree, Sums> all;
  for (Waiting& some : waiting_) all.merge(some.sums);
  return all;
}

void RunningLoop::climb(Subtree subtree, Sums sums) {
  for (auto& [level, place] = subtree;; ++level, place /= 2) {
    const Index last = (count_ - 1) >> level;
    if (last > 0 && (place ^ 1) > last) continue;
    Waiting& waiting = waiting_for(subtree);
    std::unique_lock lock(waiting.mutex);
    auto sibling = waiting.sums.extract({level, place ^ 1});
    if (!sibling) {
      waiting.sums.emplace(subtree, std::move(sums));
      return;
    }
    lock.unlock();
    if (place % 2 == 1) std::swap(sums, sibling.mapped());
    add_sums(sums, std::move(sibling.mapped()));
  }
}

void RunningLoop::put(device::Packer& to) {
  const auto own = take_sums();
  to.put(own.size());
  for (const auto& [subtree, sums] : own) {
    to.put(subtree).put(sums.size());
    for (const auto& [serial, sum] : sums) {
      put_matrix(to.put(sum.collection->shared_number), *engine_, sum.value);
    }
  }
  to.put(placements_.size());
  for (const auto& [serial, placements] : placements_) {
    to.put(placements.collection->shared_number).put(placements.all.size());
    for (const Placement& placement : placements.all) {
      put_matrix(to.put(placement.iteration).put(placement.rect), *engine_, placement.value);
    }
  }
}

void RunningLoop::get(device::Unpacker& from) {
  const auto repeat = [&](const auto& read) {
    for (auto count = from.get<std::size_t>(); count > 0; --count) read();
  };
  const auto collection = [&] {
    return SharedCollections::of(*engine_).find(from.get<std::uint64_t>());
  };
  repeat([&] {
    Sums& sums = received_sums_[from.get<Subtree>()];
    repeat([&] {
      const CollectionPtr its = collection();
      sums[its->serial] = {its, get_matrix(from, engine_)};
    });
  });
  repeat([&] {
    const CollectionPtr its = collection();
    Placements& known = received_placements_[its->serial];
    known.collection = its;
    repeat([&] {
      known.all.push_back({from.get<Index>(), from.get<Rect>(), get_matrix(from, engine_)});
    });
  });
}

bool RunningLoop::commit() {
  if (shared_) placements_ = std::move(received_placements_);
  for (auto& [serial, placements] : placements_) order_placements(placements.all);
  for (auto& [subtree, sums] : received_sums_) climb(subtree, std::move(sums));
  Sums totals = std::move(take_sums().begin()->second);
  for (const auto& [serial, placements] : placements_) {
    totals[serial].collection = placements.collection;
  }
  for (auto& [serial, sum] : totals) {
    sum.collection->update(std::exchange(placements_[serial].all, {}), std::move(sum.value));
  }
  return !totals.empty();
}

}  // namespace spillway::runtime
