#include "runtime/ops/fused_products.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "runtime/lowering/ending.hpp"
#include "runtime/lowering/fuser.hpp"
#include "runtime/lowering/merge_tree.hpp"
#include "runtime/ops/matching.hpp"

namespace spillway::runtime {
namespace {

/// Fewer would not repay a compilation.
constexpr Index fewest_cells = Index{1} << 22U;

/// Cells, or their rows' softmax, times a factor of few columns.
class RowProduct final : public BlockOp {
 public:
  RowProduct(Reduction reduction, const Layout& cells)
      : reduction_(reduction),
        cells_(cells),
        deals_parts_(cells.rows.count() < 8 && cells.cols.count() >= 4 * cells.rows.count()) {}

  [[nodiscard]] std::string_view name() const override {
    return reduction_ == Reduction::sum ? "matmul" : "softmax_matmul";
  }
  void describe(Key& key) const override { key.add(reduction_); }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    if (input == 0) return {.ends_kernel = true};
    return {static_cast<double>(cells_.rows.count()), {.rows = cells_.cols.longest()}};
  }
  [[nodiscard]] std::optional<Window> window(std::size_t input,
                                             const Layout& /*of_input*/) const override {
    if (deals_parts_) return std::nullopt;
    return input == 0 ? Window::of_rows() : Window::of_all();
  }
  [[nodiscard]] double work() const override {
    return static_cast<double>(cells_.cols.extent()) / 8;
  }

  BlockTable lower(Builder& builder) const override {
    return builder.pass_over_result(
        [&](const Rect& rect, Step& step) { return make(builder, rect, step).block; });
  }

  Tile make(const Operands& operands, const Rect& rect, Step& step) const override {
    const ElementType type = operands.type();
    const Index parts = cells_.cols.count();
    const kernels::PartKind kind{reduction_, type, reduction_ == Reduction::sum};
    const std::size_t part_bytes = rect.cells() * kernels::state_bytes(kind);
    // The blocks of a pass are launched together, even when eight devices share them.
    const Index share = deals_parts_ ? 1 : std::clamp<Index>(cells_.block_count() / 4, 1, 4);
    const auto multiply = [&](Span inner, BlockPtr result, Step& at) {
      at.alternate_streams();
      operands.input(0).end({rect.rows, inner},
                            {{{kernels::Sink::per_row, reduction_}},
                             {result},
                             static_cast<int>(rect.cols.size()),
                             {rect.rows.size(), inner.size(), share},
                             operands.input(1).tile({inner, rect.cols}, at),
                             parts == 1},
                            at);
      return result;
    };
    if (parts == 1) {
      return Tile::of(multiply(cells_.cols[0], step.make_block(type, rect.cells()), step), rect,
                      rect);
    }
    MergeTree tree({kind, rect.cells()}, type, parts, part_bytes, operands.engine());
    BlockPtr total;
    const Dealing dealing(cells_, operands.engine().site_count());
    for (Index k = 0; k < parts; ++k) {
      const Index block = cells_.find({rect.rows, cells_.cols[k]});
      Step elsewhere = step.at_site(dealing.shard_of(block));
      BlockPtr part = multiply(cells_.cols[k],
                               operands.engine().scheduler().make_block(part_bytes, deals_parts_),
                               deals_parts_ ? elsewhere : step);
      total = tree.add(step, k, std::move(part), deals_parts_ ? dealing.site_of(block) : 0);
    }
    return Tile::of(std::move(total), rect, rect);
  }

 private:
  Reduction reduction_;
  Layout cells_;
  bool deals_parts_;  ///< The bands of rows are too few to keep all devices busy.
};

/// The transpose of tall cells times a factor. It is a sum down their columns, and so shares its
/// kernel with their other reductions.
class ColProduct final : public FusedOp {
 public:
  explicit ColProduct(const Layout& cells) : of_factor_{.grain = {.rows = cells.rows.longest()}} {}

  [[nodiscard]] std::string_view name() const override { return "matmul"; }
  void describe(Key& /*key*/) const override {}
  [[nodiscard]] Form form() const override { return Form::reduction; }
  [[nodiscard]] Reducing reducing() const override { return {Reduction::sum, per_col, true}; }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    return input == 0 ? Reading{} : of_factor_;
  }
  std::uint16_t fuse(Fuser& fuser, TermId term, const View& view) const override {
    return fuser.load(term, view);
  }

 private:
  Reading of_factor_;
};

bool is_computed(const Handle& matrix) { return op_as<Map>(pending_expression(matrix)) != nullptr; }

