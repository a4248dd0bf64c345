// `fork` copies a runtime's memory, with its locks as they happen to be, and none of its threads.
// So the child may neither use nor destroy what it has inherited.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

namespace spillway::device {

/// The forks between the process that loaded the library and this one.
extern std::atomic<int> fork_depth;

/// Remembers the process that made it.
class ProcessMark {
 public:
  [[nodiscard]] bool inherited() const noexcept {
    return depth_ != fork_depth.load(std::memory_order_relaxed);
  }
  /// @throws ArgumentError, which starts with `operation`, if it is inherited.
  void check(std::string_view operation) const {
    if (inherited()) refuse(operation);
  }

 private:
  [[noreturn]] static void refuse(std::string_view operation);

  int depth_ = fork_depth.load(std::memory_order_relaxed);
};

/// Lives while the runtime calls the program's code. A child that is forked there has nothing to
/// return to, and would wait for ever. If it leaves that code it is told so, and terminates.
class ForkBarrier {
 public:
  /// `code` is a literal, such as "a parfor body".
  explicit ForkBarrier(const char* code) : code_(code) {}
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
  ~ForkBarrier();

 private:
  const char* code_;
  ProcessMark process_;
};

/// An allocator that leaves its objects as they are in a forked child.
template <class T>
struct ProcessAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  ProcessAllocator() = default;
  template <class Other>
  explicit ProcessAllocator(const ProcessAllocator<Other>& other) : process(other.process) {}

  [[nodiscard]] T* allocate(std::size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* memory, std::size_t count) noexcept {
    if (!process.inherited()) std::allocator<T>().deallocate(memory, count);
  }
  template <class Object>
  void destroy(Object* object) noexcept {
    if (!process.inherited()) std::destroy_at(object);
  }

  bool operator==(const ProcessAllocator& /*other*/) const { return true; }

  ProcessMark process;
};

/// As `std::make_shared`, but only this process ever destroys the object.
template <class T, class... Arguments>
[[nodiscard]] std::shared_ptr<T> make_process_owned(Arguments&&... arguments) {
  return std::allocate_shared<T>(ProcessAllocator<T>(), std::forward<Arguments>(arguments)...);
}

/// This process's one `T`; a forked child gets a new one. It is never destroyed, so static
/// destructors may use it.
template <class T>
[[nodiscard]] T& process_wide() {
  struct Entry {
    ProcessMark process;
    T value;
  };
  static std::atomic<Entry*> current{nullptr};
  Entry* known = current;
  while (known == nullptr || known->process.inherited()) {
    auto fresh = std::make_unique<Entry>();
    if (current.compare_exchange_strong(known, fresh.get())) return fresh.release()->value;
  }
  return known->value;
}

}  // namespace spillway::device
