#include "tests/shim/pretence.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <unordered_map>

#include "device/environment.hpp"

namespace spillway::shim {
namespace {

constexpr int most_gpus = 16;

std::array<std::atomic<CUcontext>, most_gpus> contexts{};

struct Ledger {
  struct Allocation {
    std::uintptr_t end;
    int gpu;
  };

  std::shared_mutex mutex;
  std::map<std::uintptr_t, Allocation> allocations;
  std::unordered_map<const void*, int> handles;
  std::set<std::pair<int, int>> peer_access;
};

Ledger& ledger() {
  static auto* const kept = new Ledger;  // Never destroyed: CUDA is called as the process exits.
  return *kept;
}

std::optional<int> number_in(const char* variable, int least, int most) {
  const auto text = device::environment(variable);
  if (!text) return std::nullopt;
  for (int number = least; number <= most; ++number) {
    if (*text == std::to_string(number)) return number;
  }
  fail(variable, fmt::format("valid values are {} to {}", least, most));
}

Peers peers_in(const char* variable) {
  const std::string text = device::environment(variable).value_or("direct");
  if (text == "direct") return Peers::direct;
  if (text == "denied") return Peers::denied;
  if (text == "dropped") return Peers::dropped;
  fail(variable, "valid values are direct, denied and dropped");
}

void require_success(CUresult status, std::string_view call) {
  if (status != CUDA_SUCCESS)
    fail(call, fmt::format("the shim's own call gave driver error {}", static_cast<int>(status)));
}

int gpu_of(CUcontext context) {
  for (int gpu = 1; context != nullptr && gpu < pretence().gpus; ++gpu) {
    if (contexts.at(gpu) == context) return gpu;
  }
  return 0;
}

CUcontext start_context(int gpu) {
  using Create = CUresult(CUcontext*, unsigned, CUdevice);
  require_success(SHIM_DRIVER(cuInit)(0), "cuInit");
  CUdevice card = 0;
  require_success(SHIM_DRIVER(cuDeviceGet)(&card, 0), "cuDeviceGet");
  CUcontext context = nullptr;
  if (gpu == 0) {
    require_success(SHIM_DRIVER(cuDevicePrimaryCtxRetain)(&context, card),
                    "cuDevicePrimaryCtxRetain");
    return context;
  }
  // Its plain name means other arguments in each toolkit.
  require_success(SHIM_LOOK_UP(driver_function, Create, cuCtxCreate_v2)(&context, 0, card),
                  "cuCtxCreate");
  CUcontext popped = nullptr;
  require_success(SHIM_DRIVER(cuCtxPopCurrent)(&popped), "cuCtxPopCurrent");
  return context;
}

void require_current(std::string_view call, std::string_view what, const void* which,
                     std::optional<int> owner) {
  if (!owner || *owner == current_gpu()) return;
  fail(call, fmt::format("{} {} belongs to GPU {}, but GPU {} is current", what, which, *owner,
                         current_gpu()));
}

}  // namespace

const Pretence& pretence() {
  static const Pretence settings{number_in("SPILLWAY_SHIM_GPUS", 1, most_gpus).value_or(2),
                                 peers_in("SPILLWAY_SHIM_PEERS"),
                                 number_in("SPILLWAY_SHIM_CAPABILITY", 80, 89)};
  return settings;
}

void fail(std::string_view call, const std::string& reason) {
  std::array<char, 16> thread{};
  pthread_getname_np(pthread_self(), thread.data(), thread.size());
  std::fflush(stdout);
  fmt::print(stderr, "shim: {}: {}\nshim: on the thread {}, called from:\n", call, reason,
             thread.data());
  std::array<void*, 16> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), static_cast<int>(frames.size())),
                       STDERR_FILENO);
  std::abort();
}

void* hidden_function(const char* name) {
  void* function = dlsym(RTLD_NEXT, name);
  if (function == nullptr) fail(name, "no library that the program has loaded defines it");
  return function;
}

void* driver_function(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = driver == nullptr ? nullptr : dlsym(driver, name);
  if (function == nullptr) fail(name, "no NVIDIA driver here defines it");
  return function;
}

int current_gpu() {
  CUcontext context = nullptr;  // And so it stays before the driver has started.
  SHIM_DRIVER(cuCtxGetCurrent)(&context);
  return gpu_of(context);
}

void make_current(int gpu) {
  static std::mutex starting;
  if (contexts.at(gpu) == nullptr) {
    const std::lock_guard lock(starting);
    if (contexts.at(gpu) == nullptr) contexts.at(gpu) = start_context(gpu);
  }
  require_success(SHIM_DRIVER(cuCtxSetCurrent)(contexts.at(gpu)), "cuCtxSetCurrent");
}

void note_allocation(const void* data, std::size_t size_bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(data);
  const int gpu = current_gpu();
  const std::lock_guard lock(ledger().mutex);
  ledger().allocations[start] = {start + size_bytes, gpu};
}

void forget_allocation(const void* data) {
  const std::lock_guard lock(ledger().mutex);
  ledger().allocations.erase(reinterpret_cast<std::uintptr_t>(data));
}

std::size_t allocated_bytes(int gpu) {
  const std::shared_lock lock(ledger().mutex);
  std::size_t total = 0;
  for (const auto& [start, allocation] : ledger().allocations) {
    if (allocation.gpu == gpu) total += allocation.end - start;
  }
  return total;
}

std::optional<int> owner_of_address(std::uintptr_t address) {
  const std::shared_lock lock(ledger().mutex);
  auto found = ledger().allocations.upper_bound(address);
  if (found == ledger().allocations.begin()) return std::nullopt;
  --found;
  return address < found->second.end ? std::optional(found->second.gpu) : std::nullopt;
}

void note_handle(const void* handle) {
  const int gpu = current_gpu();
  const std::lock_guard lock(ledger().mutex);
  ledger().handles[handle] = gpu;
}

void forget_handle(const void* handle) {
  const std::lock_guard lock(ledger().mutex);
  ledger().handles.erase(handle);
}

std::optional<int> owner_of_handle(const void* handle) {
  const std::shared_lock lock(ledger().mutex);
  const auto found = ledger().handles.find(handle);
  return found == ledger().handles.end() ? std::nullopt : std::optional(found->second);
}

bool set_peer_access(int reader, int holder, bool enabled) {
  const std::lock_guard lock(ledger().mutex);
  auto& pairs = ledger().peer_access;
  return enabled ? pairs.emplace(reader, holder).second : pairs.erase({reader, holder}) > 0;
}

bool has_peer_access(int reader, int holder) {
  const std::shared_lock lock(ledger().mutex);
  return ledger().peer_access.contains({reader, holder});
}

void require_own_stream(std::string_view call, cudaStream_t stream) {
  // The default streams stand for the current GPU's. CUDA itself refuses one that is invalid.
  CUcontext context = nullptr;
  if (stream == nullptr || SHIM_DRIVER(cuStreamGetCtx)(stream, &context) != CUDA_SUCCESS) return;
  require_current(call, "the stream", stream, gpu_of(context));
}

void require_own_handle(std::string_view call, std::string_view what, const void* handle) {
  require_current(call, what, handle, owner_of_handle(handle));
}

void require_own_address(std::string_view call, std::string_view what, const void* address) {
  require_current(call, what, address, owner_of_address(address));
}

}  // namespace spillway::shim
