#include "runtime/ops/gram.hpp"

#include <utility>

#include "kernels/product/problems.hpp"
#include "runtime/ops/matching.hpp"

namespace spillway::runtime {
namespace {

/// (cells - centre) * weights. Either of those may hold nothing.
struct Adjusted {
  Handle cells, centre{}, weights{};
};

/// Its inputs are the cells, and those of the other two that there are.
class Gram final : public WholeOp {
 public:
  Gram(bool is_centred, bool is_weighted) : is_centred_(is_centred), is_weighted_(is_weighted) {}

  [[nodiscard]] std::string_view name() const override { return "matmul"; }
  void describe(Key& key) const override { key.add(is_centred_, is_weighted_); }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] std::optional<Window> window(std::size_t input,
                                             const Layout& /*of_input*/) const override {
    return is_centred_ && input == 1 ? Window::of_all() : Window::of_rows();
  }

  BlockTable lower(Builder& builder) const override {
    return builder.sum_over(builder.input(0).layout().rows,
                            [&](Span rows, Step& step) { return sum_rows(builder, rows, step); });
  }

 private:
  BlockPtr sum_rows(const Operands& operands, Span rows, Step& step) const {
    const Input matrix = operands.input(0);
    const Rect rect{rows, matrix.layout().whole().cols};
    Blocks inputs;
    const auto add_input = [&](Tile tile) {
      inputs.push_back(std::move(tile.block));
      return tile.strides;
    };
    step.alternate_streams();
    Tile cells = matrix.tile(rect, step);
    if (cells.strides.col != 1) cells = Tile::of(matrix.block(rect, step), rect, rect);
    kernels::GramProblem problem{.type = operands.type(),
                                 .rows = static_cast<int>(rows.size()),
                                 .cols = static_cast<int>(rect.cols.size()),
                                 .cells = add_input(std::move(cells)),
                                 .alone = matrix.layout().block_count() == 1};
    if (is_centred_) problem.centre = add_input(operands.input(1).tile({{0, 1}, rect.cols}, step));
    if (is_weighted_) {
      problem.weights = add_input(operands.input(inputs.size()).tile({rows, {0, 1}}, step));
    }
    BlockPtr sum;
    step.add_into(sum, operands.type(), operands.layout().cells(), step.kernels().call(problem),
                  std::move(inputs));
    return sum;
  }

  bool is_centred_, is_weighted_;
};

Adjusted with_centre(const Handle& matrix) {
  const std::vector<Handle> terms = operands_of(matrix, Operation::subtract);
  const bool takes_a_row = !terms.empty() && rows(terms[1]) == 1 &&
                           cols(terms[1]) == cols(matrix) && cols(terms[0]) == cols(matrix);
  return takes_a_row ? Adjusted{terms[0], terms[1]} : Adjusted{matrix};
}

std::optional<Adjusted> with_weights(const Handle& matrix) {
  std::vector<Handle> factors = operands_of(matrix, Operation::multiply);
  if (factors.empty()) return std::nullopt;
  if (cols(factors[0]) == 1) std::swap(factors[0], factors[1]);
  if (cols(factors[1]) != 1 || rows(factors[1]) != rows(matrix) ||
      rows(factors[0]) != rows(matrix)) {
    return std::nullopt;
  }
  Adjusted parts = with_centre(factors[0]);
  parts.weights = factors[1];
  return parts;
}

std::optional<Adjusted> match(const Handle& one, const Handle& other) {
  for (const auto& [weighted, plain] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    const Adjusted base = with_centre(*plain);
    const std::optional<Adjusted> parts = with_weights(*weighted);
    if (parts && is_same(parts->cells, base.cells) && is_same(parts->centre, base.centre))
      return parts;
  }
  const Adjusted first = with_centre(one);
  const Adjusted second = with_centre(other);
  const bool are_same = is_same(first.cells, second.cells) && is_same(first.centre, second.centre);
  return are_same && first.centre.node ? std::optional(first) : std::nullopt;
}

}  // namespace

std::optional<Handle> make_adjusted_gram(const Handle& left, const Handle& right) {
  const EnginePtr& engine = right.node->engine();
  const Index side = cols(right);
  if (!left.transposed || right.transposed || rows(left) != side || rows(right) < 8 * side ||
      side > kernels::widest_gram(engine->settings().product_method)) {
    return std::nullopt;
  }
  const std::optional<Adjusted> parts = match(make_transpose(left), right);
  if (!parts || parts->cells.transposed) return std::nullopt;
  // A part's result should be smaller than its rows.
  const Layout layout = layout_of(parts->cells);
  if (layout.cols.count() > 1 || layout.rows.longest() < side) return std::nullopt;
  Expression expression{
      make_op<Gram>(parts->centre.node != nullptr, parts->weights.node != nullptr)};
  for (const Handle& input : {parts->cells, parts->centre, parts->weights}) {
    if (input.node) expression.inputs.push_back(input);
  }
  return make_node(right.node->type(), {Cuts(side), Cuts(side)}, std::move(expression));
}

}  // namespace spillway::runtime
