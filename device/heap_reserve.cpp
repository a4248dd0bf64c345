#include "device/heap_reserve.hpp"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <new>
#include <utility>

#include "device/environment.hpp"
#include "device/host.hpp"
#include "device/sizes.hpp"

namespace spillway::device {
namespace {

/// It is let go a piece at a time, since other threads may take what this one leaves. `malloc`
/// grows by up to 1 MiB at once. One piece always stays, as a mapping cannot be empty.
constexpr std::size_t reserve_piece_bytes = 2 * mib;
constexpr std::size_t full_reserve_bytes = 17 * reserve_piece_bytes;
constexpr int draws_to_drain = 4;

/// Its pages are never touched, so it takes no RAM.
struct Reserve {
  std::mutex mutex;
  int keepers = 0;
  void* data = nullptr;
  std::size_t size_bytes = 0;
  std::atomic<std::new_handler> earlier_handler{nullptr};
  std::atomic<bool> is_whole{true};
  std::atomic<int> draws{0};          ///< Since work was last admitted.
  std::atomic<bool> has_news{false};  ///< Of a draw, which no call has thrown for.

  bool resize(std::size_t new_bytes) {
    void* moved = mremap(data, size_bytes, new_bytes, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED) return false;
    data = moved;
    size_bytes = new_bytes;
    is_whole = new_bytes == full_reserve_bytes;
    return true;
  }

  bool draw() {
    const std::lock_guard lock(mutex);
    if (size_bytes <= reserve_piece_bytes || !resize(size_bytes - reserve_piece_bytes))
      return false;
    ++draws;
    has_news = true;
    return true;
  }

  /// Whether it is whole again.
  bool refill() {
    const std::lock_guard lock(mutex);
    while (size_bytes < full_reserve_bytes) {
      if (!resize(size_bytes + reserve_piece_bytes)) return false;
    }
    draws = 0;
    has_news = false;
    return true;
  }
};

constinit Reserve the_reserve;

[[maybe_unused]] const int reserve_survives_forks =
    pthread_atfork([] { the_reserve.mutex.lock(); }, [] { the_reserve.mutex.unlock(); },
                   [] { the_reserve.mutex.unlock(); });

void on_full_heap() {
  const bool may_draw = HeapReserve::Access::granted() || std::uncaught_exceptions() > 0;
  if (may_draw && the_reserve.draw()) return;
  const std::new_handler earlier = the_reserve.earlier_handler;
  if (earlier == nullptr) throw std::bad_alloc();
  earlier();
}

/// `malloc` maps an arena for each thread, up to eight a core. Under a tight limit those would take
/// all the room, and a thread that then got none would map a page for every object.
void fit_arenas_to_limit() {
  constexpr std::size_t arena_bytes = 64 * mib;
  const std::size_t affordable = std::max<std::size_t>(address_room_bytes() / 8 / arena_bytes, 1);
  if (affordable >= std::size_t{8} * host_thread_count() || environment("MALLOC_ARENA_MAX")) return;
  mallopt(M_ARENA_MAX, static_cast<int>(affordable));  // NOLINT(concurrency-mt-unsafe): it locks
}

}  // namespace

HeapReserve::HeapReserve() {
  fit_arenas_to_limit();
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
  munmap(the_reserve.data, std::exchange(the_reserve.size_bytes, 0));
  the_reserve.is_whole = true;
  the_reserve.draws = 0;
}

void HeapReserve::admit_work() {
  if (the_reserve.is_whole || the_reserve.refill()) return;
  if (the_reserve.has_news.exchange(false)) throw std::bad_alloc();
  // What the heap has taken may never come back, even once the program has freed enough.
  the_reserve.draws = 0;
}

bool HeapReserve::is_draining() noexcept {
  return the_reserve.draws >= draws_to_drain && !the_reserve.refill();
}

}  // namespace spillway::device
