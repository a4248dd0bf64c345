#include "device/stream.hpp"

#include <algorithm>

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

}  // namespace spillway::device
