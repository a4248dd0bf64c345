#include "device/stream.hpp"

#include <algorithm>
#include <spillway/interruption.hpp>
#include <utility>

#include "device/deferred.hpp"
#include "device/failure.hpp"

namespace spillway::device {
namespace {

/// Whether the end of its work says all that a deferred event does.
bool is_resolved(const Event& event) {
  return event.deferred->is_queued() && (event.ignores_failure || !event.deferred->failure());
}

// Memory is reused after such a wait, whether or not it has thrown.
template <class Wait>
void wait_for_each(const EventSet& events, const Wait& wait) {
  std::exception_ptr first;
  for (const Event& event : events) {
    const std::exception_ptr failure = failure_in([&] { wait(event); });
    if (!first) first = failure;
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace

bool has_seen_deferred(const Event& event) noexcept {
  return is_resolved(event) && event.deferred->end().seen();
}

Event Event::queued() const {
  if (!deferred) return *this;
  deferred->queue();
  if (!is_resolved(*this)) std::rethrow_exception(deferred->failure());
  return deferred->end();
}

void EventSet::add(const Event& event) {
  if (event.deferred) return is_resolved(event) ? add(event.deferred->end()) : add_deferred(event);
  if (event.seen()) return;
  const auto same = std::ranges::find(events_, event.stream, &Event::stream);
  if (same == events_.end()) {
    events_.push_back(event);
  } else {
    same->position = std::max(same->position, event.position);
  }
}

void EventSet::add_deferred(const Event& event) {
  const auto is_same = [&](const Event& other) {
    return other.deferred == event.deferred && other.ignores_failure == event.ignores_failure;
  };
  if (std::ranges::any_of(events_, is_same)) return;
  // Those that have been queued since they were added can merge with their streams' others.
  if (std::ranges::any_of(events_,
                          [](const Event& old) { return old.deferred && is_resolved(old); })) {
    EventSet merged;
    merged.add(*this);
    *this = std::move(merged);
  }
  events_.push_back(event);
}

void EventSet::add(const EventSet& events) {
  for (const Event& event : events) add(event);
}

bool EventSet::happened() const { return std::ranges::all_of(events_, &Event::happened); }

void Event::await() const {
  if (!Interruption::is_possible()) return synchronize();
  for (const Event event = queued(); !event.seen(); Interruption::check()) {
    event.stream->block_until(event.position,
                              std::chrono::steady_clock::now() + Interruption::period);
  }
}

void EventSet::synchronize() const {
  queue();
  wait_for_each(*this, [](const Event& event) { event.synchronize(); });
}

void EventSet::queue() const {
  for (const Event& event : events_) {
    if (event.deferred) event.deferred->queue();
  }
}

void Stream::wait(const EventSet& events) {
  wait_for_each(events, [this](const Event& event) { wait(event); });
}

void Stream::trace(Timeline& timeline, Timeline::Lane lane) {
  lane_ = timeline.add_lane(std::move(lane));
  timeline_ = &timeline;
}

Stream::Report Stream::make_report(const Activity& activity, Nanoseconds* total) const {
  return
      [total, timeline = timeline_,
       interval = Timeline::Interval{lane_, activity.title(), activity.size_bytes, activity.tasks}](
          std::int64_t start, std::int64_t end) mutable {
        if (total != nullptr) *total += end - start;
        interval.start = start;
        interval.end = end;
        if (timeline != nullptr) timeline->add(std::move(interval));
      };
}

}  // namespace spillway::device
