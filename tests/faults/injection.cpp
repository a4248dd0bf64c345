#include "tests/faults/injection.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <mutex>
#include <spillway/errors.hpp>
#include <stdexcept>

#include "device/cpu/cpu_context.hpp"

namespace spillway::test {
namespace {

/// Read first and with no ordering, so that the other tests' threads never meet here.
std::atomic<Call> watched{Call::none};
std::mutex mutex;
Fault armed;
std::int64_t fatal_call = 0;
std::int64_t calls_seen = 0;
std::atomic<std::int64_t> allocations_held{0};
std::atomic<std::int64_t> named_threads{0};

struct NamedThread {
  NamedThread() { named_threads.fetch_add(1, std::memory_order_relaxed); }
  NamedThread(const NamedThread&) = delete;
  NamedThread& operator=(const NamedThread&) = delete;
  ~NamedThread() { named_threads.fetch_sub(1, std::memory_order_relaxed); }
};

}  // namespace

void arm(Fault fault, std::int64_t nth) {
  device::CpuStream::set_before_work([] {
    if (strikes(Call::cpu_work)) throw std::runtime_error("an injected fault");
  });
  device::CpuStream::set_before_queueing_copy([] {
    if (strikes(Call::cpu_copy)) throw DeviceError{"an injected fault"};
  });
  const std::lock_guard lock(mutex);
  armed = fault;
  fatal_call = nth;
  calls_seen = 0;
  watched = fault.call;
}

std::int64_t disarm() {
  device::CpuStream::set_before_work(nullptr);
  device::CpuStream::set_before_queueing_copy(nullptr);
  watched = Call::none;
  const std::lock_guard lock(mutex);
  armed = {};
  return calls_seen;
}

bool strikes(Call call) {
  if (call != watched.load(std::memory_order_relaxed)) return false;
  const std::lock_guard lock(mutex);
  if (call != armed.call) return false;
  ++calls_seen;
  return fatal_call > 0 && (calls_seen == fatal_call || (armed.lasting && calls_seen > fatal_call));
}

void count_held(int change) { allocations_held.fetch_add(change, std::memory_order_relaxed); }

std::int64_t held_allocations() { return allocations_held; }

std::int64_t running_threads() { return named_threads; }

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names
extern "C" {

decltype(mmap) __real_mmap;
decltype(munmap) __real_munmap;
decltype(pread) __real_pread;
decltype(pwrite) __real_pwrite;
decltype(pthread_setname_np) __real_pthread_setname_np;

int __wrap_pthread_setname_np(pthread_t self, const char* name) {
  thread_local const NamedThread counted;
  return __real_pthread_setname_np(self, name);
}

void* __wrap_mmap(void* at, size_t size_bytes, int protection, int flags, int file, off_t offset) {
  if (strikes(Call::map_pages)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  void* data = __real_mmap(at, size_bytes, protection, flags, file, offset);
  if (data != MAP_FAILED) count_held(1);
  return data;
}

int __wrap_munmap(void* data, size_t size_bytes) {
  count_held(-1);
  return __real_munmap(data, size_bytes);
}

ssize_t __wrap_pwrite(int file, const void* from, size_t size_bytes, off_t offset) {
  if (!strikes(Call::disk_write)) return __real_pwrite(file, from, size_bytes, offset);
  errno = ENOSPC;
  return -1;
}

ssize_t __wrap_pread(int file, void* to, size_t size_bytes, off_t offset) {
  if (strikes(Call::disk_read)) {
    errno = EIO;
    return -1;
  }
  const ssize_t count = __real_pread(file, to, size_bytes, offset);
  if (count > 0 && strikes(Call::disk_damage)) static_cast<char*>(to)[count - 1] ^= 1;
  return count;
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace spillway::test
