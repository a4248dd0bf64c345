#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "device/deferred.hpp"
#include "device/fork.hpp"
#include "device/memory_source.hpp"
#include "device/stream.hpp"
#include "device/worker.hpp"

namespace spillway::device {

/// A logical device's place in its pool.
enum class DeviceId : int {};

constexpr std::size_t to_index(DeviceId id) { return static_cast<std::size_t>(id); }

enum class DeviceKind { cpu, cuda };

/// What a device's memory is to the operating system.
enum class MemoryKind {
  separate,
  numa_node,  ///< Apart from the host's, but counted with it: Grace with Hopper or Blackwell.
  host        ///< The same RAM: a CPU, or an integrated GPU.
};

struct DeviceProperties {
  DeviceKind kind = DeviceKind::cpu;
  int ordinal = 0;             ///< The physical device; logical devices may share one.
  std::string name;            ///< Such as "cuda:0 (NVIDIA H100 80GB HBM3)".
  int processors = 0;          ///< Multiprocessors, or host threads.
  int compute_capability = 0;  ///< 90 for 9.0; 0 on the CPU.
  MemoryKind memory = MemoryKind::host;
  int host_node = -1;  ///< The host's nearest NUMA node, if it is known.
};

/// Compute streams per device. Independent iterations of a loop use different ones.
inline constexpr int lane_count = 4;

/// One logical device: its thread, its streams and its memory.
class DeviceContext {
 public:
  DeviceContext(const DeviceContext&) = delete;
  DeviceContext& operator=(const DeviceContext&) = delete;
  virtual ~DeviceContext() = default;

  [[nodiscard]] DeviceId id() const { return id_; }
  [[nodiscard]] const DeviceProperties& properties() const { return properties_; }
  [[nodiscard]] ProcessMark process() const { return process_; }

  /// The thread bound to the device. Kernels are launched from it, and only it uses the vendor
  /// libraries' handles.
  [[nodiscard]] Worker& thread() { return thread_; }

  [[nodiscard]] Stream& compute_stream(int lane) { return *streams_.at(2 + lane); }
  [[nodiscard]] Stream& upload_stream() { return *streams_.at(0); }
  [[nodiscard]] Stream& download_stream() { return *streams_.at(1); }
  /// For copies from other devices, which need not wait behind those on the host's slower link.
  [[nodiscard]] Stream& peer_stream() {
    return streams_.size() > stream_count ? *streams_.back() : upload_stream();
  }
  /// For the program's own work. Whoever has reserved it uses its handles.
  [[nodiscard]] Stream& spare_stream() {
    spare_is_used_ = true;
    return *streams_.at(2 + lane_count);
  }

  /// Of the physical device, now.
  [[nodiscard]] virtual std::size_t free_bytes() = 0;
  [[nodiscard]] virtual MemorySource& device_memory() = 0;
  /// Host memory that every device of this kind can copy to and from without waiting.
  [[nodiscard]] virtual MemorySource& host_memory() = 0;
  /// The same, from `host_node` while that has room.
  [[nodiscard]] virtual MemorySource& nearby_host_memory() { return host_memory(); }

  /// Gives each stream a lane. The timeline must outlive the context.
  void trace(Timeline& timeline);
  /// Null unless it is traced.
  [[nodiscard]] Timeline* timeline() const { return timeline_; }

  /// The point after work for one of its streams, which its thread will queue unless someone waits
  /// for that point first. It makes no call to the driver.
  [[nodiscard]] Event defer(Stream& stream, Deferred::Enqueue enqueue) {
    return backlog_.add(thread_, stream, std::move(enqueue));
  }

  /// The point after the work queued or deferred so far on every stream.
  [[nodiscard]] EventSet ends();
  /// Waits for that work before a teardown, when a failed device is as good as an idle one.
  void settle() noexcept;

 protected:
  /// A device that has links adds one, for its peers.
  static constexpr std::size_t stream_count = 3 + lane_count;

  DeviceContext(DeviceId id, std::chrono::microseconds spin)
      : id_(id), thread_("spillway-dev" + std::to_string(to_index(id)), spin) {}

  void set_properties(DeviceProperties properties) { properties_ = std::move(properties); }
  [[nodiscard]] std::vector<std::unique_ptr<Stream>>& streams() { return streams_; }

 private:
  DeviceId id_;
  ProcessMark process_;
  DeviceProperties properties_;
  Timeline* timeline_ = nullptr;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::atomic<bool> spare_is_used_{false};
  Backlog backlog_;
  Worker thread_;
};

}  // namespace spillway::device
