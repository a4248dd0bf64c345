// Bytes for other ranks. They run the same program on the same kind of machine, so values travel
// as they lie in memory.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <spillway/errors.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace spillway::device {

using Message = std::vector<std::byte>;

/// A message from each rank, in a few buffers however many there are.
class Messages {
 public:
  using Bytes = std::span<const std::byte>;

  Messages() = default;
  /// The only one.
  explicit Messages(const Message& message) {
    std::byte* copy = add_buffer(message.size());
    std::ranges::copy(message, copy);
    views_.emplace_back(copy, message.size());
  }

  /// Room for messages to lie in. It is not cleared.
  [[nodiscard]] std::byte* add_buffer(std::size_t size_bytes) {
    // NOLINTNEXTLINE(*-c-arrays)
    return buffers_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size_bytes)).get();
  }
  void resize(std::size_t count) { views_.resize(count); }
  /// Takes up to that much off the start of each.
  void skip(std::size_t size_bytes) {
    for (Bytes& view : views_) view = view.subspan(std::min(size_bytes, view.size()));
  }

  [[nodiscard]] std::size_t size() const { return views_.size(); }
  [[nodiscard]] Bytes& operator[](std::size_t rank) { return views_[rank]; }
  [[nodiscard]] Bytes operator[](std::size_t rank) const { return views_[rank]; }
  [[nodiscard]] auto begin() const { return views_.begin(); }
  [[nodiscard]] auto end() const { return views_.end(); }

 private:
  std::vector<std::unique_ptr<std::byte[]>> buffers_;  // NOLINT(*-c-arrays)
  std::vector<Bytes> views_;
};

class Packer {
 public:
  template <class T>
    requires std::is_trivially_copyable_v<T>
  Packer& put(const T& value) {
    return append(std::as_bytes(std::span(&value, 1)));
  }
  Packer& put_text(std::string_view text) {
    return put(text.size()).append(std::as_bytes(std::span(text)));
  }
  /// The reader must know how many there are.
  Packer& append(std::span<const std::byte> bytes) {
    std::ranges::copy(bytes, extend(bytes.size()).begin());
    return *this;
  }
  /// Room for bytes, to be filled before the next call.
  [[nodiscard]] std::span<std::byte> extend(std::size_t size_bytes) {
    message_.resize(message_.size() + size_bytes);
    return std::span(message_).last(size_bytes);
  }

  [[nodiscard]] std::size_t size() const { return message_.size(); }
  [[nodiscard]] Message take() { return std::move(message_); }

 private:
  Message message_;
};

class Unpacker {
 public:
  explicit Unpacker(std::span<const std::byte> message) : rest_(message) {}

  template <class T>
  [[nodiscard]] T get() {
    std::array<std::byte, sizeof(T)> bytes{};
    std::copy_n(next(sizeof(T)).data(), sizeof(T), bytes.begin());
    return std::bit_cast<T>(bytes);
  }
  [[nodiscard]] std::string get_text() {
    const auto bytes = next(get<std::size_t>());
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  [[nodiscard]] std::span<const std::byte> next(std::size_t size_bytes) {
    if (size_bytes > rest_.size()) {
      throw RemoteError{"a message from another rank is too short: is it the same program?"};
    }
    return std::exchange(rest_, rest_.subspan(size_bytes)).first(size_bytes);
  }

  [[nodiscard]] bool done() const { return rest_.empty(); }

 private:
  std::span<const std::byte> rest_;
};

}  // namespace spillway::device
