#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

namespace spillway::runtime {

/// One object of each type that is asked for, made on first use. It lets the folders above keep
/// state in a runtime without the engine knowing them. Thread-safe.
class Extensions {
 public:
  template <class T, class... Arguments>
  [[nodiscard]] T& get(const Arguments&... arguments) {
    static const std::size_t index = type_count++;
    std::atomic<void*>& slot = slots_.at(index);
    if (slot == nullptr) {
      const std::lock_guard lock(mutex_);
      if (slot == nullptr) slot = owned_.emplace_back(std::make_shared<T>(arguments...)).get();
    }
    return *static_cast<T*>(slot.load());
  }

 private:
  static inline std::atomic<std::size_t> type_count{0};

  std::array<std::atomic<void*>, 16> slots_{};
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> owned_;
};

}  // namespace spillway::runtime
