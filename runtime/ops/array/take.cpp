#include "runtime/ops/array/take.hpp"

#include "kernels/array/problems.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::runtime::array {
namespace {

/// Its first input has a row for each line that can be taken.
class Take final : public WholeOp {
 public:
  Take(bool takes_rows, const Layout& result) : takes_rows_(takes_rows), lines_(turned(result)) {}

  [[nodiscard]] std::string_view name() const override {
    return takes_rows_ ? "take_rows" : "take_cols";
  }
  void describe(Key& key) const override { key.add(takes_rows_); }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    return {static_cast<double>((input == 0 ? lines_.rows : lines_.cols).count())};
  }

  Blocks lower(Builder& builder) const override {
    const Input source = builder.input(0);
    const Input indices = builder.input(1);
    const Layout& layout = builder.layout();
    return builder.make_blocks(layout.block_count(), [&](Index block, Step& step) {
      const Rect rect = turned(layout.block(block));
      const kernels::Strides to = turned(kernels::Strides{0, layout.block(block).cols.size(), 1});
      const Tile wanted = indices.tile({rect.rows, {0, 1}}, step);
      const Rect searched{source.layout().whole().rows, rect.cols};
      const bool stays = source.spans_blocks(searched);
      BlockPtr picked;
      source.layout().for_each_part(searched, [&](Index /*block*/, const Rect& part) {
        Tile tile = source.tile(part, step);
        const kernels::array::PickLines problem{
            rect.rows.size(),
            wanted.strides,
            part.rows.begin,
            {part.rows.size(), part.cols.size(), tile.strides},
            {part.within(rect).cols.begin * to.col, to.row, to.col}};
        step.add_into(picked, source.type(), rect.cells(),
                      step.kernels().call(source.type(), problem),
                      {wanted.block, std::move(tile.block)})
            .follows_inputs = !stays;
      });
      return picked;
    });
  }

 private:
  template <class Shape>
  [[nodiscard]] Shape turned(const Shape& shape) const {
    return takes_rows_ ? shape : shape.transposed();
  }

  bool takes_rows_;
  Layout lines_;  ///< The result's cuts, with a row for each line.
};

}  // namespace

bool has_few_bands(const Cuts& cuts) { return cuts.count() <= 16; }

Handle take(const Handle& matrix, const Handle& indices, bool takes_rows) {
  const EnginePtr& engine = matrix.node->engine();
  const ElementType type = matrix.node->type();
  Layout layout = new_layout("take", *engine, type, takes_rows ? rows(indices) : rows(matrix),
                             takes_rows ? cols(matrix) : rows(indices));
  // Columns are picked where their rows are.
  if (!takes_rows) layout = fitted(*engine, type, {layout_of(matrix).rows, layout.cols});
  return make_node(
      type, layout,
      {make_op<Take>(takes_rows, layout), {takes_rows ? matrix : make_transpose(matrix), indices}});
}

}  // namespace spillway::runtime::array
