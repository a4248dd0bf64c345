#include "device/cuda/gpu_context.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <spillway/errors.hpp>

#include "device/cuda/cuda_stream.hpp"
#include "device/cuda/current_device.hpp"
#include "device/forked_exit.hpp"
#include "device/gpus.hpp"
#include "device/host.hpp"
#include "device/launch_gate.hpp"
#include "device/sizes.hpp"

namespace spillway::device {
namespace {

using namespace std::chrono_literals;

/// True for success and false for a lack of memory.
bool check_allocation(cudaError_t status, std::string_view call) {
  if (status != cudaErrorMemoryAllocation) {
    check(status, call);
    return true;
  }
  cudaGetLastError();
  return false;
}

void release_in(CUcontext context, cudaError_t (*release)(void*), void* data,
                std::string_view call) noexcept {
  if (process_is_exiting()) return;
  try {
    const CurrentDevice current(context);
    const LaunchPass pass;
    report(release(data), call);
  } catch (const DeviceError&) {
    report(cudaErrorDeviceUninitialized, call);
  }
}

std::size_t free_on_current_gpu() {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  SPILLWAY_CHECK(cudaMemGetInfo, &free_bytes, &total_bytes);
  return free_bytes;
}

class GpuMemory final : public MemorySource {
 public:
  explicit GpuMemory(CUcontext context) : context_(context) {}

  std::byte* acquire(std::size_t size_bytes) override {
    const CurrentDevice current(context_);
    // Other processes may have eaten into the budget. Modules and handles still need room.
    const std::size_t free_bytes = free_on_current_gpu();
    if (free_bytes < headroom_bytes || size_bytes > free_bytes - headroom_bytes) return nullptr;
    void* data = nullptr;
    const LaunchPass pass;
    if (!check_allocation(cudaMalloc(&data, size_bytes), "cudaMalloc")) return nullptr;
    return static_cast<std::byte*>(data);
  }

  void release(std::byte* data, std::size_t /*size_bytes*/) noexcept override {
    release_in(context_, cudaFree, data, "cudaFree");
  }

 private:
  static constexpr std::size_t headroom_bytes = 512 * mib;

  CUcontext context_;
};

/// Touching huge pages in parallel and registering them is many times faster than cudaHostAlloc.
class PinnedMemory final : public MemorySource {
 public:
  explicit PinnedMemory(CUcontext context, int node = -1) : context_(context), node_(node) {}

  std::byte* acquire(std::size_t size_bytes) override {
    const CurrentDevice current(context_);
    std::byte* data = pages_.acquire(size_bytes);
    if (data == nullptr) return nullptr;
    // A forked child has no use for them, and the fork would have to copy them all.
    madvise(data, size_bytes, MADV_DONTFORK);
    prefer_node(data, size_bytes, node_);
    touch_pages(data, size_bytes);
    const LaunchPass pass;
    const cudaError_t status = cudaHostRegister(data, size_bytes, cudaHostRegisterPortable);
    if (status != cudaSuccess) pages_.release(data, size_bytes);
    return check_allocation(status, "cudaHostRegister") ? data : nullptr;
  }

  void release(std::byte* data, std::size_t size_bytes) noexcept override {
    if (process_is_exiting()) return;
    release_in(context_, cudaHostUnregister, data, "cudaHostUnregister");
    pages_.release(data, size_bytes);
  }

