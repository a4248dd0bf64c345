#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/io/host_transfer.hpp"
#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

runtime::EnginePtr engine_of(Runtime& owner) {
  return detail::Access::peek(owner.zeros<double>(0, 0)).node->engine();
}

Array filled(const char* operation, const runtime::EnginePtr& engine, const Dimensions& frame,
             const Scalar& value, DType type) {
  const std::uint64_t bits = checked_bits(operation, value, type);
  const runtime::array::Move sides = sides_of(frame);
  const runtime::Layout layout =
      runtime::new_layout(operation, *engine, type, sides.rows, sides.cols);
  return wrap(operation, {runtime::make_constant(engine, type, layout, bits), frame});
}

Array counting(const char* operation, Runtime& owner, Index count) {
  checked_size(operation, {count});
  return wrap(operation,
              from_matrix(runtime::make_iota(engine_of(owner), count), {count}, {0}, {}));
}

/// How far each cell of a matrix is above the main diagonal.
Array heights(const char* operation, Runtime& owner, Index rows, Index cols) {
  return counting(operation, owner, cols) - expand_dims(counting(operation, owner, rows), 1);
}

Array heights_in(const char* operation, const Array& x) {
  check_ndim_at_least(operation, x, 2);
  Runtime owner = runtime_of(x);
  return heights(operation, owner, x.extent(-2), x.extent(-1));
}

__extension__ using WideInteger = __int128;

WideInteger whole(const Scalar& number) {
  return std::visit([](auto value) { return static_cast<WideInteger>(value); }, number.value);
}

Index at_most_too_many(double count) { return static_cast<Index>(std::clamp(count, 0.0, 0x1p62)); }

}  // namespace

Array from_bytes(Runtime& owner, const Shape& shape, DType type,
                 std::span<const std::byte> row_major) {
  const auto count = static_cast<std::size_t>(checked_size("from_host", shape));
  const DTypeInfo cell = info_of(type);
  if (row_major.size() != count * cell.size_bytes) {
    throw ShapeError{fmt::format(
        "from_host: the shape {} has {} cells of {}, but there are {}", text_of(shape), count,
        cell.name, static_cast<double>(row_major.size()) / static_cast<double>(cell.size_bytes))};
  }
  const auto is_stray = [](std::byte flag) { return flag > std::byte{1}; };
  if (type == DType::boolean && std::ranges::any_of(row_major, is_stray)) {
    return from_bytes(owner, shape, DType::uint8, row_major).cast(type);
  }
  const Dimensions frame = usual_frame(shape);
  const runtime::array::Move sides = sides_of(frame);
  return wrap("from_host", {runtime::upload(engine_of(owner), type, sides.rows, sides.cols,
                                            row_major.data(), count),
                            frame});
}

Array from_host(Runtime& owner, const Shape& shape, const std::vector<bool>& row_major) {
  const std::vector<unsigned char> flags(row_major.begin(), row_major.end());
  return from_bytes(owner, shape, DType::boolean, std::as_bytes(std::span(flags)));
}

Array full(Runtime& owner, const Shape& shape, Scalar value, std::optional<DType> type) {
  checked_size("full", shape);
  return filled("full", engine_of(owner), usual_frame(shape), value,
                type.value_or(own_type(value)));
}

Array zeros(Runtime& owner, const Shape& shape, DType type) { return full(owner, shape, 0, type); }
Array ones(Runtime& owner, const Shape& shape, DType type) { return full(owner, shape, 1, type); }

// It lies as the model does, so that the two combine without moving.
Array full_like(const Array& model, Scalar value, std::optional<DType> type) {
  const Shaped cells = open("full_like", model);
  const bool is_plain = std::ranges::none_of(cells.axes, is_broadcast);
  return filled("full_like", cells.engine(), is_plain ? cells.axes : usual_frame(cells.shape()),
                value, type.value_or(cells.type()));
}

Array zeros_like(const Array& model, std::optional<DType> type) {
  return full_like(model, 0, type);
}
Array ones_like(const Array& model, std::optional<DType> type) { return full_like(model, 1, type); }

