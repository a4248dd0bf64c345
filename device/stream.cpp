#include "device/stream.hpp"

#include <algorithm>
#include <utility>

namespace spillway::device {

void EventSet::add(Event event) {
  if (event.seen()) return;
  const auto same = std::ranges::find(events_, event.stream, &Event::stream);
  if (same == events_.end()) {
    events_.push_back(event);
  } else {
    same->position = std::max(same->position, event.position);
  }
}

void EventSet::add(const EventSet& events) {
  for (const Event event : events) add(event);
}

bool EventSet::happened() const { return std::ranges::all_of(events_, &Event::happened); }

void EventSet::synchronize() const {
  for (const Event event : events_) event.synchronize();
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
