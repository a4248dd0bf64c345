// Which products a back end does better by its own kernels than by its library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "device/context_pool.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels {

/// Ranks with different cards all go by the least of theirs.
enum class ProductMethod : std::uint8_t { library, strips, hopper };

[[nodiscard]] ProductMethod product_method_of(const device::ContextPool& pool);

/// One block of a result, with all of its inner extent.
struct ProductBlock {
  ElementType type;
  Index rows, inner, cols;
  Index all_cells;  ///< Of the whole result.
  bool is_short;    ///< Otherwise it would be fused as that.
};

/// Whether it should be a `Program`'s tiled product. If so its scratch is within two blocks.
[[nodiscard]] bool is_worth_tiling(ProductMethod method, const ProductBlock& product,
                                   std::size_t block_bytes);

/// Whether a short product has the same bits in a tiled program.
[[nodiscard]] bool can_tile_short_product(ElementType type, Index inner);

/// Whether a block of cells that are being computed should be multiplied, within their own kernel,
/// by a factor with `cols` columns: see `Output::factor`. If so the packed factor fits a block.
[[nodiscard]] bool is_worth_ending_rows(ProductMethod method, const ProductBlock& product,
                                        std::size_t block_bytes);

/// Whether one kernel has the registers to multiply the transpose of so many columns by factors of
/// all those widths.
[[nodiscard]] bool can_end_cols(ElementType type, Index cols, std::span<const int> widths);

/// The most columns for which a `GramProblem` beats a product of stored operands.
[[nodiscard]] Index widest_gram(ProductMethod method);

}  // namespace spillway::kernels
