#include "runtime/io/host_cells.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "device/host.hpp"

namespace spillway::runtime {
namespace {

/// Splits `count` cells of a block, from its cell `first` on, into runs that are contiguous in the
/// rectangle `wanted` too. Calls `visit(cells skipped, row, column, length)` for each.
template <class Visit>
void for_each_run(const Rect& block, const Rect& wanted, bool rows_join, Index first, Index count,
                  Visit visit) {
  const Index width = block.cols.size();
  if (rows_join && block.cols == wanted.cols) {
    return visit(0, block.rows.begin + first / width, block.cols.begin + first % width, count);
  }
  for (Index row = first / width; row * width < first + count; ++row) {
    const Index shift = row * width - block.cols.begin;
    const Span run = block.cols.overlap(wanted.cols).shifted(shift).overlap({first, first + count});
    if (run.size() <= 0) continue;
    visit(run.begin - first, block.rows.begin + row, run.begin - shift, run.size());
  }
}

template <std::size_t CellBytes>
void scatter(std::byte* to, Index stride, const std::byte* from, Index count) {
  for (Index i = 0; i < count; ++i) {
    std::memcpy(to + i * stride * CellBytes, from + i * CellBytes, CellBytes);
  }
}
constexpr std::array scatters{scatter<1>, scatter<2>, scatter<4>, scatter<8>};

}  // namespace

void HostCells::take(const Rect& block, Index offset, std::span<const std::byte> bytes) const {
  const Index row_stride = turned ? 1 : rect.cols.size();
  const Index col_stride = turned ? rect.rows.size() : 1;
  const auto copy = [&](Index skipped, Index row, Index col, Index length) {
    const Index cell = (row - rect.rows.begin) * row_stride + (col - rect.cols.begin) * col_stride;
    std::byte* target = data + cell * cell_bytes;
    const std::byte* source = bytes.data() + skipped * cell_bytes;
    if (turned) {
      scatters.at(std::countr_zero(static_cast<std::size_t>(cell_bytes)))(target, col_stride,
                                                                          source, length);
    } else {
      device::copy_past_cache(target, source, length * cell_bytes);
    }
  };
  for_each_run(block, rect, !turned, offset / cell_bytes, std::ssize(bytes) / cell_bytes, copy);
}

void HostCells::give(const Rect& block, Index offset, std::span<std::byte> bytes) const {
  const auto copy = [&](Index skipped, Index row, Index col, Index length) {
    const Index cell = (row - rect.rows.begin) * rect.cols.size() + col - rect.cols.begin;
    std::memcpy(bytes.data() + skipped * cell_bytes, data + cell * cell_bytes, length * cell_bytes);
  };
  for_each_run(block, rect, true, offset / cell_bytes, std::ssize(bytes) / cell_bytes, copy);
}

void read_part(scheduler::Scheduler& scheduler, scheduler::Block& block, const Rect& whole,
               const Rect& part, const HostCells& to) {
  const Rect local = part.within(whole);
  const Index first = local.rows.begin * whole.cols.size() + local.cols.begin;
  const Index end = (local.rows.end - 1) * whole.cols.size() + local.cols.end;
  scheduler.read(block, first * to.cell_bytes, (end - first) * to.cell_bytes,
                 [&](Index offset, auto bytes) { to.take(whole, offset, bytes); });
}

scheduler::Memory::Writer writer_of(const HostCells& from, const Rect& whole) {
  return [from, whole](Index offset, auto bytes) { from.give(whole, offset, bytes); };
}

}  // namespace spillway::runtime
