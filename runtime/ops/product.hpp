#pragma once

#include "runtime/lowering/forms.hpp"

namespace spillway::runtime {

/// Of two dense matrices, neither a vector. The shapes alone choose how its sums are grouped; the
/// budget only chooses the order of tiles, which changes no bits.
class Product final : public BlockOp {
 public:
  Product(const Handle& left, const Handle& right, const Layout& result);

  [[nodiscard]] std::string_view name() const override { return "matmul"; }
  void describe(Key& key) const override { key.add_compiled(is_tiled_); }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] Form form() const override { return form_; }
  [[nodiscard]] Reading reading(std::size_t input) const override { return readings_.at(input); }
  [[nodiscard]] std::optional<Window> window(std::size_t input,
                                             const Layout& of_input) const override;
  [[nodiscard]] double work() const override;
  /// It is large, and larger than its operands. A sparse result takes it at its entries alone.
  [[nodiscard]] bool stays_visible() const override { return is_outer_; }

  [[nodiscard]] BlockTable lower(Builder& builder) const override;
  [[nodiscard]] Tile make(const Operands& operands, const Rect& rect, Step& step) const override;
  [[nodiscard]] std::uint16_t fuse(Fuser& fuser, TermId term, const View& view) const override;

 private:
  void multiply(const Operands& operands, const Rect& rect, Span inner, Step& step,
                BlockPtr& total) const;
  [[nodiscard]] BlockTable sum_partial_products(Builder& builder) const;
  [[nodiscard]] Blocks accumulate_tile_groups(Builder& builder) const;

  Cuts inner_;
  Form form_ = Form::blocks;
  std::array<Reading, 2> readings_;
  bool sums_partials_ = false, is_tiled_ = false, is_thin_ = false, may_adjust_ = false;
  bool is_outer_, follows_inputs_;
};

/// A product with a vector, or with a few long ones, becomes multiplications and reductions, which
/// fuse. Sums of narrow cells run in their arithmetic type, and are rounded or wrapped once.
/// @throws ShapeError unless the inner extents agree.
Handle make_product(Handle left, Handle right);

}  // namespace spillway::runtime
