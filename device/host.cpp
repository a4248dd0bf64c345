#include "device/host.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/mempolicy.h>
#include <oneapi/tbb/info.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "device/parallel.hpp"
#include "device/sizes.hpp"

namespace spillway::device {
namespace {

namespace fs = std::filesystem;

std::optional<std::size_t> read_number(const fs::path& file) {
  std::size_t value = 0;
  if (std::ifstream(file) >> value) return value;
  return std::nullopt;
}

/// The number that follows the word `key`.
std::optional<std::size_t> read_field(const fs::path& file, std::string_view key) {
  std::ifstream in(file);
  std::size_t value = 0;
  for (std::string word; in >> word;) {
    if (word == key && in >> value) return value;
  }
  return std::nullopt;
}

struct CgroupFiles {
  const char *mount, *limit, *usage, *reclaimable;
};
constexpr CgroupFiles cgroup_v2{"sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"};
constexpr CgroupFiles cgroup_v1{"sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                "memory.usage_in_bytes", "total_inactive_file"};

/// Each group on the way up to the root may set a limit.
std::size_t room_in_cgroup(const fs::path& root, const CgroupFiles& files, fs::path group) {
  std::size_t room = std::numeric_limits<std::size_t>::max();
  for (;; group = group.parent_path()) {
    const fs::path folder = root / files.mount / group.relative_path();
    if (const auto limit = read_number(folder / files.limit)) {
      std::size_t used = read_number(folder / files.usage).value_or(0);
      used -= std::min(used, read_field(folder / "memory.stat", files.reclaimable).value_or(0));
      room = std::min(room, *limit - std::min(*limit, used));
    }
    if (!group.has_relative_path()) return room;
  }
}

std::size_t free_in_nodes_without_cpus(const fs::path& root) {
  std::size_t free_bytes = 0;
  std::error_code no_numa;
  for (const auto& node : fs::directory_iterator(root / "sys/devices/system/node", no_numa)) {
    if (read_number(node.path() / "cpulist")) continue;
    free_bytes += read_field(node.path() / "meminfo", "MemFree:").value_or(0) * kib;
  }
  return free_bytes;
}

}  // namespace

std::byte* HostPages::acquire(std::size_t size_bytes) {
  if (address_room_bytes() < size_bytes + headroom_bytes_) return nullptr;
  void* data =
      mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  prefer_huge_pages(static_cast<std::byte*>(data), size_bytes);
  return static_cast<std::byte*>(data);
}

void HostPages::release(std::byte* data, std::size_t size_bytes) noexcept {
  munmap(data, size_bytes);
}

void prefer_huge_pages(std::byte* data, std::size_t size_bytes) {
  const auto page_bytes = static_cast<std::size_t>(getpagesize());
  void* first = data;
  if (std::align(page_bytes, page_bytes, first, size_bytes) == nullptr) return;
  madvise(first, size_bytes / page_bytes * page_bytes, MADV_HUGEPAGE);  // Small pages work too.
}

void prefer_node(std::byte* data, std::size_t size_bytes, int node) {
  if (node < 0) return;
  constexpr int word_bits = std::numeric_limits<unsigned long>::digits;
  std::vector<unsigned long> nodes(node / word_bits + 1);
  nodes.back() = 1UL << static_cast<unsigned>(node % word_bits);
  // The kernel reads one bit fewer than it is told to.
  syscall(SYS_mbind, data, size_bytes, MPOL_PREFERRED, nodes.data(), nodes.size() * word_bits + 1,
          0);
}

void touch_pages(std::byte* data, std::size_t size_bytes) {
  const auto page_bytes = static_cast<std::size_t>(getpagesize());
  const auto touch = [&](std::size_t first, std::size_t last) {
    for (std::size_t page = first; page != last; ++page) data[page * page_bytes] = {};
  };
  // Isolated, since the caller may hold a lock.
  isolated([&] { parallel_ranges<std::size_t>(0, ceil_div(size_bytes, page_bytes), 512, touch); });
}

void copy_past_cache(std::byte* to, const std::byte* from, std::size_t size_bytes) {
  std::size_t done = 0;
#ifdef __SSE2__
  if (size_bytes >= mib) {
    constexpr std::size_t width = sizeof(__m128i);
    done = -reinterpret_cast<std::uintptr_t>(to) % width;
    std::memcpy(to, from, done);
    for (; done + width <= size_bytes; done += width) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
    }
    _mm_sfence();
  }
#endif
  std::memcpy(to + done, from + done, size_bytes - done);
}

std::size_t available_host_bytes(Nodes nodes, const fs::path& root) {
  const auto free_bytes = static_cast<std::size_t>(sysconf(_SC_AVPHYS_PAGES) * getpagesize());
  std::size_t room =
      read_field(root / "proc/meminfo", "MemAvailable:").value_or(free_bytes / kib) * kib;
  if (nodes == Nodes::with_cpus) room -= std::min(room, free_in_nodes_without_cpus(root));
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const fs::path group = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (line.starts_with("0::")) {
      room = std::min(room, room_in_cgroup(root, cgroup_v2, group));
    } else if (line.find(":memory:") != std::string::npos) {
      room = std::min(room, room_in_cgroup(root, cgroup_v1, group));
    }
  }
  return room;
}

// It uses no stream, as the heap may be full.
std::size_t address_room_bytes() noexcept {
  rlimit all{};
  rlimit data{};
  getrlimit(RLIMIT_AS, &all);
  getrlimit(RLIMIT_DATA, &data);
  if (all.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY) return unlimited_bytes;
  std::array<char, 256> text{};
  if (const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC); file >= 0) {
    if (read(file, text.data(), text.size() - 1) < 0) text = {};
    close(file);
  }
  std::array<std::size_t, 6> used_bytes{};  // All, four kinds that no limit counts, and data.
  char* next = text.data();
  for (std::size_t& used : used_bytes) used = std::strtoull(next, &next, 10) * getpagesize();
  const auto room = [](std::size_t limit, std::size_t used) {
    return limit - std::min(limit, used);
  };
  return std::min(room(all.rlim_cur, used_bytes.front()), room(data.rlim_cur, used_bytes.back()));
}

OutOfMemory no_address_space_for(std::string_view what, std::size_t size_bytes) {
  return OutOfMemory{fmt::format(
      "this process has no room for {}, which would take {} of its address space. Raise ulimit -v",
      what, format_bytes(size_bytes))};
}

int host_thread_count() { return tbb::info::default_concurrency(); }

}  // namespace spillway::device
