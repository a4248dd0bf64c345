#include "runtime/interop/strided_cells.hpp"

#include <xxhash.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "kernels/types/dispatch.hpp"
#include "runtime/io/host_transfer.hpp"

namespace spillway::runtime {
namespace {

using CopyBox = kernels::BoxProblem::Box;
using CopyAxis = kernels::BoxProblem::Axis;

/// A GPU's kernel counts the cells within a box in 32 bits, so one that reaches further is halved.
void add_within_reach(CopyBox box, std::vector<CopyBox>& boxes) {
  const auto reach_of = [](const CopyAxis& axis) {
    return (axis.extent - 1) * std::abs(axis.from);
  };
  std::erase_if(box.axes, [](const CopyAxis& axis) { return axis.extent == 1; });
  if (box.axes.empty()) box.axes.push_back({1, 1, 1});
  Index reach = 0;
  for (const CopyAxis& axis : box.axes) reach += reach_of(axis);
  if (reach < INT_MAX) return boxes.push_back(std::move(box));
  CopyAxis& longest = *std::ranges::max_element(box.axes, {}, reach_of);
  const Index whole = longest.extent;
  longest.extent = whole / 2;
  add_within_reach(box, boxes);
  box.from += longest.extent * longest.from;
  box.to += longest.extent * longest.to;
  longest.extent = whole - longest.extent;
  add_within_reach(std::move(box), boxes);
}

bool is_row_major(const StridedCells& cells) {
  Index step = 1;
  for (std::size_t axis = cells.strides.size(); axis-- > 0; step *= cells.folding.shape[axis]) {
    if (cells.folding.shape[axis] > 1 && cells.strides[axis] != step) return false;
  }
  return true;
}

/// Fills some bytes of the block that holds `rect`, which start `offset` into it.
template <Index CellBytes>
void gather_cells(const StridedCells& cells, const Rect& rect, Index offset,
                  std::span<std::byte> bytes) {
  const Folding& folding = cells.folding;
  const Index step = cells.strides[folding.inner_axis()];
  const Index end = (offset + std::ssize(bytes)) / CellBytes;
  std::byte* to = bytes.data();
  for (Index next = offset / CellBytes; next < end;) {
    const auto [row, col] = std::div(next, rect.cols.size());
    Index number = (rect.rows.begin + row) * folding.cols + rect.cols.begin + col;
    Index place = 0;
    for (std::size_t axis = folding.shape.size(); axis-- > 0; number /= folding.shape[axis]) {
      place += number % folding.shape[axis] * cells.strides[axis];
    }
    const Index stop = folding.cols == 1 ? end : std::min(end, next + rect.cols.size() - col);
    for (; next < stop; ++next, place += step, to += CellBytes) {
      std::memcpy(to, cells.first + place * CellBytes, CellBytes);
    }
  }
}

}  // namespace

const std::byte* StridedCells::base() const {
  constexpr std::uintptr_t alignment_bytes = 16;
  return first - reinterpret_cast<std::uintptr_t>(first) % alignment_bytes;
}

kernels::BoxProblem StridedCells::copy_of(const Rect& rect) const {
  kernels::BoxProblem problem{type, {}};
  Index filled = 0;
  for (const ArrayBox& part : folding.boxes_of(rect)) {
    CopyBox box{0, (first - base()) / static_cast<Index>(size_of(type)), filled};
    Index inner = part.size();
    filled += inner;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      const Index extent = part.extent[axis];
      box.from += part.start[axis] * strides[axis];
      inner /= extent;
      if (extent == 1) continue;
      if (!box.axes.empty() && box.axes.back().from == strides[axis] * extent) {
        box.axes.back() = {box.axes.back().extent * extent, strides[axis], inner};
      } else {
        box.axes.push_back({extent, strides[axis], inner});
      }
    }
    add_within_reach(std::move(box), problem.boxes);
  }
  return problem;
}

Handle upload_strided(std::string_view operation, const EnginePtr& engine,
                      const StridedCells& cells) {
  const ElementType type = cells.type;
  const Index rows = cells.folding.rows;
  const Index cols = cells.folding.cols;
  const Layout layout = new_layout(operation, *engine, type, rows, cols);
  if (layout.cells() == 0 || is_row_major(cells)) {
    return upload(engine, type, rows, cols, cells.first, layout.cells());
  }
  const auto gather =
      kernels::with_bits(type, []<class Bits>(Bits) { return &gather_cells<sizeof(Bits)>; });
  if (scheduler::Cluster* cluster = engine->together()) {
    std::vector<std::uint64_t> hashes;
    std::vector<std::byte> bytes;
    for (Index block = 0; block < layout.block_count(); ++block) {
      bytes.resize(layout.block(block).cells() * size_of(type));
      gather(cells, layout.block(block), 0, bytes);
      hashes.push_back(XXH3_64bits(bytes.data(), bytes.size()));
    }
    require_same_input(*cluster, operation, type, rows, cols, {std::as_bytes(std::span(hashes))});
  }
  NewMatrix matrix(engine, type, layout);
  engine->on_every_rank("passing a matrix from the host", [&] {
    matrix.write_own([&](const Rect& rect) {
      return [&, rect](Index offset, std::span<std::byte> bytes) {
        gather(cells, rect, offset, bytes);
      };
    });
  });
  return matrix.finish();
}

}  // namespace spillway::runtime
