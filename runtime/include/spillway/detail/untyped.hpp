// The untyped entry points behind the inline API. Not for use by programs.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <spillway/detail/operations.hpp>
#include <spillway/export.hpp>
#include <spillway/range.hpp>
#include <spillway/types.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace spillway::detail {

class Node;
class Engine;

template <class T>
struct TagOf;
#define SPILLWAY_TAG(name, Cell, ...)                       \
  template <>                                               \
  struct TagOf<Cell> {                                      \
    static constexpr ElementType value = ElementType::name; \
  };
SPILLWAY_ELEMENT_TYPES(SPILLWAY_TAG)
#undef SPILLWAY_TAG

template <Element T>
inline constexpr ElementType element_type = TagOf<T>::value;

/// A value, or its transpose.
struct Handle {
  std::shared_ptr<Node> node;
  bool transposed = false;
};

/// A matrix or a number, as an argument of a cell-wise operation.
struct Operand {
  Handle matrix;
  bool is_number = false;
  std::uint64_t bits = 0;
};

/// Orders the starts of loops and the making of collectors within this process.
SPILLWAY_API extern std::atomic<std::uint64_t> latest_serial;

/// When a matrix variable was made, and the last `parfor` iteration to change it.
struct ChangeMark {
  std::uint64_t made = std::is_constant_evaluated() ? 0 : latest_serial.load();
  std::uint64_t loop = 0;
  Index iteration = 0;
};

/// False if the caller's loop forbids the change, which fails that loop.
SPILLWAY_API bool may_change(ChangeMark& mark, const Handle& old) noexcept;
/// The same, but throws at once.
SPILLWAY_API void check_change(ChangeMark& mark, const Handle& old);
/// False if the caller's loop spans ranks and the variable is from outside it, which fails that
/// loop.
SPILLWAY_API bool may_move_from(const ChangeMark& mark) noexcept;

/// Moves from a variable, which keeps its value if a loop forbids that. Only a variable that is
/// older than some loop costs a call.
inline Handle release(Handle& handle, const ChangeMark& mark) noexcept {
  const bool is_old = mark.made < latest_serial.load(std::memory_order_relaxed);
  if (is_old && !may_move_from(mark)) return handle;
  return std::move(handle);
}

SPILLWAY_API Index rows(const Handle& matrix);
SPILLWAY_API Index cols(const Handle& matrix);
SPILLWAY_API Handle transpose(Handle matrix);
SPILLWAY_API Handle slice(Handle matrix, Range rows, Range cols);
SPILLWAY_API void set(Handle& matrix, Range rows, Range cols, Handle value);
SPILLWAY_API Handle cast(Handle matrix, ElementType type);
SPILLWAY_API Handle stack(std::vector<Handle> parts, bool vertically);
SPILLWAY_API Handle diag(Handle matrix);

SPILLWAY_API Handle unary(Operation operation, Handle matrix);
SPILLWAY_API Handle binary(Operation operation, Operand left, Operand right);
SPILLWAY_API Handle where(Handle condition, ElementType type, Operand if_true, Operand if_false);
SPILLWAY_API Handle reduce(Reduction reduction, Handle matrix, Axis axis, Index ddof = 0);
SPILLWAY_API Handle matmul(Handle left, Handle right);
SPILLWAY_API Handle norm(Handle matrix, Axis axis, double order);
SPILLWAY_API Handle logsumexp(Handle matrix, Axis axis);
SPILLWAY_API Handle softmax(Handle matrix);
SPILLWAY_API Handle clip(Handle matrix, Operand low, Operand high);
SPILLWAY_API Handle stddev(Handle matrix, Axis axis, Index ddof);
/// `any`, or with `wants_all`, `all_of`.
SPILLWAY_API Handle test_cells(Handle matrix, Axis axis, bool wants_all);

SPILLWAY_API Handle draw_with(const std::shared_ptr<Engine>& engine, Operation distribution,
                              ElementType type, Index rows, Index cols,
                              std::vector<Operand> parameters, std::uint64_t seed);
SPILLWAY_API Handle random_choice(const std::shared_ptr<Engine>& engine, Index rows, Index cols,
                                  const Handle& weights, std::uint64_t seed);
SPILLWAY_API Handle random_subset(const std::shared_ptr<Engine>& engine, Index count,
                                  const Handle& weights, std::uint64_t seed);

SPILLWAY_API bool is_sparse(const Handle& matrix);
SPILLWAY_API Handle to_dense(const Handle& matrix);
SPILLWAY_API Handle to_sparse(const Handle& matrix);
SPILLWAY_API Handle from_coo(Index rows, Index cols, const Handle& row, const Handle& col,
                             const Handle& value);
SPILLWAY_API Handle one_hot(const Handle& labels, Index classes, ElementType type);
SPILLWAY_API void read_csr(const Handle& matrix, std::vector<Index>& offsets,
                           std::vector<Index>& columns,
                           const std::function<void(std::span<const std::byte>)>& append_values);

SPILLWAY_API void eval(const std::vector<const Handle*>& results);
SPILLWAY_API void prepare_pages(void* unused, std::size_t size_bytes);
/// A vector to read cells into. That of `bool` has no bytes to point at.
template <class T>
using Room = std::vector<std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>>;
template <class T>
std::vector<T> as_vector(Room<T> cells) {
  if constexpr (std::is_same_v<T, bool>) {
    return {cells.begin(), cells.end()};
  } else {
    return cells;
  }
}
template <class T>
Room<T> room_for(Index count) {
  Room<T> cells;
  cells.reserve(static_cast<std::size_t>(count));
  prepare_pages(cells.data(), cells.capacity() * sizeof(T));
  cells.resize(static_cast<std::size_t>(count));
  return cells;
}
SPILLWAY_API void read_all(const Handle& matrix, void* row_major, std::size_t count);
SPILLWAY_API void read_local_rows(const Handle& matrix, Index local_rows,
                                  const std::function<void*()>& make_room);
SPILLWAY_API void read_item(const Handle& matrix, void* cell);
SPILLWAY_API void read_cell(const Handle& matrix, Index row, Index col, void* cell);
SPILLWAY_API Index count_nonzero(const Handle& matrix);
SPILLWAY_API std::string to_string(const Handle& matrix);

[[noreturn]] SPILLWAY_API void throw_number_out_of_range(const std::string& number,
                                                         ElementType type);

}  // namespace spillway::detail
