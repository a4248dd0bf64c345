#include <algorithm>

#include "device/cuda/status.hpp"
#include "device/sizes.hpp"
#include "kernels/product/tiles/launches.hpp"
#include "kernels/product/tiles/pipeline.cuh"

namespace spillway::kernels::cuda {
namespace {

using device::ceil_div;

struct FloatJob {
  FloatProduct product;
  const std::byte* packed;
  float* parts;  ///< Room for the result of each, or null if there is one.
  int part_count, part_terms, block_rows, down, across;
};

struct FloatTable {
  static constexpr unsigned most = 16;

  FloatJob jobs[most];
};

std::size_t packed_bytes(const FloatProduct& product) {
  return device::aligned(product.shape().packed_bytes(product.k, product.n));
}

template <int Cols>
__device__ __forceinline__ void store_tile(TileCells<float, Cols>& tile, float* corner, int rows,
                                           int cols, int leading, bool accumulate) {
  using Cells = TileCells<float, Cols>;
  EACH(turn, 2) {
    if (Cells::row(turn) >= rows) continue;
    float* row = corner + Int{Cells::row(turn)} * leading;
    // The old cells are all read first, so that the reads overlap.
    EACH(slot, Cells::slots) EACH(i, 4) {
      const int col = Cells::col(slot) + i;
      if (accumulate && col < cols) tile.at(turn, slot, i) += row[col];
    }
    EACH(slot, Cells::slots) {
      const int col = Cells::col(slot);
      const auto cell = [&](int i) { return tile.at(turn, slot, i); };
      if (leading % 4 != 0) {
        EACH(i, 4) if (col + i < cols) row[col + i] = cell(i);
      } else if (col < cols) {
        *reinterpret_cast<float4*>(row + col) = {cell(0), cell(1), cell(2), cell(3)};
      }
    }
  }
}

template <int Cols>
__global__ void __launch_bounds__(TileShape::threads + TileShape::feeders, 1)
    multiply_floats(const __grid_constant__ FloatTable table) {
  const FloatJob& job = table.jobs[blockIdx.y];
  const FloatProduct& product = job.product;
  const int part = blockIdx.x / (job.down * job.across);
  if (part >= job.part_count) return;
  const int2 place = place_in_bands(blockIdx.x % (job.down * job.across), job.down, job.across);
  const TileRange range{place.x * job.block_rows, min(product.m, (place.x + 1) * job.block_rows),
                        place.y * Cols,           min(product.n, (place.y + 1) * Cols),
                        part * job.part_terms,    min(product.k, (part + 1) * job.part_terms)};
  TilePipeline<float, Cols> pipeline(range);
  const auto feed = [&](TileFeeder<float, Cols>& feeder, int top, int left) {
    feeder.template product<Cols, false>(product.left, job.packed, product.k, top, left);
  };
  if (!pipeline.start(feed)) return;
  float* to = job.parts ? job.parts + Int{part} * product.m * product.n : product.output;
  for (int top = range.first_row; top < range.end_row; top += TileShape::rows) {
    TileCells<float, Cols> tile;
    pipeline.template multiply<false>(tile, product.left, product.right, top, range.first_col);
    store_tile(tile, to + Int{top} * product.n + range.first_col, range.end_row - top,
               range.end_col - range.first_col, product.n, product.accumulate && !job.parts);
  }
}

__global__ void add_float_parts(const __grid_constant__ FloatTable table) {
  const FloatJob& job = table.jobs[blockIdx.y];
  const Int cells = Int{job.product.m} * job.product.n;
  const int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (!job.parts || cell >= cells) return;
  double sum = job.product.accumulate ? job.product.output[cell] : 0;
#pragma unroll 8
  for (int part = 0; part < job.part_count; ++part) sum += job.parts[part * cells + cell];
  job.product.output[cell] = static_cast<float>(sum);
}

FloatJob job_of(const FloatProduct& product, const std::byte* packed) {
  const TileShape shape = product.shape();
  const int slabs = ceil_div(shape.slabs(product.k), product.parts());
  const int parts = ceil_div(shape.slabs(product.k), slabs);
  const int block_rows = shape.tiles_per_block(product.tiles(), product.k) * TileShape::rows;
  return {product,
          packed,
          parts > 1 ? reinterpret_cast<float*>(product.scratch + packed_bytes(product)) : nullptr,
          parts,
          slabs * shape.depth(),
          block_rows,
          ceil_div(product.m, block_rows),
          shape.across(product.n)};
}

/// Their tiles are equally wide.
void launch_alike(cudaStream_t stream, const FloatProduct* products, unsigned count) {
  const TileShape shape = products[0].shape();
  std::vector<Packing> packings;
  for (unsigned i = 0; i < count; ++i) {
    packings.push_back({products[i].right, products[i].scratch, products[i].k, products[i].n});
  }
  pack_right_operands(stream, shape, packings);
  FloatTable table{};
  dim3 grid(1, count);
  unsigned parted_cells = 0;
  for (unsigned i = 0; i < count; ++i) {
    const FloatJob& job = table.jobs[i] = job_of(products[i], packings[i].to);
    grid.x = std::max<unsigned>(grid.x, job.down * job.across * job.part_count);
    if (job.parts) parted_cells = std::max<unsigned>(parted_cells, job.product.m * job.product.n);
  }
  const auto kernel = shape.cols == 32   ? multiply_floats<32>
                      : shape.cols == 64 ? multiply_floats<64>
                                         : multiply_floats<128>;
  SPILLWAY_CHECK(cudaFuncSetAttribute, kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                 shape.shared_bytes());
  kernel<<<grid, TileShape::threads + TileShape::feeders, shape.shared_bytes(), stream>>>(table);
  if (parted_cells > 0) {
    add_float_parts<<<dim3(ceil_div(parted_cells, 256U), count), 256, 0, stream>>>(table);
  }
  device::check(cudaGetLastError(), "the kernel for float products");
}

}  // namespace

long FloatProduct::tiles() const { return long{ceil_div(m, TileShape::rows)} * shape().across(n); }

int FloatProduct::parts() const {
  constexpr int fewest_slabs = 8;
  if (!may_cut_sum) return 1;
  return static_cast<int>(std::max(
      1L, std::min<long>(TileShape::processors / tiles(), shape().slabs(k) / fewest_slabs)));
}

std::size_t FloatProduct::scratch_bytes() const {
  return packed_bytes(*this) + (parts() > 1 ? sizeof(float) * parts() * m * n : 0);
}

void launch_float_products(cudaStream_t stream, const std::vector<FloatProduct>& products) {
  for (std::size_t first = 0, count = 0; first < products.size(); first += count) {
    for (count = 1; first + count < products.size() && count < FloatTable::most; ++count) {
      if (products[first + count].shape().cols != products[first].shape().cols) break;
    }
    launch_alike(stream, &products[first], count);
  }
}

}  // namespace spillway::kernels::cuda