Array arange(Runtime& owner, Scalar start, Scalar stop, Scalar step, std::optional<DType> type) {
  const std::array numbers{as_double(start), as_double(stop), as_double(step)};
  if (numbers[2] == 0 || !std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); })) {
    throw ArgumentError{fmt::format("arange: it cannot count from {} to {} in steps of {}",
                                    numbers[0], numbers[1], numbers[2])};
  }
  const auto is_real = [](const Scalar& number) { return own_type(number) == DType::float64; };
  if (is_real(start) || is_real(stop) || is_real(step)) {
    const Index count = at_most_too_many(std::ceil((numbers[1] - numbers[0]) / numbers[2]));
    return (counting("arange", owner, count) * numbers[2] + numbers[0])
        .cast(type.value_or(DType::float64));
  }
  const WideInteger reach = whole(stop) - whole(start) + whole(step) - (numbers[2] > 0 ? 1 : -1);
  const auto count =
      static_cast<Index>(std::clamp<WideInteger>(reach / whole(step), 0, Index{1} << 62U));
  const WideInteger last = whole(start) + (count - 1) * whole(step);
  const DType wanted = type.value_or(DType::int64);
  const bool is_beyond_index = count > 0 && std::max(whole(start), last) > all.end;
  for (const WideInteger end : {whole(start), last}) {
    if (count == 0) break;
    std::ignore = checked_bits(
        "arange",
        end < 0 ? Scalar(static_cast<Index>(end)) : Scalar(static_cast<std::uint64_t>(end)),
        wanted);
  }
  Array cells = counting("arange", owner, count);
  // Both wrap around as the cells do.
  if (whole(step) != 1) cells = std::move(cells) * static_cast<Index>(whole(step));
  if (whole(start) != 0) cells = std::move(cells) + static_cast<Index>(whole(start));
  return (is_beyond_index ? cells.cast(DType::uint64) : cells).cast(wanted);
}

Array arange(Runtime& owner, Scalar stop, std::optional<DType> type) {
  return arange(owner, 0, stop, 1, type);
}

Array linspace(Runtime& owner, double start, double stop, Index count,
               const LinspaceOptions& options) {
  const Array positions = counting("linspace", owner, count);
  const Index steps = std::max<Index>(options.endpoint ? count - 1 : count, 1);
  const double scale = std::isfinite(stop - start) ? 1 : 2;
  const double step = (stop / scale - start / scale) / static_cast<double>(steps);
  const Array cells = where(positions == steps, stop, (positions * step + start / scale) * scale);
  return (is_integer(options.type) ? floor(cells) : cells).cast(options.type);
}

Array eye(Runtime& owner, Index rows, Index cols, Index diagonal, DType type) {
  checked_size("eye", {rows, cols});
  return (heights("eye", owner, rows, cols) == diagonal).cast(type);
}

Array tril(Array x, Index diagonal) {
  Array is_kept = heights_in("tril", x) <= diagonal;
  return where(std::move(is_kept), std::move(x), false);
}

Array triu(Array x, Index diagonal) {
  Array is_kept = heights_in("triu", x) >= diagonal;
  return where(std::move(is_kept), std::move(x), false);
}

std::vector<Array> meshgrid(std::vector<Array> vectors, GridOrder order) {
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    check_together("meshgrid", vectors[0], vectors[i]);
    if (vectors[i].ndim() != 1) {
      throw ShapeError{
          fmt::format("meshgrid: operand {} is {}, not a vector", i, describe(vectors[i]))};
    }
    Shape shape(vectors.size(), 1);
    const bool swaps = order == GridOrder::xy && i < 2 && vectors.size() > 1;
    shape[swaps ? 1 - i : i] = vectors[i].size();
    checked_size("meshgrid", shape);
    vectors[i] = reshape(std::move(vectors[i]), shape);
  }
  return broadcast_arrays(std::move(vectors));
}

}  // namespace spillway
