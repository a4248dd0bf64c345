// Sums by group: a table for each block, added up in a fixed tree.
#include "runtime/ops/array/groups.hpp"

#include "kernels/array/problems.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::runtime::array {
namespace {

using kernels::array::SumGroups;

class GroupSums final : public WholeOp {
 public:
  explicit GroupSums(Layout parts) : parts_(std::move(parts)) {}

  [[nodiscard]] std::string_view name() const override { return "sum_by_group"; }
  void describe(Key& /*key*/) const override {}
  [[nodiscard]] Reading reading(std::size_t input) const override {
    return {input == 0 ? 1 : static_cast<double>(parts_.cols.count())};
  }

  [[nodiscard]] std::optional<Window> window(std::size_t /*input*/,
                                             const Layout& /*of_input*/) const override {
    return Window::of_rows();
  }

  BlockTable lower(Builder& builder) const override {
    const Input matrix = builder.input(0);
    const Input groups = builder.input(1);
    const Index count = builder.layout().rows.extent();
    Blocks sums;
    for (Index band = 0; band < parts_.cols.count(); ++band) {
      const Span cols = parts_.cols[band];
      const Index cells = count * cols.size();
      const auto sum_rows = [&](Span rows, Step& step) {
        Tile its_groups = groups.tile({rows, {0, 1}}, step);
        Tile tile = matrix.tile({rows, cols}, step);
        BlockPtr table =
            step.engine().scheduler().make_block(cells * size_of(builder.type()), false);
        const SumGroups problem{matrix.type(),
                                count,
                                its_groups.strides,
                                {rows.size(), cols.size(), tile.strides},
                                parts_.block_count()};
        step.add(step.kernels().call(problem), {std::move(its_groups.block), std::move(tile.block)},
                 {table});
        return table;
      };
      if (parts_.cols.count() == 1) return builder.sum_over(parts_.rows, sum_rows);
      const auto sum_part = [&](Index part, Step& step) {
        return sum_rows(parts_.rows[part], step);
      };
      sums.push_back(builder.sum_blocks(builder.type(), cells, parts_.rows.count(), sum_part));
    }
    return sums;
  }

 private:
  Layout parts_;  ///< Of the matrix. Each gets a table.
};

}  // namespace

bool has_few_groups(const Handle& matrix, Index count) {
  return count <= SumGroups::most_groups &&
         count * layout_of(matrix).cols.longest() <=
             block_cells(*matrix.node->engine(), ElementType::float64);
}

Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count) {
  const ElementType type = matrix.node->type();
  Layout parts = layout_of(matrix);
  // Where the tables stay small, following finer groups saves gathering those.
  if (const Cuts finer = layout_of(groups).rows; finer.longest() >= 1024 * count) {
    parts.rows = parts.rows.refined_by(finer);
  }
  return make_cast(make_node(kernels::running_type(type), {Cuts(count), parts.cols},
                             {make_op<GroupSums>(parts), {matrix, groups}}),
                   type);
}

}  // namespace spillway::runtime::array
