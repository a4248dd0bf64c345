// New arrays. Only those from the host take memory before they are evaluated. Extents that are
// negative, or whose product is over 2^59, are a `ShapeError`.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <spillway/array/array.hpp>
#include <vector>

namespace spillway {

/// Copies the cells, as `Runtime::from_host` does. A `bool` is a byte, and true unless that is 0.
/// @throws ShapeError unless they fill the shape exactly.
[[nodiscard]] SPILLWAY_API Array from_bytes(Runtime& owner, const Shape& shape, DType type,
                                            std::span<const std::byte> row_major);

/// The same from a vector, an array or a span, whose cells give the type.
template <class Cells>
[[nodiscard]] Array from_host(Runtime& owner, const Shape& shape, const Cells& row_major) {
  using T = detail::ItemOf<Cells>;
  return from_bytes(owner, shape, dtype_of<T>, std::as_bytes(std::span<const T>(row_major)));
}
[[nodiscard]] SPILLWAY_API Array from_host(Runtime& owner, const Shape& shape,
                                           const std::vector<bool>& row_major);

/// With no `type`, that is `bool`, `int64` or `float64`.
/// @throws ArgumentError for a number that a whole type cannot hold.
[[nodiscard]] SPILLWAY_API Array full(Runtime& owner, const Shape& shape, Scalar value,
                                      std::optional<DType> type = {});
[[nodiscard]] SPILLWAY_API Array zeros(Runtime& owner, const Shape& shape,
                                       DType type = DType::float64);
[[nodiscard]] SPILLWAY_API Array ones(Runtime& owner, const Shape& shape,
                                      DType type = DType::float64);

// With the shape of another, and by default its type.
[[nodiscard]] SPILLWAY_API Array full_like(const Array& model, Scalar value,
                                           std::optional<DType> type = {});
[[nodiscard]] SPILLWAY_API Array zeros_like(const Array& model, std::optional<DType> type = {});
[[nodiscard]] SPILLWAY_API Array ones_like(const Array& model, std::optional<DType> type = {});

/// `start`, `start + step` and so on, short of `stop`. They are worked out in `int64`, or in
/// `float64` if any of the three is real, and that is the default type.
/// @throws ArgumentError for a step of 0, or a number that is not finite.
[[nodiscard]] SPILLWAY_API Array arange(Runtime& owner, Scalar start, Scalar stop, Scalar step = 1,
                                        std::optional<DType> type = {});
[[nodiscard]] SPILLWAY_API Array arange(Runtime& owner, Scalar stop,
                                        std::optional<DType> type = {});

struct LinspaceOptions {
  bool endpoint = true;  ///< The last cell is `stop` itself.
  DType type = DType::float64;
};
/// `count` evenly spaced numbers.
[[nodiscard]] SPILLWAY_API Array linspace(Runtime& owner, double start, double stop, Index count,
                                          const LinspaceOptions& options = {});

// Diagonal 0 is the main one, and positive ones lie above it.

/// Ones on a diagonal.
[[nodiscard]] SPILLWAY_API Array eye(Runtime& owner, Index rows, Index cols, Index diagonal = 0,
                                     DType type = DType::float64);
/// Zeros above a diagonal of the last two axes.
[[nodiscard]] SPILLWAY_API Array tril(Array x, Index diagonal = 0);
/// Zeros below it.
[[nodiscard]] SPILLWAY_API Array triu(Array x, Index diagonal = 0);

/// Whether the first two vectors run along the axes 0 and 1, or as x and y along 1 and 0.
enum class GridOrder : unsigned char { xy, ij };
/// Each vector, broadcast along the axes of all the others.
[[nodiscard]] SPILLWAY_API std::vector<Array> meshgrid(std::vector<Array> vectors,
                                                       GridOrder order = GridOrder::xy);

}  // namespace spillway
