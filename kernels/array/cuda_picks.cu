// Picks lines for a table of blocks at once, in packs of up to 16 bytes.
#include <algorithm>

#include "device/cuda/cuda_stream.hpp"
#include "kernels/array/picks.hpp"
#include "kernels/registry.hpp"

namespace spillway::kernels::array {
namespace {

constexpr int picking_threads = 256;

/// Its steps are in bytes: to the next line, and to the next pack of one.
struct PackedLines {
  std::byte* data;
  Index line_step, pack_step;
};

struct Pick {
  Numbers names;
  Index name_step, first_name;
  PackedLines to;
  BandFinder finder;
  int first_band, first_block;
  unsigned lines, packs;
  short pack_bytes;
  bool along;  ///< A line's packs are neighbours in the result.
};

struct PickTable {
  static constexpr int most_picks = 12;
  static constexpr int most_bands = 96;
  static_assert(most_bands >= PickLines::most_bands);

  Pick picks[most_picks];
  PackedLines bands[most_bands];
  int pick_count = 0, band_count = 0, block_count = 0;

  [[nodiscard]] bool has_room_for(const PickLines& problem) const {
    return pick_count < most_picks && band_count + problem.more_bands.size() < most_bands;
  }

  void add(const PickLines& problem, Index cell_bytes, const Launch& job) {
    // The low bits of all that a pack must divide.
    Index alignment = 16 | problem.lines.length * cell_bytes;
    const auto lines_in = [&](std::byte* block, Strides strides) {
      alignment |= (strides.offset | strides.row | (strides.col == 1 ? 0 : 1)) * cell_bytes;
      return PackedLines{block + strides.offset * cell_bytes, strides.row * cell_bytes,
                         strides.col};
    };
    PackedLines to = lines_in(job.outputs[0], problem.to);
    const int first_band = band_count;
    for_each_band(problem, [&](std::size_t i, Strides strides) {
      bands[band_count++] = lines_in(job.inputs[1 + i], strides);
    });
    const Index pack_bytes = alignment & -alignment;
    to.pack_step *= pack_bytes;
    for (int i = first_band; i < band_count; ++i) bands[i].pack_step *= pack_bytes;
    const Index packs = problem.lines.length * cell_bytes / pack_bytes;
    const Index name_bytes = problem.has_short_names ? sizeof(unsigned) : sizeof(Index);
    picks[pick_count++] = {
        {job.inputs[0] + problem.names.offset * name_bytes, problem.has_short_names},
        problem.names.row,
        problem.first_name,
        to,
        BandFinder(problem),
        first_band,
        block_count,
        static_cast<unsigned>(problem.count),
        static_cast<unsigned>(packs),
        static_cast<short>(pack_bytes),
        problem.to.col == 1};
    block_count += device::ceil_div<Index>(problem.count * packs, picking_threads);
  }
};

__global__ void __launch_bounds__(picking_threads)
    pick_packs(const __grid_constant__ PickTable table) {
  int own = table.pick_count - 1;
  while (table.picks[own].first_block > blockIdx.x) --own;
  const Pick& pick = table.picks[own];
  const unsigned number = (blockIdx.x - pick.first_block) * picking_threads + threadIdx.x;
  if (number >= pick.lines * pick.packs) return;
  const unsigned inner = pick.along ? pick.packs : pick.lines;
  const unsigned line = pick.along ? number / inner : number % inner;
  const unsigned pack = pick.along ? number % inner : number / inner;
  const Index source = pick.names.get(line * pick.name_step) - pick.first_name;
  if (!pick.finder.has(source)) return;
  const PackedLines band = table.bands[pick.first_band + pick.finder.band_of(source)];
  const std::byte* from = band.data + source * band.line_step + pack * band.pack_step;
  std::byte* to = pick.to.data + line * pick.to.line_step + pack * pick.to.pack_step;
  const auto copy = [&](auto bits) {
    using Bits = decltype(bits);
    *reinterpret_cast<Bits*>(to) = *reinterpret_cast<const Bits*>(from);
  };
  if (pick.pack_bytes < 4) return pick.pack_bytes == 2 ? copy(short{}) : copy(char{});
  pick.pack_bytes == 16 ? copy(uint4{}) : pick.pack_bytes == 8 ? copy(Word{}) : copy(0U);
}

class Picks final : public device::Kernel {
 public:
  [[nodiscard]] std::string_view name() const override { return PickLines::kernel_name; }
  [[nodiscard]] std::size_t batch_limit() const override { return PickTable::most_picks; }

  void launch(device::Stream& stream, std::vector<Launch> batch) const override {
    for (auto job = batch.begin(); job != batch.end();) {
      PickTable table{};
      for (; job != batch.end(); ++job) {
        const auto& [type, problem] = job->arguments_as<Typed<PickLines>>();
        if (!table.has_room_for(problem)) break;
        table.add(problem, size_of(type), *job);
      }
      if (table.block_count == 0) continue;
      pick_packs<<<table.block_count, picking_threads, 0,
                   static_cast<device::CudaStream&>(stream).native()>>>(table);
    }
    device::check(cudaGetLastError(), name());
  }
};

}  // namespace

std::shared_ptr<const device::Kernel> make_cuda_picks() { return std::make_shared<Picks>(); }

}  // namespace spillway::kernels::array
