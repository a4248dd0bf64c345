#include "device/forked_exit.hpp"

#include <oneapi/tbb/scalable_allocator.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>

#include "device/fork.hpp"

namespace spillway::device {
namespace {

/// Left to TBB, its allocator is loaded on first use, and its exit handler then runs among the
/// program's. As a library that this one uses, it is unloaded after `end_forked_child`.
[[gnu::used]] constexpr auto link_to_allocator = &scalable_msize;

constinit std::optional<int> status_of_child;

/// The loader runs it after the destructors of whatever uses this library, and before those of the
/// libraries that this one uses.
__attribute__((destructor)) void end_forked_child() {
  if (!status_of_child) return;
  std::cout.flush();
  std::clog.flush();
  std::wcout.flush();
  std::wclog.flush();
  std::fflush(nullptr);
  _exit(*status_of_child);
}

}  // namespace

void keep_children_from_unloading_libraries() {
  static const ProcessMark parent;
  const auto note_status = [](int status, void* /*unused*/) {
    if (parent.inherited()) status_of_child = status;
  };
  [[maybe_unused]] static const int registered = on_exit(note_status, nullptr);
}

}  // namespace spillway::device
