#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "device/context.hpp"
#include "device/peers.hpp"

namespace spillway::device {

/// The GPUs that a setting names: "auto", "cpu", "cuda" or a list such as "cuda:0,2". None means
/// the CPU.
/// @throws ArgumentError for a bad setting, DeviceError if CUDA is asked for and cannot start.
std::vector<int> select_gpus(std::string_view devices);

/// The contexts of a process: `split` logical devices for each physical one, all of one kind.
class ContextPool {
 public:
  struct Return {
    ContextPool* pool;
    void operator()(DeviceContext* context) const;
  };
  /// The sole use of a context, until this dies. The pool must outlive it.
  using Lease = std::unique_ptr<DeviceContext, Return>;

  static constexpr int max_split = 64;

  /// @throws ArgumentError for a bad split, DeviceError if a GPU cannot start.
  ContextPool(const std::vector<int>& gpus, int split, bool peer_access = true);
  ContextPool(std::string_view devices, int split) : ContextPool(select_gpus(devices), split) {}
  ContextPool(const ContextPool&) = delete;
  ContextPool& operator=(const ContextPool&) = delete;
  /// Waits for the work that is queued.
  ~ContextPool();

  [[nodiscard]] std::size_t size() const { return contexts_.size(); }
  [[nodiscard]] DeviceKind kind() const { return contexts_.front()->properties().kind; }
  [[nodiscard]] DeviceContext& operator[](std::size_t index) const { return *contexts_.at(index); }
  [[nodiscard]] const std::vector<PeerLink>& peer_links() const { return peer_links_; }

  /// The first free context. Waits until there is one.
  [[nodiscard]] Lease reserve();
  /// Null if every context is reserved.
  [[nodiscard]] Lease try_reserve();

 private:
  Lease take_first_free();

  std::vector<std::unique_ptr<DeviceContext>> contexts_;
  std::vector<PeerLink> peer_links_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<bool> reserved_;
};

}  // namespace spillway::device
