// Copies a table of boxes at once. Cells that are neighbours on both sides move in packs of up to
// 16 bytes, and those that are neighbours along different axes are turned in shared memory.
#include <algorithm>

#include "device/cuda/cuda_stream.hpp"
#include "device/sizes.hpp"
#include "kernels/machine/unrolled.cuh"
#include "kernels/moves/boxes.hpp"
#include "kernels/moves/problems.hpp"
#include "kernels/types/portable.hpp"

namespace spillway::kernels::moves {
namespace {

using device::Launch;

constexpr int box_threads = 256;
constexpr int packs_per_thread = 4;
constexpr int turned_side = 32;
static_assert(turned_side * turned_side == box_threads * packs_per_thread);

/// A block has at most 2^30 cells, so these hold any step in it.
struct PackAxis {
  unsigned extent;
  int from, to;
};

struct PackBox {
  const std::byte* from;
  std::byte* to;
  /// The innermost first. If it `is_turned`, the second is the input's innermost.
  PackAxis axes[BoxProblem::most_axes];
  unsigned packs, first_block;
  unsigned char axis_count, pack_bytes;
  bool is_turned;
};

struct BoxTable {
  static constexpr int most_boxes = 16;

  PackBox boxes[most_boxes];
  int box_count = 0;
  unsigned block_count = 0;

