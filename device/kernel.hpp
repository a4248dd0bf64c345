// How work reaches a stream. The kernels implement this and the scheduler calls it, so neither
// needs to know the other.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "device/stream.hpp"

namespace spillway::device {

/// Where some blocks lie on a device. As many as a fused kernel takes need no allocation.
class Addresses {
 public:
  Addresses() = default;
  Addresses(std::initializer_list<std::byte*> addresses) {
    for (std::byte* address : addresses) push_back(address);
  }

  void push_back(std::byte* address) {
    if (size_ < few_.size()) {
      few_[size_] = address;
    } else {
      if (many_.empty()) many_.assign(few_.begin(), few_.end());
      many_.push_back(address);
    }
    ++size_;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::byte* const* data() const {
    return many_.empty() ? few_.data() : many_.data();
  }
  [[nodiscard]] std::byte* const* begin() const { return data(); }
  [[nodiscard]] std::byte* const* end() const { return data() + size_; }
  [[nodiscard]] std::byte* operator[](std::size_t index) const { return data()[index]; }

 private:
  std::size_t size_ = 0;
  std::vector<std::byte*> many_;
  std::array<std::byte*, 12> few_{};
};

/// Numbers that may change while a call's arguments are used again: a fused program's scalars.
using Parameters = std::shared_ptr<const std::vector<std::uint64_t>>;

/// One problem for a kernel, with the addresses that its blocks have on the device.
struct Launch {
  std::shared_ptr<const void> arguments;
  Addresses inputs{};
  Addresses outputs{};
  std::byte* scratch = nullptr;
  /// Host memory, for a kernel that `gives_verdict`. Those of a batch lie side by side.
  std::int64_t* verdict = nullptr;
  Parameters parameters{};

  template <class Arguments>
  [[nodiscard]] const Arguments& arguments_as() const {
    return *static_cast<const Arguments*>(arguments.get());
  }
};

class Kernel : public std::enable_shared_from_this<Kernel> {
 public:
  static constexpr std::size_t largest_batch = 256;
  static constexpr std::size_t largest_verdict_batch = 64;

  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  /// For reports and errors.
  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Queues independent problems, from the device's thread. Each gets the bits that it would get
  /// alone.
  virtual void launch(Stream& stream, std::vector<Launch> batch) const = 0;

  /// The most problems that are worth passing to `launch` at once, up to `largest_batch`, or
  /// `largest_verdict_batch` if it `gives_verdict`.
  [[nodiscard]] virtual std::size_t batch_limit() const { return 1; }

  /// Whether a smaller block size would not make its task smaller.
  [[nodiscard]] virtual bool takes_whole_operand() const { return false; }

  /// Whether it does nothing but write its outputs, so that every rank may run one problem.
  [[nodiscard]] virtual bool is_pure() const { return true; }

  /// Whether the data can make a problem fail. If so, its outputs are unusable until it has run
  /// and `check` has accepted what it wrote to `Launch::verdict`.
  [[nodiscard]] virtual bool gives_verdict() const { return false; }
  virtual void check(std::int64_t /*verdict*/) const {}
};

/// A kernel with everything that it needs but addresses.
struct Call {
  std::shared_ptr<const Kernel> kernel;
  std::shared_ptr<const void> arguments;
  std::size_t scratch_bytes = 0;
  Parameters parameters{};
};

}  // namespace spillway::device
