// One card, presented as several GPUs. GPU 0 is its primary context, on which a thread that has
// chosen none would start, and each other GPU is a context of its own. The card lets contexts use
// each other's streams and memory, so the shim refuses that itself.
//
//   SPILLWAY_SHIM_GPUS        how many: 2 by default
//   SPILLWAY_SHIM_PEERS       direct; denied; or dropped, which loses copies while access is on
//   SPILLWAY_SHIM_CAPABILITY  an older card to report: 80 to 89
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::shim {

enum class Peers { direct, denied, dropped };

struct Pretence {
  int gpus;
  Peers peers;
  std::optional<int> capability;
};

const Pretence& pretence();

/// Prints the call, the reason and where it came from, and aborts.
[[noreturn]] void fail(std::string_view call, const std::string& reason);

/// The function that this library hides, and one of the driver's.
void* hidden_function(const char* name);
void* driver_function(const char* name);

int current_gpu();
/// A GPU starts on first use.
void make_current(int gpu);

void note_allocation(const void* data, std::size_t size_bytes);
void forget_allocation(const void* data);
std::size_t allocated_bytes(int gpu);
/// None for host memory.
std::optional<int> owner_of_address(std::uintptr_t address);
inline std::optional<int> owner_of_address(const void* address) {
  return owner_of_address(reinterpret_cast<std::uintptr_t>(address));
}

/// Events and the libraries' handles belong to the GPU that is current as they are noted.
void note_handle(const void* handle);
void forget_handle(const void* handle);
std::optional<int> owner_of_handle(const void* handle);

/// Whether that changed anything.
bool set_peer_access(int reader, int holder, bool enabled);
bool has_peer_access(int reader, int holder);

// Each fails unless what it is given belongs to the current GPU, or to none.
void require_own_stream(std::string_view call, cudaStream_t stream);
void require_own_handle(std::string_view call, std::string_view what, const void* handle);
void require_own_address(std::string_view call, std::string_view what, const void* address);

/// Passes on the status of a call that waits, unless it shows that a kernel has used an address of
/// another GPU.
cudaError_t explained(std::string_view call, cudaError_t status);

}  // namespace spillway::shim

// The vendors' headers rename many functions, so names are expanded before they are quoted.
#define SHIM_QUOTED(name) #name
#define SHIM_LOOK_UP(find, type, name)                                                             \
  ([] {                                                                                            \
    static auto* const found = reinterpret_cast<type*>(::spillway::shim::find(SHIM_QUOTED(name))); \
    return found;                                                                                  \
  }())
#define SHIM_REAL(name) SHIM_LOOK_UP(hidden_function, decltype(name), name)
#define SHIM_DRIVER(name) SHIM_LOOK_UP(driver_function, decltype(name), name)
