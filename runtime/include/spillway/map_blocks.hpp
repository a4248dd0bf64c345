// A program's own code, on each block of a matrix.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <spillway/device_stream.hpp>
#include <spillway/matrix.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace spillway {

/// Row-major cells in a device's memory. It may be passed to a kernel by value.
template <class T>
struct BlockView {
  T* data = nullptr;
  Index rows = 0, cols = 0;
  Index stride = 0;                    ///< Cells from one row to the next.
  Index first_row = 0, first_col = 0;  ///< Where it lies in its matrix.

  [[nodiscard]] constexpr T& operator()(Index row, Index col) const {
    return data[row * stride + col];
  }
};

/// The stream on which one call of a callback queues its work.
class BlockContext : public DeviceStream {
 public:
  /// Device memory of `MapOptions::scratch` bytes, for this call's work alone.
  [[nodiscard]] std::span<std::byte> scratch() const { return scratch_; }

 private:
  friend struct detail::StreamAccess;

  BlockContext(void* stream, std::span<std::byte> scratch)
      : DeviceStream(stream), scratch_(scratch) {}

  std::span<std::byte> scratch_;
};

struct MapOptions {
  /// The result's width. If set, every block spans whole rows, and the inputs may differ in width.
  std::optional<Index> cols{};
  Bytes scratch{0};
  std::string name = "map_blocks";  ///< For reports and errors.
};

/// An input that every call sees all of, such as a model's weights. It must fit one device.
template <Element T>
struct Whole {
  using value_type = T;

  explicit Whole(Matrix<T> operand) : matrix(std::move(operand)) {}

  Matrix<T> matrix;
};

namespace detail {

struct MapInput {
  Handle matrix;
  bool whole = false;
};
template <class T>
MapInput map_input(const Matrix<T>& matrix) {
  return {Access::peek(matrix)};
}
template <class T>
MapInput map_input(const Whole<T>& whole) {
  return {Access::peek(whole.matrix), true};
}

/// The result's view, and then the inputs'.
using RawViews = std::span<const BlockView<std::byte>>;
SPILLWAY_API Handle map_blocks(const MapOptions& options, ElementType type,
                               const std::vector<MapInput>& inputs,
                               const std::function<void(BlockContext&, RawViews)>& callback);

template <class T>
BlockView<T> typed(const BlockView<std::byte>& raw) {
  return {
      reinterpret_cast<T*>(raw.data), raw.rows, raw.cols, raw.stride, raw.first_row, raw.first_col};
}

}  // namespace detail

/// Calls `callback(context, out, in...)` for each block of a new dense matrix, where `out` is a
/// `BlockView<U>` that it must fill, and each `in` a `BlockView<const T>` of the same rectangle of
/// an input. `U` is by default the first input's type. Sparse inputs are made dense.
///
/// The runtime places the blocks, holds them still and evicts them as for any operation. On a GPU
/// the callback queues work on `context.stream()` and need not wait for it; on a CPU device it does
/// the work. Calls come from several threads at once, each on one rank, and must not compute or
/// read matrices. All have returned when this does, and what one throws leaves this call.
/// @throws ShapeError if the inputs' extents differ.
template <class U = void, class Callback, class T, class... More>
[[nodiscard]] auto map_blocks(const MapOptions& options, const Callback& callback,
                              const Matrix<T>& first, const More&... more) {
  using Out = std::conditional_t<std::is_void_v<U>, T, U>;
  const auto call = [&]<std::size_t... I>(BlockContext& context, detail::RawViews views,
                                          std::index_sequence<I...>) {
    callback(context, detail::typed<Out>(views[0]), detail::typed<const T>(views[1]),
             detail::typed<const typename More::value_type>(views[2 + I])...);
  };
  return detail::Access::wrap<Out>(detail::map_blocks(
      options, detail::element_type<Out>, {detail::map_input(first), detail::map_input(more)...},
      [&](BlockContext& context, detail::RawViews views) {
        call(context, views, std::index_sequence_for<More...>{});
      }));
}

template <class U = void, class Callback, class T, class... More>
[[nodiscard]] auto map_blocks(const Callback& callback, const Matrix<T>& first,
                              const More&... more) {
  return map_blocks<U>(MapOptions{}, callback, first, more...);
}

}  // namespace spillway