  void add(BoxProblem::Box box, Index cell_bytes, const Launch& job);
};

/// The cells of a pack, as a power of two.
Index pack_cells(const BoxProblem::Box& box, Index cell_bytes) {
  const BoxProblem::Axis& inner = box.axes.back();
  if (inner.from != 1 || inner.to != 1) return 1;
  Index alignment = 16 / cell_bytes | inner.extent | box.from | box.to;
  for (std::size_t i = 0; i + 1 < box.axes.size(); ++i) {
    alignment |= box.axes[i].from | box.axes[i].to;
  }
  return alignment & -alignment;
}

void BoxTable::add(BoxProblem::Box box, Index cell_bytes, const Launch& job) {
  PackBox& packed = boxes[box_count++];
  packed.from = job.inputs[box.input] + box.from * cell_bytes;
  packed.to = job.outputs[0] + box.to * cell_bytes;
  const Index width = pack_cells(box, cell_bytes);
  packed.pack_bytes = static_cast<unsigned char>(width * cell_bytes);
  packed.packs = static_cast<unsigned>(box.cells() / width);
  packed.axis_count = static_cast<unsigned char>(box.axes.size());
  const std::size_t last = box.axes.size() - 1;
  const std::size_t turned = box.turned_axis();
  packed.is_turned =
      turned != last && std::min(box.axes[turned].extent, box.axes[last].extent) >= 8;
  if (packed.is_turned) std::swap(box.axes[turned], box.axes[last - 1]);
  for (std::size_t i = 0; i <= last; ++i) {
    const auto [extent, from, to] = box.axes[last - i];
    const Index steps = i == 0 ? 1 : width;
    packed.axes[i] = {static_cast<unsigned>(extent * steps / width), static_cast<int>(from / steps),
                      static_cast<int>(to / steps)};
  }
  packed.first_block = block_count;
  if (!packed.is_turned) {
    block_count += device::ceil_div<Index>(packed.packs, box_threads * packs_per_thread);
    return;
  }
  const Index cols = packed.axes[0].extent;
  const Index rows = packed.axes[1].extent;
  block_count += packed.packs / (rows * cols) * device::ceil_div<Index>(rows, turned_side) *
                 device::ceil_div<Index>(cols, turned_side);
}

/// Where a pack lies, in the input and in the output, that has this number along the axes from
/// `first` on.
__device__ int2 place_of(const PackBox& box, int first, unsigned number) {
  int2 place{0, 0};
  for (int i = first; i < box.axis_count; ++i) {
    const PackAxis axis = box.axes[i];
    const unsigned rest = i + 1 == box.axis_count ? 0 : number / axis.extent;
    const auto position = static_cast<int>(number - rest * axis.extent);
    place.x += position * axis.from;
    place.y += position * axis.to;
    number = rest;
  }
  return place;
}

template <class Pack>
__device__ void copy_in_order(const PackBox& box, unsigned block) {
  const unsigned first = block * packs_per_thread * box_threads + threadIdx.x;
  Pack packs[packs_per_thread];
  int places[packs_per_thread];
  EACH(i, packs_per_thread) {
    const int2 place = place_of(box, 0, min(first + i * box_threads, box.packs - 1));
    packs[i] = reinterpret_cast<const Pack*>(box.from)[place.x];
    places[i] = place.y;
  }
  EACH(i, packs_per_thread) {
    if (first + i * box_threads < box.packs) reinterpret_cast<Pack*>(box.to)[places[i]] = packs[i];
  }
}

template <class Cell>
__device__ void copy_by_tiles(const PackBox& box, unsigned block, Word* room) {
  constexpr int lines = box_threads / turned_side;
  auto* tile = reinterpret_cast<Cell(*)[turned_side + 1]>(room);
  const PackAxis cols = box.axes[0];
  const PackAxis rows = box.axes[1];
  const unsigned across = (cols.extent - 1) / turned_side + 1;
  const unsigned down = (rows.extent - 1) / turned_side + 1;
  const int left = static_cast<int>(block % across) * turned_side;
  const int top = static_cast<int>(block / across % down) * turned_side;
  const int2 corner = place_of(box, 2, block / across / down);
  const Cell* from = reinterpret_cast<const Cell*>(box.from) + corner.x;
  Cell* to = reinterpret_cast<Cell*>(box.to) + corner.y;
  const auto lane = static_cast<int>(threadIdx.x % turned_side);
  const auto line = static_cast<int>(threadIdx.x / turned_side);
  const int last_row = static_cast<int>(rows.extent) - 1;
  const int last_col = static_cast<int>(cols.extent) - 1;

  Cell cells[packs_per_thread];
  EACH(i, packs_per_thread) {
    cells[i] = from[min(top + lane, last_row) * rows.from +
                    min(left + line + i * lines, last_col) * cols.from];
  }
  EACH(i, packs_per_thread) tile[line + i * lines][lane] = cells[i];
  __syncthreads();
  EACH(i, packs_per_thread) {
    const int row = line + i * lines;
    if (top + row > last_row || left + lane > last_col) continue;
    to[(top + row) * rows.to + (left + lane) * cols.to] = tile[lane][row];
  }
}

template <class Cell>
__device__ void copy_box(const PackBox& box, unsigned block, Word* room) {
  box.is_turned ? copy_by_tiles<Cell>(box, block, room) : copy_in_order<Cell>(box, block);
}

__global__ void __launch_bounds__(box_threads) copy_boxes(const __grid_constant__ BoxTable table) {
  __shared__ Word room[turned_side * (turned_side + 1)];
  int own = table.box_count - 1;
  while (table.boxes[own].first_block > blockIdx.x) --own;
  const PackBox& box = table.boxes[own];
  const unsigned block = blockIdx.x - box.first_block;
  switch (box.pack_bytes) {
    case 1: return copy_box<unsigned char>(box, block, room);
    case 2: return copy_box<unsigned short>(box, block, room);
    case 4: return copy_box<unsigned>(box, block, room);
    case 8: return copy_box<Word>(box, block, room);
    default: return copy_in_order<uint4>(box, block);
  }
}

class CudaBoxes final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return BoxProblem::kernel_name; }
  [[nodiscard]] std::size_t batch_limit() const override { return BoxTable::most_boxes; }

  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    BoxTable table{};
    const auto flush = [&] {
      if (table.box_count == 0) return;
      copy_boxes<<<table.block_count, box_threads, 0,
                   static_cast<device::CudaStream&>(stream).native()>>>(table);
      table = {};
    };
    for (const Launch& job : batch) {
      const auto& problem = job.arguments_as<BoxProblem>();
      for (const BoxProblem::Box& box : problem.boxes) {
        if (table.box_count == BoxTable::most_boxes) flush();
        table.add(box, static_cast<Index>(size_of(problem.type)), job);
      }
    }
    flush();
    device::check(cudaGetLastError(), name());
  }
};

}  // namespace

std::shared_ptr<const device::Kernel> make_cuda_boxes() { return std::make_shared<CudaBoxes>(); }

}  // namespace spillway::kernels::moves
