#include "kernels/product/method.hpp"

#include <algorithm>
#include <utility>

#include "kernels/fused/program.hpp"
#include "kernels/product/tiles/shape.hpp"

namespace spillway::kernels {
namespace {

cuda::TileShape shape_for(ElementType type, Index cols) {
  return cuda::TileShape::for_result(static_cast<int>(size_of(type)), static_cast<int>(cols));
}

bool suits_hopper(const ProductBlock& product, std::size_t block_bytes) {
  const auto [type, rows, inner, cols, all_cells, is_short] = product;
  if (is_short && (inner < 48 || cols <= 32)) return false;
  // Past these, storing the result costs less than the library's kernel gains. A narrow one only
  // waits for its left operand.
  const Index longest_inner = type == ElementType::float32 || cols <= 32 ? 1024 : 128;
  // Less work than this would not repay a compilation, nor the launch that packs an operand.
  const bool is_large = all_cells >= (Index{1} << 27U) / (inner + 64);
  // A long sum with few tiles must be cut into parts to fill the card.
  const bool is_spread = inner <= 256 || all_cells / std::min<Index>(cols, 128) >= 128 * 128;
  if (inner > longest_inner || rows < 384 || !is_large || !is_spread) return false;
  const auto shape = shape_for(type, cols);
  return std::cmp_less_equal(shape.packed_bytes(static_cast<int>(inner), static_cast<int>(cols)),
                             2 * block_bytes);
}

}  // namespace

ProductMethod product_method_of(const device::ContextPool& pool) {
  if (pool.kind() != device::DeviceKind::cuda) return ProductMethod::strips;
  for (std::size_t i = 0; i < pool.size(); ++i) {
    if (pool[i].properties().compute_capability != 90) return ProductMethod::library;
  }
  return ProductMethod::hopper;
}

bool is_worth_tiling(ProductMethod method, const ProductBlock& product, std::size_t block_bytes) {
  switch (method) {
    case ProductMethod::library: return false;
    // With more terms, a strip's columns of the right operand would not stay in the cache.
    case ProductMethod::strips:
      return !product.is_short && product.inner <= 256 && product.rows >= 16;
    case ProductMethod::hopper: return suits_hopper(product, block_bytes);
  }
  return false;
}

bool can_tile_short_product(ElementType type, Index inner) {
  return type == ElementType::float64 && inner > 8;
}

bool is_worth_ending_rows(ProductMethod method, const ProductBlock& product,
                          std::size_t block_bytes) {
  const auto [type, rows, inner, cols, all_cells, is_short] = product;
  const auto shape = shape_for(type, cols);
  // The result is stored, so it should be well under the operand that no longer is.
  return method == ProductMethod::hopper && !is_short && cols <= shape.cols && rows >= 384 &&
         inner >= std::max<Index>(2 * cols, 64) &&
         std::cmp_less_equal(shape.packed_bytes(static_cast<int>(inner), shape.cols), block_bytes);
}

bool can_end_cols(ElementType type, Index cols, std::span<const int> widths) {
  const auto shape = shape_for(type, std::min(cols, Program::narrow_tile_cols));
  const cuda::ColShares shares(shape.cell_bytes,
                               static_cast<int>(std::min<Index>(cols, shape.cols)));
  int sums = 0;
  for (const int width : widths) sums += shape.slabs(width) * shares.own_groups;
  return sums <= cuda::ColShares::most_sums;
}

Index widest_gram(ProductMethod method) {
  return method == ProductMethod::hopper ? 2048 : method == ProductMethod::strips ? 256 : 0;
}

}  // namespace spillway::kernels
