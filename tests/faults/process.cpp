#include "tests/faults/process.hpp"

#include <malloc.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <utility>

namespace spillway::test {

namespace fs = std::filesystem;

std::int64_t open_descriptors() {
  std::int64_t count = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd")) {
    std::error_code closed;
    const std::string target = fs::read_symlink(entry, closed);
    if (!closed && !target.starts_with("/dev/nvidia") && !target.starts_with("anon_inode")) ++count;
  }
  return count;
}

std::int64_t resident_bytes() {
  std::int64_t mapped_pages = 0;
  std::int64_t resident_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages)) {
    throw std::runtime_error("cannot read /proc/self/statm");
  }
  return resident_pages * getpagesize();
}

std::int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

Watchdog::Watchdog(std::string what, std::chrono::seconds patience)
    : thread_([what = std::move(what), patience, finished = finished_.get_future()] {
        if (finished.wait_for(patience) == std::future_status::ready) return;
        std::fprintf(stderr, "FAILED: %s hangs\n", what.c_str());
        std::abort();
      }) {}

}  // namespace spillway::test
