#pragma once

#include <array>
#include <cstddef>
#include <memory>

namespace spillway::runtime {

/// An allocator by which each thread keeps the memory of the last objects that it freed. A loop
/// builds and drops its graph in bursts of dozens of nodes, which overflow `malloc`'s own cache.
template <class T>
class Recycler {
 public:
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t most_kept = 0;  // Reuse would hide a use after free.
#else
  static constexpr std::size_t most_kept = 128;
#endif

  Recycler() = default;
  template <class Other>
  explicit Recycler(const Recycler<Other>& /*other*/) {}

  [[nodiscard]] T* allocate(std::size_t count) {
    Shelf* kept = shelf();
    if (count != 1 || kept == nullptr || kept->size == 0)
      return std::allocator<T>().allocate(count);
    return kept->objects.at(--kept->size);
  }

  void deallocate(T* object, std::size_t count) noexcept {
    Shelf* kept = shelf();
    if (count != 1 || kept == nullptr || kept->size == most_kept) {
      return std::allocator<T>().deallocate(object, count);
    }
    kept->objects.at(kept->size++) = object;
  }

  bool operator==(const Recycler&) const = default;

 private:
  struct Shelf {
    std::array<T*, most_kept> objects{};
    std::size_t size = 0;

    Shelf() = default;
    Shelf(const Shelf&) = delete;
    Shelf& operator=(const Shelf&) = delete;
    ~Shelf() {
      closed = true;
      while (size > 0) std::allocator<T>().deallocate(objects.at(--size), 1);
    }
  };

  /// Null once the thread is ending: static and thread-local matrices may outlive the shelf.
  static Shelf* shelf() {
    if (closed) return nullptr;
    thread_local Shelf own;
    return &own;
  }

  static inline thread_local bool closed = false;
};

}  // namespace spillway::runtime