 private:
  CUcontext context_;
  int node_;
  HostPages pages_;
};

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  SPILLWAY_CHECK(cudaDeviceGetAttribute, &value, which, ordinal);
  return value;
}

/// For those that came after CUDA 12.0, whose drivers refuse them.
int attribute_or(int if_unknown, cudaDeviceAttr which, int ordinal) {
  int value = 0;
  const cudaError_t status = cudaDeviceGetAttribute(&value, which, ordinal);
  if (status == cudaErrorInvalidValue) {
    cudaGetLastError();
    return if_unknown;
  }
  check(status, "cudaDeviceGetAttribute");
  return value;
}

MemoryKind memory_kind(int ordinal) {
  if (attribute(cudaDevAttrIntegrated, ordinal) != 0) return MemoryKind::host;
  const int config = attribute_or(cudaDeviceNumaConfigNone, cudaDevAttrNumaConfig, ordinal);
  return config == cudaDeviceNumaConfigNumaNode ? MemoryKind::numa_node : MemoryKind::separate;
}

/// Waking a thread delays a launch by tens of microseconds. Devices that have a core to spare stay
/// awake through a typical step of a loop.
std::chrono::microseconds spin_time(DeviceId id) {
  return 2 * (static_cast<int>(id) + 2) <= host_thread_count() ? 5ms : 0ms;
}

}  // namespace

GPUContext::GPUContext(DeviceId id, int ordinal, bool has_peers)
    : DeviceContext(id, spin_time(id)) {
  keep_children_from_unloading_libraries();
  thread().call([&] { start(ordinal, has_peers); });
}

GPUContext::~GPUContext() {
  thread().call([this] { streams().clear(); });
}

void GPUContext::start(int ordinal, bool has_peers) {
  cudaDeviceProp native{};
  SPILLWAY_CHECK(cudaGetDeviceProperties, &native, ordinal);
  DeviceProperties found{.kind = DeviceKind::cuda,
                         .ordinal = ordinal,
                         .name = fmt::format("cuda:{} ({})", ordinal, &native.name[0]),
                         .processors = attribute(cudaDevAttrMultiProcessorCount, ordinal),
                         .compute_capability = 10 * native.major + native.minor,
                         .memory = memory_kind(ordinal),
                         .host_node = attribute_or(-1, cudaDevAttrHostNumaId, ordinal)};
  require_supported(found);

  CUcontext context = bind_thread_to_gpu(ordinal);
  set_properties(std::move(found));
  device_memory_ = std::make_unique<GpuMemory>(context);
  host_memory_ = std::make_unique<PinnedMemory>(context);
  nearby_host_memory_ = std::make_unique<PinnedMemory>(context, properties().host_node);
  std::vector<std::unique_ptr<Stream>> made(stream_count + (has_peers ? 1 : 0));
  for (auto& stream : made) stream = std::make_unique<CudaStream>(*this, context);
  streams() = std::move(made);
}

std::size_t GPUContext::free_bytes() {
  return thread().call([] { return free_on_current_gpu(); });
}

void GPUContext::require_supported(const DeviceProperties& properties) {
  if (properties.compute_capability >= min_compute_capability) return;
  throw DeviceError{fmt::format(
      "{} has compute capability {}.{}, and Spillway needs {}.{}. Leave it out with "
      "SPILLWAY_DEVICES",
      properties.name, properties.compute_capability / 10, properties.compute_capability % 10,
      min_compute_capability / 10, min_compute_capability % 10)};
}

GpuCensus count_gpus() {
  int driver_version = 0;
  SPILLWAY_CHECK(cudaDriverGetVersion, &driver_version);
  if (driver_version == 0) return {0, "no NVIDIA driver is installed"};
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice || status == cudaErrorStubLibrary) {
    cudaGetLastError();
    return {0, cudaGetErrorString(status)};
  }
  check(status, "cudaGetDeviceCount (SPILLWAY_DEVICES=cpu runs without CUDA)");
  return {count, {}};
}

GpuIdentity identify_gpu(int ordinal) {
  cudaDeviceProp native{};
  SPILLWAY_CHECK(cudaGetDeviceProperties, &native, ordinal);
  return {{&native.uuid.bytes[0], sizeof native.uuid.bytes},
          fmt::format("{:x}:{:x}:{:x}", native.pciDomainID, native.pciBusID, native.pciDeviceID)};
}

std::unique_ptr<DeviceContext> make_gpu_context(DeviceId id, int ordinal, bool has_peers) {
  return std::make_unique<GPUContext>(id, ordinal, has_peers);
}

}  // namespace spillway::device
