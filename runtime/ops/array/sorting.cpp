// Lines are regrouped so that as much of each as can lies in one run, and each run is sorted where
// it is. Longer lines then go through Batcher's odd-even network, whose comparators merge two runs.
// No step depends on the data, so the host never waits.
#include <bit>

#include "runtime/ops/array/operations.hpp"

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

class Sort {
 public:
  Sort(const Handle& matrix, Sorted wanted)
      : engine_(matrix.node->engine()),
        type_(matrix.node->type()),
        layout_(run_layout(*engine_, layout_of(matrix))),
        keys_(table_size(layout_.block_count())),
        positions_(wanted == Sorted::positions ? keys_.size() : 0) {
    sort_runs(readable_as(matrix, layout_));
    const Index count = layout_.cols.count();
    for (Index merged = 1; merged < count; merged *= 2) {
      for (Index gap = merged; gap > 0; gap /= 2) merge(network_stage(count, merged, gap));
    }
  }

  [[nodiscard]] Handle finish() {
    if (has_positions()) {
      return make_result(engine_, ElementType::int64, layout_, std::move(positions_));
    }
    const auto restore = [&](Index block, Step& step) {
      const Index cells = layout_.block(block).cells();
      BlockPtr sorted = step.make_block(type_, cells);
      add_task(step, type_, problems::RestoreCells{cells}, {std::move(keys_[block])}, {sorted});
      return sorted;
    };
    return make_result(engine_, type_, layout_,
                       make_blocks(*engine_, layout_.block_count(), restore));
  }

 private:
  [[nodiscard]] bool has_positions() const { return !positions_.empty(); }

  void sort_runs(const Stored& source) {
    const Index count = layout_.block_count();
    sweep(*engine_, {0, count}, count, [&](Index block, Step& step) {
      const Rect rect = layout_.block(block);
      if (source.pieces(rect).size() > 1) step.stay();
      Tile tile = source.tile(rect, step);
      keys_[block] = step.make_block(ElementType::int64, rect.cells());
      BlockPtr positions = step.make_block(ElementType::int64, rect.cells());
      add_task(
          step, type_,
          problems::SortLines{
              {rect.rows.size(), rect.cols.size(), tile.strides}, rect.cols.begin, has_positions()},
          {std::move(tile.block)}, {keys_[block], positions});
      if (has_positions()) positions_[block] = std::move(positions);
    });
  }

  void merge(const std::vector<Pair>& pairs) {
    const Index count = layout_.rows.count() * std::ssize(pairs);
    sweep(*engine_, {0, count}, count, [&](Index i, Step& step) {
      const Index band = i / std::ssize(pairs);
      const auto [low, high] = pairs[i % std::ssize(pairs)];
      step.stay();
      Blocks inputs;
      Blocks outputs;
      for (Blocks* column : {&keys_, &positions_}) {
        if (column->empty()) continue;
        for (const Index run : {low, high}) {
          const Index block = band * layout_.cols.count() + run;
          outputs.push_back(step.make_block(ElementType::int64, layout_.block(block).cells()));
          inputs.push_back(std::exchange((*column)[block], outputs.back()));
        }
      }
      add_task(step, type_,
               problems::MergeLines{layout_.rows[band].size(), layout_.cols[low].size(),
                                    layout_.cols[high].size(), has_positions()},
               std::move(inputs), outputs);
    });
  }

  EnginePtr engine_;
  ElementType type_;
  Layout layout_;
  Blocks keys_, positions_;
};

}  // namespace

Handle sort_rows(const Handle& matrix, Sorted wanted) { return Sort(matrix, wanted).finish(); }

Handle sort(const Handle& matrix, Axis axis, Sorted wanted) {
  const Engine& engine = *matrix.node->engine();
  const Layout layout = layout_of(matrix);
  if (layout.cells() == 0) {
    return wanted == Sorted::cells ? matrix : make_cast(matrix, ElementType::int64);
  }
  if (axis == Axis::whole) {
    return array::reshape(sort(array::reshape(matrix, layout.cells(), 1), per_col, wanted),
                          layout.rows.extent(), layout.cols.extent());
  }
  const auto turned = [&](Handle lines) {
    return axis == per_row ? std::move(lines) : make_transpose(std::move(lines));
  };
  const Handle sorted = turned(sort_rows(turned(matrix), wanted));
  return rearrange(sorted, fitted(engine, sorted.node->type(), layout));
}

}  // namespace spillway::runtime::array
