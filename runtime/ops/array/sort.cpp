// Lines are regrouped so that as much of each as can lies in one run, and each run is sorted where
// it is. Longer lines then go through Batcher's odd-even network, whose comparators merge two runs.
// No step depends on the data, so the host never waits.
#include "runtime/ops/array/sort.hpp"

#include <bit>

#include "kernels/array/problems.hpp"
#include "runtime/ops/array/reshape.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/rearrange.hpp"

namespace spillway::runtime::array {
namespace {

/// A merge has four runs of keys and four of positions.
constexpr Index runs_per_block = 4;

using Pair = std::pair<Index, Index>;

/// Comparators that can run side by side, for merging sorted sequences of `merged` runs. The lower
/// cells always go to the earlier run, which is why the last run may be short.
std::vector<Pair> network_stage(Index count, Index merged, Index gap) {
  std::vector<Pair> pairs;
  for (Index first = gap % merged; first + gap < count; first += 2 * gap) {
    for (Index i = first; i < std::min(first + gap, count - gap); ++i) {
      if (i / (2 * merged) == (i + gap) / (2 * merged)) pairs.emplace_back(i, i + gap);
    }
  }
  return pairs;
}

Layout run_layout(const Engine& engine, const Layout& lines) {
  const Index most = block_cells(engine, ElementType::int64) / runs_per_block;
  const Cuts runs(lines.cols.extent(), most);
  const auto height = static_cast<Index>(std::bit_floor<std::uint64_t>(most / runs.longest()));
  return {Cuts(lines.rows.extent(), height).refined_by(lines.rows), runs};
}

/// Sorts each row. The result is cut into runs.
class Sort final : public WholeOp {
 public:
  explicit Sort(Sorted wanted) : has_positions_(wanted == Sorted::positions) {}

  [[nodiscard]] std::string_view name() const override {
    return has_positions_ ? "argsort" : "sort";
  }
  void describe(Key& key) const override { key.add(has_positions_); }

  BlockTable lower(Builder& builder) const override {
    const Layout& layout = builder.layout();
    Runs runs = sort_runs(builder);
    const Index count = layout.cols.count();
    for (Index merged = 1; merged < count; merged *= 2) {
      for (Index gap = merged; gap > 0; gap /= 2) {
        merge(builder, network_stage(count, merged, gap), runs);
      }
    }
    if (has_positions_) return std::move(runs.positions);
    return builder.make_blocks(layout.block_count(), [&](Index block, Step& step) {
      const Index cells = layout.block(block).cells();
      BlockPtr sorted = step.make_block(builder.type(), cells);
      step.add(step.kernels().call(builder.type(), kernels::array::RestoreCells{cells}),
               {std::move(runs.keys[block])}, {sorted});
      return sorted;
    });
  }

 private:
  struct Runs {
    Blocks keys, positions;
  };

  Runs sort_runs(Builder& builder) const {
    const Input source = builder.input(0);
    const std::size_t count = table_size(builder.layout().block_count());
    Runs runs{Blocks(count), Blocks(has_positions_ ? count : 0)};
    builder.sweep(builder.layout().block_count(), [&](Index block, Step& step) {
      const Rect rect = builder.layout().block(block);
      if (source.spans_blocks(rect)) step.stay();
      Tile tile = source.tile(rect, step);
      runs.keys[block] = step.make_block(ElementType::int64, rect.cells());
      BlockPtr positions = step.make_block(ElementType::int64, rect.cells());
      const kernels::array::SortLines problem{
          {rect.rows.size(), rect.cols.size(), tile.strides}, rect.cols.begin, has_positions_};
      step.add(step.kernels().call(source.type(), problem), {std::move(tile.block)},
               {runs.keys[block], positions});
      if (has_positions_) runs.positions[block] = std::move(positions);
    });
    return runs;
  }

  void merge(Builder& builder, const std::vector<Pair>& pairs, Runs& runs) const {
    const Layout& layout = builder.layout();
    const ElementType type = builder.input(0).type();
    builder.sweep(layout.rows.count() * std::ssize(pairs), [&](Index i, Step& step) {
      const Index band = i / std::ssize(pairs);
      const auto [low, high] = pairs[i % std::ssize(pairs)];
      step.stay();
      Blocks inputs;
      Blocks outputs;
      for (Blocks* column : {&runs.keys, &runs.positions}) {
        if (column->empty()) continue;
        for (const Index run : {low, high}) {
          const Index block = band * layout.cols.count() + run;
          outputs.push_back(step.make_block(ElementType::int64, layout.block(block).cells()));
          inputs.push_back(std::exchange((*column)[block], outputs.back()));
        }
      }
      const kernels::array::MergeLines problem{layout.rows[band].size(), layout.cols[low].size(),
                                               layout.cols[high].size(), has_positions_};
      step.add(step.kernels().call(type, problem), std::move(inputs), outputs);
    });
  }

  bool has_positions_;
};

}  // namespace

Handle sort_rows(Handle matrix, Sorted wanted) {
  const Layout layout = run_layout(*matrix.node->engine(), layout_of(matrix));
  const ElementType type = wanted == Sorted::cells ? matrix.node->type() : ElementType::int64;
  return make_node(type, layout, {make_op<Sort>(wanted), {readable_as(std::move(matrix), layout)}});
}

Handle sort(Handle matrix, Axis axis, Sorted wanted) {
  const Layout layout = layout_of(matrix);
  if (layout.cells() == 0) {
    return wanted == Sorted::cells ? matrix : make_cast(matrix, ElementType::int64);
  }
  if (axis == Axis::whole) {
    Handle column = array::reshape(std::move(matrix), layout.cells(), 1);
    return array::reshape(sort(std::move(column), per_col, wanted), layout.rows.extent(),
                          layout.cols.extent());
  }
  const auto turned = [&](Handle lines) {
    return axis == per_row ? std::move(lines) : make_transpose(std::move(lines));
  };
  Handle sorted = turned(sort_rows(turned(std::move(matrix)), wanted));
  const Layout cuts = fitted(*sorted.node->engine(), sorted.node->type(), layout);
  return rearrange(std::move(sorted), cuts);
}

}  // namespace spillway::runtime::array
