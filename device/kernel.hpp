// How work reaches a stream. The kernels implement this and the scheduler calls it, so neither
// needs to know the other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "device/stream.hpp"

namespace spillway::device {

/// One problem for a kernel, with the addresses that its blocks have on the device.
struct Launch {
  std::shared_ptr<const void> arguments;
  std::vector<std::byte*> inputs;
  std::vector<std::byte*> outputs;
  std::byte* scratch = nullptr;
  /// Host memory, for a kernel that `gives_verdict`. Those of a batch lie side by side.
  std::int64_t* verdict = nullptr;

  template <class Arguments>
  [[nodiscard]] const Arguments& arguments_as() const {
    return *static_cast<const Arguments*>(arguments.get());
  }
};

class Kernel : public std::enable_shared_from_this<Kernel> {
 public:
  static constexpr std::size_t largest_batch = 64;

  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  /// For reports and errors.
  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Queues independent problems, from the device's thread. Each gets the bits that it would get
  /// alone.
  virtual void launch(Stream& stream, std::vector<Launch> batch) const = 0;

  /// The most problems that are worth passing to `launch` at once, up to `largest_batch`.
  [[nodiscard]] virtual std::size_t batch_limit() const { return 1; }

  /// Whether a smaller block size would not make its task smaller.
  [[nodiscard]] virtual bool takes_whole_operand() const { return false; }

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
};

}  // namespace spillway::device
