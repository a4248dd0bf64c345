#include <array>
#include <stdexcept>
#include <utility>

#include "kernels/fused/cpu/strip_loops.hpp"
#include "kernels/fused/cpu/vector_math.hpp"
#include "kernels/machine/cpu_vectors.hpp"
#include "kernels/types/dispatch.hpp"
#include "kernels/types/functions.hpp"
#include "kernels/types/random.hpp"

namespace spillway::kernels::cpu {
namespace {

template <Operation Op, class From, class To>
SPILLWAY_LOOP void map_loop(void* to, const void* a, const void* b, const void* c,
                            std::size_t count, MapLoop::Routine /*routine*/) {
  auto* result = static_cast<To*>(to);
  const auto* x = static_cast<const From*>(a);
  [[maybe_unused]] const auto* y = static_cast<const From*>(b);
  [[maybe_unused]] const auto* z = static_cast<const From*>(c);
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
    if constexpr (Op == Operation::cast) {
      result[i] = convert<To>(x[i]);
    } else if constexpr (is_random(Op)) {
      result[i] = draw<Op, To>(x[i], y[i], z[i]);
    } else if constexpr (arity(Op) == 1) {
      result[i] = apply<Op>(x[i]);
    } else if constexpr (arity(Op) == 2) {
      result[i] = apply<Op>(x[i], y[i]);
    } else {
      result[i] = apply<Op>(x[i], y[i], z[i]);
    }
  }
}

template <Operation Op, class T, bool NarrowFirst>
SPILLWAY_LOOP void row_map_loop(void* to, const void* wide, const void* narrow, Index rows,
                                Index cols) {
  for (Index row = 0; row < rows; ++row) {
    T* result = static_cast<T*>(to) + row * cols;
    const T* x = static_cast<const T*>(wide) + row * cols;
    const T y = static_cast<const T*>(narrow)[row];
#pragma omp simd
    for (Index i = 0; i < cols; ++i)
      result[i] = NarrowFirst ? apply<Op>(y, x[i]) : apply<Op>(x[i], y);
  }
}

template <Operation Op, class T>
RowMapLoop ordered_row_map_loop(bool narrow_first) {
  return narrow_first ? widest<row_map_loop<Op, T, true>>() : widest<row_map_loop<Op, T, false>>();
}

template <class T>
RowMapLoop row_map_loop_for(Operation operation, bool narrow_first) {
  if constexpr (is_real<T>) {
    if (operation == Operation::divide)
      return ordered_row_map_loop<Operation::divide, T>(narrow_first);
  }
  switch (operation) {
    case Operation::add: return widest<row_map_loop<Operation::add, T, false>>();
    case Operation::multiply: return widest<row_map_loop<Operation::multiply, T, false>>();
    case Operation::subtract: return ordered_row_map_loop<Operation::subtract, T>(narrow_first);
    default: return nullptr;
  }
}

template <class T>
constexpr bool is_working = std::same_as<T, Int> || std::floating_point<T>;

/// `T` is an arithmetic type.
template <Operation Op, class T>
MapLoop loop_if_defined() {
  if constexpr (!takes(Op, is_real<T>)) {
    return {};
  } else if constexpr (facts_of(Op).price != Price::cheap || !is_working<T>) {
    return {map_loop<Op, T, T>};  // It is rare, or goes a cell at a time in any instruction set.
  } else {
    return {widest<map_loop<Op, T, T>>()};
  }
}

template <class T, std::size_t... Op>
constexpr auto loop_table(std::index_sequence<Op...> /*operations*/) {
  return std::array{&loop_if_defined<static_cast<Operation>(Op), T>...};
}

template <class T>
MapLoop function_loop(Operation operation) {
  static constexpr auto table =
      loop_table<T>(std::make_index_sequence<static_cast<std::size_t>(Operation::cast)>{});
  return table.at(static_cast<std::size_t>(operation))();
}

/// One side is a working type, so the loops are not as many as the pairs of types.
MapLoop cast_loop(ElementType from, ElementType to) {
  return with_any_type(from, [&]<class From>(From) {
    return with_any_type(to, []<class To>(To) -> MapLoop {
      if constexpr (is_working<From> || is_working<To>) {
        return {widest<map_loop<Operation::cast, From, To>>()};
      } else {
        return {};
      }
    });
  });
}

MapLoop draw_loop(Operation operation, ElementType to) {
  return with_type(to, [&]<class To>(To) -> MapLoop {
    if (operation == Operation::uniform) return {widest<map_loop<Operation::uniform, Int, To>>()};
    if constexpr (is_real<To>) return {map_loop<Operation::normal, Int, To>};
    return {};
  });
}

MapLoop plain_loop(Operation operation, ElementType from, ElementType to) {
  if (operation == Operation::cast) return cast_loop(from, to);
  if (is_random(operation))
    return from == ElementType::int64 ? draw_loop(operation, to) : MapLoop{};
  if (from != to) return {};
  if (from == ElementType::uint64) return function_loop<Word>(operation);
  return with_type(from, [&]<class T>(T) { return function_loop<T>(operation); });
}

}  // namespace

MapLoop find_map_loop(Operation operation, ElementType from, ElementType to) {
  const MapLoop loop = plain_loop(operation, from, to);
  if (!loop) throw std::logic_error{"this operation is not defined on these types"};
  const MapLoop quicker = find_vector_math(operation, from);
  return quicker ? quicker : loop;
}

RowMapLoop find_row_map_loop(Operation operation, ElementType type, bool narrow_first) {
  if (!is_working_type(type)) return nullptr;
  return with_type(type, [&]<class T>(T) { return row_map_loop_for<T>(operation, narrow_first); });
}

}  // namespace spillway::kernels::cpu
