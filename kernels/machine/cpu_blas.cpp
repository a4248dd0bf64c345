#include "kernels/machine/cpu_blas.hpp"

#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "device/host.hpp"
#include "device/process_exit.hpp"
#include "device/sizes.hpp"

// OpenBLAS exports these, but installs no header for them. A build without threads lacks the last.
extern "C" {
void* blas_memory_alloc(int position);
void blas_memory_free(void* buffer);
extern int blas_server_avail __attribute__((weak));
}

namespace spillway::kernels::cpu {
namespace {

/// OpenBLAS ends the process when it has many more callers than this.
constexpr int most_blas_callers = 64;
/// A little over what a buffer takes on x86-64. Those of other processors are smaller.
constexpr std::size_t blas_buffer_bytes = 132 * device::mib;

/// Makes OpenBLAS map a buffer for each core, and returns how many. It keeps them for later calls.
/// They take address space and next to no RAM, so they are fewer only under a limit on that.
int make_blas_buffers() {
  const std::size_t room_bytes = device::address_room_bytes();
  if (room_bytes < blas_buffer_bytes) {
    throw device::no_address_space_for("OpenBLAS's buffer", blas_buffer_bytes);
  }
  const std::size_t wanted = std::min(device::host_thread_count(), most_blas_callers);
  std::vector<void*> buffers(
      std::clamp<std::size_t>(room_bytes / 8 / blas_buffer_bytes, 1, wanted));
  for (void*& buffer : buffers) buffer = blas_memory_alloc(0);
  for (void* buffer : buffers) blas_memory_free(buffer);
  return static_cast<int>(buffers.size());
}

/// A build of OpenBLAS with OpenMP brings these with it. They are null with any other.
struct OpenMp {
  static const OpenMp& instance() {
    static const OpenMp functions;
    return functions;
  }

  template <class Function>
  static Function* find(const char* name) {
    if (openblas_get_parallel() != OPENBLAS_OPENMP) return nullptr;
    return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  }

  int (*thread_count)() = find<int()>("omp_get_max_threads");
  void (*set_thread_count)(int) = find<void(int)>("omp_set_num_threads");
};

/// The process's use of OpenBLAS.
class SharedBlas {
 public:
  static SharedBlas& instance() {
    static auto* const shared = new SharedBlas;  // Never destroyed: runtimes may be static.
    return *shared;
  }

  void open_session() {
    const std::lock_guard lock(mutex_);
    ++sessions_;
    if (openblas_get_num_threads() == 1) return;
    programs_threads_ = openblas_get_num_threads();
    openblas_set_num_threads(1);
  }

  void close_session() {
    const std::lock_guard lock(mutex_);
    if (--sessions_ > 0) return;
    // A count that the program has set meanwhile stands.
    if (programs_threads_ != 1 && openblas_get_num_threads() == 1) {
      openblas_set_num_threads(programs_threads_);
    }
    programs_threads_ = 1;
  }

  void take_turn() {
    if (forking_) const std::lock_guard until_it_is_done(mutex_);
    await_turn();
  }
  void end_turn() { sem_post(&turns_); }

 private:
  SharedBlas() {
    sem_init(&turns_, 0, turn_count_);
    pthread_atfork([] { instance().before_fork(); }, [] { instance().after_fork(); },
                   [] { instance().after_fork(); });
  }

  void await_turn() {
    while (sem_wait(&turns_) != 0) continue;  // A signal has interrupted it.
  }

  /// A call that is under way may hold OpenBLAS's lock, which the child needs even to exit.
  void before_fork() {
    mutex_.lock();
    forking_ = true;
    for (int turn = 0; turn < turn_count_; ++turn) await_turn();
  }

  void after_fork() {
    for (int turn = 0; turn < turn_count_; ++turn) end_turn();
    forking_ = false;
    mutex_.unlock();
  }

  int turn_count_ = make_blas_buffers();
  sem_t turns_{};  ///< Not `std::counting_semaphore`, which can miss a wake-up in libstdc++.
  std::atomic<bool> forking_{false};
  std::mutex mutex_;
  int sessions_ = 0;
  int programs_threads_ = 1;
};

/// OpenBLAS starts its threads when it is loaded, and joins them just after this runs. Under a
/// limit on the address space, one may still be trying for its buffer, and the process would never
/// end.
__attribute__((destructor)) void abandon_blas_threads() {
  if (&blas_server_avail == nullptr || !device::process_is_exiting()) return;
  if (device::address_room_bytes() != device::unlimited_bytes) blas_server_avail = 0;
}

}  // namespace

std::string_view blas_version() { return openblas_get_config(); }

BlasSession::BlasSession() { SharedBlas::instance().open_session(); }
BlasSession::~BlasSession() { SharedBlas::instance().close_session(); }

// With OpenMP, OpenBLAS goes by each calling thread's own count, and not by the process's.
BlasTurn::BlasTurn() {
  SharedBlas::instance().take_turn();
  const OpenMp& open_mp = OpenMp::instance();
  if (open_mp.thread_count == nullptr) return;
  own_threads_ = open_mp.thread_count();
  open_mp.set_thread_count(1);
}

BlasTurn::~BlasTurn() {
  if (own_threads_ > 1) OpenMp::instance().set_thread_count(own_threads_);
  SharedBlas::instance().end_turn();
}

}  // namespace spillway::kernels::cpu
