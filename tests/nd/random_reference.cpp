// The reference's types, and its array.
#include "tests/nd/random_reference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

namespace spillway::test::host {

const std::vector<TypeFacts>& all_types() {
  using enum DTypeKind;
  static const std::vector<TypeFacts> types{{DType::boolean, "bool", boolean, 8},
                                            {DType::uint8, "uint8", unsigned_integer, 8},
                                            {DType::uint16, "uint16", unsigned_integer, 16},
                                            {DType::uint32, "uint32", unsigned_integer, 32},
                                            {DType::uint64, "uint64", unsigned_integer, 64},
                                            {DType::int8, "int8", signed_integer, 8},
                                            {DType::int16, "int16", signed_integer, 16},
                                            {DType::int32, "int32", signed_integer, 32},
                                            {DType::int64, "int64", signed_integer, 64},
                                            {DType::float16, "float16", real, 16, 11, 16},
                                            {DType::bfloat16, "bfloat16", real, 16, 8, 128},
                                            {DType::float32, "float32", real, 32, 24, 128},
                                            {DType::float64, "float64", real, 64, 53, 1024}};
  return types;
}

const TypeFacts& facts(DType type) {
  static const std::vector<TypeFacts> by_number = [] {
    std::vector<TypeFacts> sorted(all_types().size());
    for (const TypeFacts& one : all_types()) sorted.at(static_cast<std::size_t>(one.type)) = one;
    return sorted;
  }();
  return by_number[static_cast<std::size_t>(type)];
}

bool is_real(DType type) { return facts(type).kind == DTypeKind::real; }

Cell highest(DType type) {
  const TypeFacts& is = facts(type);
  if (is.kind == DTypeKind::boolean) return 1;
  if (is_real(type)) return std::ldexp(1 - epsilon(type) / 2, is.top_exponent);
  return std::ldexp(1.0L, is.bits - (is.kind == DTypeKind::signed_integer ? 1 : 0)) - 1;
}

Cell lowest(DType type) {
  if (is_real(type)) return -highest(type);
  return facts(type).kind == DTypeKind::signed_integer ? -highest(type) - 1 : 0;
}

Cell epsilon(DType type) { return std::ldexp(1.0L, 1 - facts(type).digits); }
Cell smallest_normal(DType type) { return std::ldexp(1.0L, 2 - facts(type).top_exponent); }
DType working_type(DType type) { return type == DType::float64 ? type : DType::float32; }

DType promoted(DType first, DType second) {
  // Rows and columns are in the order of `all_types`, and so are the letters.
  static const std::string letters = "?BHILbhilegfd";
  static const std::vector<std::string> table{
      "?BHILbhilegfd", "BBHILhhilegfd", "HHHILiiilfffd", "IIIILlllldddd", "LLLLLdddddddd",
      "bhildbhilegfd", "hhildhhilfffd", "iiildiiildddd", "lllldlllldddd", "eefddefddeffd",
      "ggfddgfddfgfd", "fffddffddfffd", "ddddddddddddd"};
  const auto place = [](DType type) {
    return std::ranges::find(all_types(), type, &TypeFacts::type) - all_types().begin();
  };
  return all_types()[letters.find(table[place(first)][place(second)])].type;
}

Whole low_product(Whole a, Whole b) {
  return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
}

Cell wrapped(Whole value, DType type) {
  if (type == DType::boolean) return value != 0 ? 1 : 0;
  const int spare = 64 - facts(type).bits;
  const std::uint64_t top = static_cast<std::uint64_t>(value) << spare;
  if (facts(type).kind == DTypeKind::unsigned_integer) return static_cast<Cell>(top >> spare);
  return static_cast<Cell>(static_cast<std::int64_t>(top) >> spare);
}

Cell converted(Cell value, DType type) {
  if (type == DType::boolean) return value != 0 ? 1 : 0;
  if (!is_real(type)) return wrapped(static_cast<Whole>(value), type);
  if (type == DType::float64) return static_cast<double>(value);
  if (type == DType::float32) return static_cast<float>(value);
  if (!std::isfinite(value) || value == 0) return value;
  const TypeFacts& is = facts(type);
  const int last_bit = std::max(std::ilogb(value), 2 - is.top_exponent) + 1 - is.digits;
  const Cell nearest = std::ldexp(std::rint(std::ldexp(value, -last_bit)), last_bit);
  return std::ilogb(nearest) >= is.top_exponent ? std::copysign(infinity, value) : nearest;
}

Index size_of(const Shape& shape) {
  constexpr Cell most_cells = 20'000;
  Cell size = 1;
  Cell without_zeros = 1;
  for (const Index extent : shape) {
    size *= static_cast<Cell>(extent);
    without_zeros *= static_cast<Cell>(std::max<Index>(extent, 1));
  }
  if (without_zeros > most_cells || shape.size() > Array::most_axes) throw Unsuitable{};
  return static_cast<Index>(size);
}

bool is_same(Cell a, Cell b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

int axis_among(int number, int ndim) {
  if (number < -ndim || number >= ndim) throw ShapeError("no such axis");
  return number < 0 ? number + ndim : number;
}

HostArray::HostArray(DType cell_type, Shape extents, const std::function<Estimate(Index)>& cell)
    : type(cell_type), shape(std::move(extents)), cells(size_of(shape)) {
  highs = cells;
  for (Index i = 0; i < size(); ++i) {
    const auto [value, slack] = cell(i);
    if (slack == 0 || !std::isfinite(value)) {
      cells[i] = highs[i] = converted(value, type);
    } else {
      cells[i] = std::isinf(slack) ? -slack : converted(value - slack, type);
      highs[i] = std::isinf(slack) ? slack : converted(value + slack, type);
    }
  }
  if (std::ranges::equal(cells, highs, is_same)) highs.clear();
}

HostArray::HostArray(Scalar number) : is_number(true) {
  const std::vector types{DType::boolean, DType::int64, DType::uint64, DType::float64};
  type = types[number.value.index()];
  cells = {std::visit([](auto value) { return static_cast<Cell>(value); }, number.value)};
}

bool HostArray::allows(Index position, Cell cell) const {
  const Cell low = cells[position];
  if (is_exact() || is_same(low, highs[position])) return is_same(cell, low);
  return (low <= cell && cell <= highs[position]) || (low == -infinity && highs[position] == -low);
}

std::vector<std::byte> to_bytes(const HostArray& x) {
  const auto bits_of = [&](Cell cell) -> std::uint64_t {
    const auto single = static_cast<float>(cell);
    switch (x.type) {
      case DType::float64: return std::bit_cast<std::uint64_t>(static_cast<double>(cell));
      case DType::float32: return std::bit_cast<std::uint32_t>(single);
      case DType::bfloat16: return std::bit_cast<std::uint32_t>(single) >> 16U;
      case DType::float16: return float16(single).bits;
      default: return static_cast<std::uint64_t>(static_cast<Whole>(cell));
    }
  };
  const int width = facts(x.type).bits / 8;
  std::vector<std::byte> bytes(x.size() * width);
  for (Index i = 0; i < x.size(); ++i) {
    const std::uint64_t bits = bits_of(x.cells[i]);
    std::memcpy(&bytes[i * width], &bits, width);
  }
  return bytes;
}

Cell cell_from(const std::byte* bytes, DType type) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, facts(type).bits / 8);
  switch (type) {
    case DType::float64: return std::bit_cast<double>(bits);
    case DType::float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DType::bfloat16: return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16U));
    case DType::float16:
      return static_cast<float>(std::bit_cast<float16>(static_cast<std::uint16_t>(bits)));
    case DType::boolean: return static_cast<Cell>(bits);  // A byte above 1 is a fault.
    default: return wrapped(bits, type);
  }
}

DType promoted(const HostArray& a, const HostArray& b) {
  if (a.is_number == b.is_number) return promoted(a.type, b.type);
  const DType array = a.is_number ? b.type : a.type;
  const DType number = a.is_number ? a.type : b.type;
  if (is_real(array) || number == DType::boolean) return array;
  return is_real(number) || array == DType::boolean ? number : array;
}

HostArray cast(const HostArray& x, DType type) {
  if (type == x.type) return x;
  const bool is_whole = !is_real(type) && type != DType::boolean;
  const Cell low = lowest(type);
  const Cell high = highest(type);
  return {type, x.shape, [&](Index i) -> Estimate {
            const Cell cell = x.cells[i];
            if (!is_whole || (std::trunc(cell) >= low && std::trunc(cell) <= high)) return cell;
            if (x.is_number) throw ArgumentError("the number does not fit");
            if (!is_real(x.type)) return cell;
            return type == DType::int64 ? low : unspecified;
          }};
}

}  // namespace spillway::test::host
