#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace spillway::scheduler {

/// A block's bytes on another rank: in memory that it lends, or in the original of a replica.
struct FarCopy {
  int rank = 0;
  std::uint64_t key = 0;
  bool is_loan = false;
};

/// Other ranks, as a tier. Thread-safe.
class FarMemory {
 public:
  FarMemory() = default;
  FarMemory(const FarMemory&) = delete;
  FarMemory& operator=(const FarMemory&) = delete;
  virtual ~FarMemory() = default;

  // These do not wait.
  [[nodiscard]] virtual bool has_lenders() const = 0;
  /// Whether it is worth asking.
  [[nodiscard]] virtual bool may_lend(std::size_t size_bytes) = 0;
  virtual void give_back(const FarCopy& loan) = 0;

  /// Nothing if every lender is full.
  [[nodiscard]] virtual std::optional<FarCopy> borrow(std::size_t size_bytes) = 0;
  virtual void write(const FarCopy& loan, std::size_t offset, std::span<const std::byte> bytes) = 0;
  /// @throws the original's failure, or RemoteError if the ranks have parted.
  virtual void read(const FarCopy& copy, std::size_t offset, std::span<std::byte> bytes) = 0;
};

}  // namespace spillway::scheduler