/// Whether a pending value of that form, with a row for each of its own, is a few cell-wise steps
/// below.
bool follows(const Handle& matrix, Form form, int steps = 6) {
  const auto expression = pending_expression(matrix);
  if (!expression || expression->op->form() != Form::cells) {
    return expression && expression->op->form() == form;
  }
  return steps > 0 && std::ranges::any_of(expression->inputs, [&](const Handle& input) {
           return rows(input) == rows(matrix) && follows(input, form, steps - 1);
         });
}

bool reduces_rows_of(const Handle& column, Reduction reduction, const Handle& cells) {
  const auto expression = pending_expression(column);
  if (!expression || expression->op->form() != Form::reduction) return false;
  const Reducing its = expression->op->reducing();
  return its.reduction == reduction && its.axis == per_row && is_same(expression->inputs[0], cells);
}

/// The scores, if a matrix is pending as their softmax, however that was written.
std::optional<Handle> scores_of(const Handle& matrix) {
  const std::vector<Handle> quotient = operands_of(matrix, Operation::divide);
  if (quotient.empty()) return std::nullopt;
  const std::vector<Handle> power = operands_of(quotient[0], Operation::exp);
  if (power.empty()) return std::nullopt;
  const std::vector<Handle> shifted = operands_of(power[0], Operation::subtract);
  if (shifted.empty() || !reduces_rows_of(shifted[1], Reduction::max, shifted[0])) {
    return std::nullopt;
  }
  // Only `softmax` adds anything to an `exp_tail`.
  const std::vector<Handle> total = operands_of(quotient[1], Operation::add);
  const bool sums_to_one = total.empty()
                               ? reduces_rows_of(quotient[1], Reduction::sum, quotient[0])
                               : reduces_rows_of(total[0], Reduction::exp_tail, shifted[0]);
  return sums_to_one ? std::optional(shifted[0]) : std::nullopt;
}

std::optional<Handle> along_rows(const Handle& left, const Handle& right) {
  if (!is_computed(left)) return std::nullopt;
  const std::optional<Handle> scores = scores_of(left);
  const Reduction reduction = scores ? Reduction::soft_mean : Reduction::sum;
  Handle cells = scores.value_or(left);
  const Layout layout = layout_of(cells);
  const Settings& settings = left.node->engine()->settings();
  const ElementType type = left.node->type();
  const Index height = layout.rows.longest();
  const kernels::ProductBlock block{
      type,        height,         layout.cols.longest(),
      cols(right), layout.cells(), kernels::Program::is_short_product(cols(left), cols(right))};
  if (layout.cells() < fewest_cells ||
      !kernels::is_worth_ending_rows(settings.product_method, block, settings.block_bytes) ||
      height * cols(right) * kernels::state_bytes({reduction, type, !scores}) >
          settings.block_bytes) {
    return std::nullopt;
  }
  return make_node(type, {layout.rows, Cuts(cols(right))},
                   {make_op<RowProduct>(reduction, layout), {std::move(cells), right}});
}

/// The transpose of `cells` times `factor`.
std::optional<Handle> down_cols(const Handle& cells, const Handle& factor) {
  if (!is_computed(cells) || factor.transposed) return std::nullopt;
  const Layout layout = layout_of(cells);
  const Layout other = layout_of(factor);
  const ElementType type = cells.node->type();
  const std::array widths{static_cast<int>(other.cols.longest())};
  // Of several tiles across, each reads the factor again, and none can reduce a row.
  const bool is_thin = cols(cells) <= kernels::Program::narrow_tile_cols ||
                       (cols(factor) <= 32 && !follows(cells, Form::reduction));
  const bool are_aligned = layout.cols.count() == 1 && other.cols.count() == 1 &&
                           layout.rows.longest() <= other.rows.longest();
  if (!is_thin || !are_aligned || layout.rows.longest() < 1024 ||
      layout.cells() + other.cells() < fewest_cells ||
      !kernels::can_end_cols(type, cols(cells), widths)) {
    return std::nullopt;
  }
  return make_node(type, {layout.cols, other.cols}, {make_op<ColProduct>(layout), {cells, factor}});
}

}  // namespace

std::optional<Handle> make_fused_product(const Handle& left, const Handle& right) {
  if (left.node->engine()->settings().product_method != kernels::ProductMethod::hopper) {
    return std::nullopt;
  }
  if (!left.transposed) return along_rows(left, right);
  const Handle first = make_transpose(left);
  if (is_same(first, right)) return std::nullopt;
  // Where both are pending, the one whose kernel saves more is fused.
  const auto gain = [](const Handle& side) {
    return std::tuple(is_computed(side), follows(side, Form::fused_blocks), cols(side));
  };
  if (gain(first) >= gain(right)) return down_cols(first, right);
  const std::optional<Handle> turned = down_cols(right, first);
  return turned ? std::optional(make_transpose(*turned)) : std::nullopt;
}

}  // namespace spillway::runtime
