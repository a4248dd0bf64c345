#include "device/context.hpp"

#include <exception>

#include "device/process_exit.hpp"

namespace spillway::device {

EventSet DeviceContext::record_all() {
  EventSet ends;
  for (const auto& stream : streams_) ends.add(stream->record());
  return ends;
}

void DeviceContext::settle() noexcept {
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
