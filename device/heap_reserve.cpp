#include "device/heap_reserve.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <exception>
#include <new>

#include "device/host.hpp"
#include "device/sizes.hpp"

namespace spillway::device {
namespace {

/// It is let go a piece at a time, since other threads may take what this one leaves. `malloc`
/// grows by up to 1 MiB at once. One piece always stays, as a mapping cannot be empty.
constexpr std::size_t reserve_piece_bytes = 2 * mib;
constexpr std::size_t full_reserve_bytes = 17 * reserve_piece_bytes;

/// Its pages are never touched, so it takes no RAM.
struct Reserve {
  std::mutex mutex;
  int keepers = 0;
  void* data = nullptr;
  std::atomic<std::size_t> size_bytes{0};
  std::atomic<std::new_handler> earlier_handler{nullptr};

  bool resize(std::size_t new_bytes) {
    void* moved = mremap(data, size_bytes, new_bytes, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED) return false;
    data = moved;
    size_bytes = new_bytes;
    return true;
  }
};

constinit Reserve the_reserve;

[[maybe_unused]] const int reserve_survives_forks =
    pthread_atfork([] { the_reserve.mutex.lock(); }, [] { the_reserve.mutex.unlock(); },
                   [] { the_reserve.mutex.unlock(); });

void on_full_heap() {
  if (HeapReserve::Access::granted() || std::uncaught_exceptions() > 0) {
    const std::lock_guard lock(the_reserve.mutex);
    const std::size_t left_bytes = the_reserve.size_bytes;
    if (left_bytes > reserve_piece_bytes && the_reserve.resize(left_bytes - reserve_piece_bytes))
      return;
  }
  const std::new_handler earlier = the_reserve.earlier_handler;
  if (earlier == nullptr) throw std::bad_alloc();
  earlier();
}

}  // namespace

HeapReserve::HeapReserve() {
  std::unique_lock lock(the_reserve.mutex);
  if (the_reserve.keepers == 0) {
    the_reserve.data = mmap(nullptr, full_reserve_bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (the_reserve.data == MAP_FAILED) {
      lock.unlock();
      throw no_address_space_for("the runtime's reserve", full_reserve_bytes);
    }
    the_reserve.size_bytes = full_reserve_bytes;
    const std::new_handler earlier = std::set_new_handler(on_full_heap);
    if (earlier != on_full_heap) the_reserve.earlier_handler = earlier;
  }
  ++the_reserve.keepers;
}

HeapReserve::~HeapReserve() {
  const std::lock_guard lock(the_reserve.mutex);
  if (--the_reserve.keepers > 0) return;
  if (std::get_new_handler() == on_full_heap) std::set_new_handler(the_reserve.earlier_handler);
  munmap(the_reserve.data, the_reserve.size_bytes.exchange(0));
}

void HeapReserve::refill() noexcept {
  const auto is_short = [] {
    return the_reserve.size_bytes > 0 && the_reserve.size_bytes < full_reserve_bytes;
  };
  if (!is_short()) return;
  const std::lock_guard lock(the_reserve.mutex);
  while (is_short() && the_reserve.resize(the_reserve.size_bytes + reserve_piece_bytes)) continue;
}

}  // namespace spillway::device
