#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>

#include "device/context.hpp"
#include "device/sizes.hpp"

namespace spillway::device {

/// Owns one allocation of a memory source, which must outlive it.
class Storage {
 public:
  Storage() = default;
  /// @throws OutOfMemory if the source has no room.
  Storage(MemorySource& source, std::size_t size_bytes);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  Storage(Storage&& other) noexcept;
  Storage& operator=(Storage&& other) noexcept;
  ~Storage();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size_bytes() const { return size_bytes_; }

 private:
  MemorySource* source_ = nullptr;
  std::byte* data_ = nullptr;
  std::size_t size_bytes_ = 0;
};

enum class Fill { none, zeros };

/// A typed array on a device, outside any budget. Its operations wait until they are done; work
/// that a caller queues on `data()` must finish before the buffer dies.
template <class T>
  requires std::is_trivially_copyable_v<T>
class Buffer {
 public:
  /// @throws ArgumentError if the size overflows, OutOfMemory if the device has no room.
  Buffer(DeviceContext& context, std::size_t count, Fill fill = Fill::none)
      : context_(&context), storage_(context.device_memory(), checked_bytes(count, sizeof(T))) {
    if (fill == Fill::zeros && count != 0) {
      context.upload_stream().zero(storage_.data(), storage_.size_bytes());
      context.upload_stream().synchronize();
    }
  }

  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(storage_.data()); }
  [[nodiscard]] std::size_t size() const { return storage_.size_bytes() / sizeof(T); }

  /// Offsets count elements. Like the other copies, @throws ShapeError if a range does not fit.
  void copy_in(std::span<const T> from, std::size_t offset = 0) {
    check_span("copy_in", offset, from.size(), size());
    transfer(context_->upload_stream(), data() + offset, from.data(), from.size());
  }

  void copy_out(std::span<T> to, std::size_t offset = 0) const {
    check_span("copy_out", offset, to.size(), size());
    transfer(context_->download_stream(), to.data(), data() + offset, to.size());
  }

  /// `from` may be on any device of the same pool. The two ranges must not overlap.
  void copy_from(const Buffer& from, std::size_t from_offset, std::size_t offset,
                 std::size_t count) {
    check_span("copy_from, source", from_offset, count, from.size());
    check_span("copy_from, destination", offset, count, size());
    transfer(context_->peer_stream(), data() + offset, from.data() + from_offset, count);
  }

 private:
  static void transfer(Stream& stream, T* to, const T* from, std::size_t count) {
    if (count == 0) return;
    stream.copy(to, from, count * sizeof(T));
    stream.synchronize();
  }

  DeviceContext* context_;
  Storage storage_;
};

}  // namespace spillway::device
