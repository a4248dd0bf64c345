#include <fmt/format.h>

#include <algorithm>
#include <spillway/array/streams.hpp>

#include "runtime/core/refusal.hpp"
#include "runtime/interop/streams.hpp"
#include "runtime/io/bands.hpp"
#include "runtime/lowering/room.hpp"
#include "runtime/nd/exchange/folding.hpp"
#include "runtime/ops/call.hpp"

namespace spillway {
namespace {

/// Calls the program's `callback` for each box of a band.
template <class Byte, class Callback>
void for_each_box(const char* operation, const runtime::Folding& folding, const runtime::Rect& band,
                  std::span<Byte> cells, const Callback& callback) {
  // Ranks have different boxes, so work that they must do together has no place here.
  runtime::Refusal refusal;
  refusal.set(std::make_exception_ptr(
      ArgumentError{fmt::format("{}: a callback must not compute or read arrays", operation)}));
  const std::size_t cell_bytes = cells.size() / band.cells();
  for (const ArrayBox& box : folding.boxes_of(band)) {
    const std::span<Byte> part = cells.first(box.size() * cell_bytes);
    callback(box, part);
    cells = cells.subspan(part.size());
  }
}

}  // namespace

Array from_boxes(Runtime& owner, const Shape& shape, DType type, const BoxReader& read) {
  using namespace runtime;  // NOLINT(google-build-using-namespace): this is its entry point
  constexpr const char* name = "from_boxes";
  const EnginePtr& engine = detail::StreamAccess::engine(owner);
  const std::size_t size_bytes = nd::checked_size(name, shape) * info_of(type).size_bytes;
  if (!read) throw ArgumentError{"from_boxes: there is no callback"};
  check_capacity(*engine, name, size_bytes, 0);
  if (scheduler::Cluster* cluster = engine->together()) {
    cluster->rounds().mix(static_cast<std::uint64_t>(type));
    for (const Index extent : shape) cluster->rounds().mix(extent);
  }
  const Folding folding = nd::usual_folding(shape);
  const auto read_band = [&](const Rect& band, std::span<std::byte> cells) {
    for_each_box(name, folding, band, cells, read);
    if (type != DType::boolean) return;
    for (std::byte& flag : cells) flag = std::min(flag, std::byte{1});
  };
  const Layout layout = new_layout(name, *engine, type, folding.rows, folding.cols);
  return nd::wrap(
      name, {from_bands(engine, "calling from_boxes", type, layout, BandWidth::any, read_band),
             nd::usual_frame(shape)});
}

void to_boxes(const Array& array, const BoxWriter& write, BoxReceivers receivers) {
  using namespace runtime;  // NOLINT(google-build-using-namespace): this is its entry point
  constexpr const char* name = "to_boxes";
  constexpr std::string_view doing = "calling to_boxes";
  const CallScope scope(name, {&nd::matrix_in(name, array)});
  if (!write) throw ArgumentError{"to_boxes: there is no callback"};
  const Folding folding = nd::usual_folding(array.shape());
  const Handle matrix = nd::spread_in(nd::open(name, array), nd::usual_frame(folding.shape));
  matrix.node->engine()->refuse_if_posing(name);
  const auto write_band = [&](const Rect& band, std::span<const std::byte> cells) {
    for_each_box(name, folding, band, cells, write);
  };
  if (receivers == BoxReceivers::every_rank) return to_own_bands(matrix, doing, write_band);
  to_bands_in_order(matrix, doing, BandWidth::any, write_band);
}

}  // namespace spillway
