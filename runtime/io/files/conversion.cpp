#include "runtime/io/files/conversion.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "kernels/types/dispatch.hpp"

namespace spillway::files {
namespace {

/// As a built-in number other than a `bool`.
template <class From>
auto load_cell(const std::byte* from) {
  if constexpr (std::same_as<From, bool>) {
    return *from == std::byte{0} ? 0 : 1;
  } else {
    From stored{};
    std::memcpy(&stored, from, sizeof stored);
    return +stored;
  }
}

template <class To, class From>
Parsed judge(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (Floating<To>) {
    if constexpr (sizeof(To) < sizeof(float) || (Real<From> && sizeof(To) < sizeof(From))) {
      if (std::isinf(+static_cast<To>(value)) && !std::isinf(value)) return Parsed::out_of_range;
    }
  } else if constexpr (Real<From>) {
    if (value != std::trunc(value)) return Parsed::not_an_integer;
    // The highest number may be no `From`, but the power of two above it is.
    constexpr From beyond = 2 * static_cast<From>(std::uint64_t{1} << (Limits::digits - 1U));
    if (value < static_cast<From>(Limits::lowest()) || value >= beyond) return Parsed::out_of_range;
  } else if (std::cmp_less(value, +Limits::lowest()) || std::cmp_greater(value, +Limits::max())) {
    return Parsed::out_of_range;
  }
  return Parsed::number;
}

template <class From, class To>
Misfit convert_run(const std::byte* from, Index count, std::byte* to, Index step_bytes) {
  for (Index i = 0; i < count; ++i, from += sizeof(From)) {
    const auto value = load_cell<From>(from);
    if (const Parsed parsed = judge<To>(value); parsed != Parsed::number) return {parsed, i};
    const auto cell = static_cast<To>(value);
    std::memcpy(to + i * step_bytes, &cell, sizeof cell);
  }
  return {};
}

template <Index CellBytes>
Misfit copy_run(const std::byte* from, Index count, std::byte* to, Index step_bytes) {
  if (step_bytes == CellBytes) {
    std::memcpy(to, from, count * CellBytes);
    return {};
  }
  for (Index i = 0; i < count; ++i)
    std::memcpy(to + i * step_bytes, from + i * CellBytes, CellBytes);
  return {};
}

/// It holds every value of `T`.
template <class T>
using Widest = std::conditional_t<Floating<T>, double,
                                  std::conditional_t<std::same_as<T, std::uint64_t>, T, Index>>;

}  // namespace

Conversion::Conversion(ElementType from, ElementType to)
    : from_bytes_(static_cast<Index>(size_of(from))) {
  if (from == to && from != ElementType::boolean) {
    finish_ =
        kernels::with_bits(to, []<class Bits>(Bits) -> Loop { return copy_run<sizeof(Bits)>; });
    return;
  }
  kernels::with_any_type(from, [&]<class From>(From) {
    if (kernels::is_working_type(to)) {
      finish_ = kernels::with_type(to, []<class To>(To) -> Loop { return convert_run<From, To>; });
      return;
    }
    if (!std::same_as<From, Widest<From>>) widen_ = convert_run<From, Widest<From>>;
    finish_ = kernels::with_any_type(
        to, []<class To>(To) -> Loop { return convert_run<Widest<From>, To>; });
  });
}

Misfit Conversion::operator()(const std::byte* from, Index count, std::byte* to,
                              Index step_bytes) const {
  if (widen_ == nullptr) return finish_(from, count, to, step_bytes);
  constexpr Index run_cells = 512;
  std::array<std::byte, run_cells * sizeof(Index)>
      wide;  // NOLINT(*-member-init): it is written first
  for (Index done = 0; done < count; done += run_cells) {
    const Index length = std::min(run_cells, count - done);
    std::ignore = widen_(from + done * from_bytes_, length, wide.data(), sizeof(Index));
    const Misfit misfit = finish_(wide.data(), length, to + done * step_bytes, step_bytes);
    if (misfit.parsed != Parsed::number) return {misfit.parsed, done + misfit.position};
  }
  return {};
}

}  // namespace spillway::files
