// Control over where a matrix's blocks are. No program needs it, and it never changes a result.
// Each function first starts the matrix's pending work, as `eval` does. Each rank acts on the
// blocks that it owns.
#pragma once

#include <memory>
#include <spillway/matrix.hpp>
#include <utility>
#include <vector>

namespace spillway {

/// One block of a matrix, and the places that held a copy of it when it was asked.
struct BlockLocation {
  Range rows{0, 0};
  Range cols{0, 0};
  Bytes size{0};
  std::vector<int> devices{};
  bool on_host = false;
  bool on_disk = false;
  bool on_lender = false;  ///< In memory that another rank lends.
  int rank = 0;            ///< Its owner. Only there do the fields above name any place.
};

/// Keeps a matrix's blocks on their devices until it dies. It holds the value, as a copy would.
class Resident {
 public:
  Resident() = default;

 private:
  template <class T>
  friend Resident keep_resident(const Matrix<T>& matrix);

  explicit Resident(std::shared_ptr<void> pins) : pins_(std::move(pins)) {}

  std::shared_ptr<void> pins_;
};

namespace detail {
SPILLWAY_API void prefetch(const Handle& matrix);
SPILLWAY_API std::shared_ptr<void> pin(const Handle& matrix);
SPILLWAY_API void offload(const Handle& matrix);
SPILLWAY_API std::vector<BlockLocation> locate(const Handle& matrix);
}  // namespace detail

/// Starts to bring the blocks to their devices, as many as fit, and does not wait.
template <class T>
void prefetch(const Matrix<T>& matrix) {
  detail::prefetch(detail::Access::peek(matrix));
}

/// Brings the blocks to their devices and exempts them from eviction. Other work must then fit in
/// what is left.
/// @throws OutOfMemory if they do not fit; none is then held.
template <class T>
[[nodiscard]] Resident keep_resident(const Matrix<T>& matrix) {
  return Resident(detail::pin(detail::Access::peek(matrix)));
}

/// Pushes the blocks out to the host, or to the disk if that is full. Those that are kept resident
/// are copied, and stay.
/// @throws OutOfMemory if neither has room; the matrix is unharmed.
template <class T>
void offload(const Matrix<T>& matrix) {
  detail::offload(detail::Access::peek(matrix));
}

/// Every block, in row-major order; for a sparse matrix, each tile's pattern and then its values.
/// Waits until each has been given a place.
template <class T>
[[nodiscard]] std::vector<BlockLocation> locate(const Matrix<T>& matrix) {
  return detail::locate(detail::Access::peek(matrix));
}

}  // namespace spillway
