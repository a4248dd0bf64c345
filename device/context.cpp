#include "device/context.hpp"

#include <exception>

#include "device/process_exit.hpp"

namespace spillway::device {

void DeviceContext::trace(Timeline& timeline) {
  timeline_ = &timeline;
  const int device = static_cast<int>(id_);
  for (int lane = 0; lane < lane_count; ++lane) {
    compute_stream(lane).trace(timeline, {device, "compute " + std::to_string(lane)});
  }
  upload_stream().trace(timeline, {device, "copies in"});
  if (&peer_stream() != &upload_stream())
    peer_stream().trace(timeline, {device, "copies from peers"});
  download_stream().trace(timeline, {device, "copies out"});
}

// The library records an event after all that it queues. The program's own code need not.
EventSet DeviceContext::ends() {
  backlog_.drain();
  EventSet events;
  for (const auto& stream : streams_) events.add(stream->latest());
  if (spare_is_used_) events.add(spare_stream().record());
  return events;
}

void DeviceContext::settle() noexcept {
  backlog_.drain();
  if (properties_.kind == DeviceKind::cuda && process_is_exiting()) return;
  for (const auto& stream : streams_) {
    try {
      stream->synchronize();
    } catch (const std::exception&) {
      continue;  // Whoever read the affected values was told.
    }
  }
}

}  // namespace spillway::device
