// Each block is folded, the folds are scanned as a matrix of their own, and each block is scanned
// from the fold before it. So no block waits for a chain of others. The folds of its chunks are
// kept from the first step for the last, so its cells are read only twice. A lone device has
// no use for that freedom, and reads a long vector once, block after block, with the same bits.
#include "runtime/ops/array/scan.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/array/problems.hpp"
#include "runtime/lowering/forms.hpp"
#include "runtime/ops/array/reshape.hpp"
#include "runtime/ops/tuple.hpp"

namespace spillway::runtime::array {
namespace {

/// A matrix, or the values and the exponents of scaled products, which are cut alike.
using Planes = std::vector<Handle>;

kernels::array::Chunks chunks_of(const Rect& block, bool down) {
  const Rect lines = down ? block.transposed() : block;
  return {lines.rows.size(), lines.cols.size(), !down};
}

/// The cells of the block that holds the folds of a block's chunks.
Index chunk_fold_cells(const Rect& block, bool down, bool is_scaled) {
  return chunks_of(block, down).folds() * (is_scaled ? 2 : 1);
}

/// The most of those for any block. All but a layout's first and last parts are alike.
Index most_chunk_fold_cells(const Layout& layout, bool down, bool is_scaled) {
  const auto samples = [](const Cuts& cuts) {
    return std::array{cuts[0], cuts[cuts.count() / 2], cuts[cuts.count() - 1]};
  };
  Index most = 0;
  for (const Span rows : samples(layout.rows)) {
    for (const Span cols : samples(layout.cols)) {
      most = std::max(most, chunk_fold_cells({rows, cols}, down, is_scaled));
    }
  }
  return most;
}

/// The cuts of the folds of a layout's blocks, with those of `count` blocks of a line together.
Layout folds_layout(const Layout& layout, bool down, Index count) {
  return down ? Layout{{layout.rows.count(), count}, layout.cols}
              : Layout{layout.rows, {layout.cols.count(), count}};
}

/// Work along the lines of each block of some planes, which are its first inputs.
class AlongLines : public WholeOp {
 public:
  AlongLines(Reduction reduction, bool down, std::size_t planes)
      : reduction_(reduction), down_(down), planes_(planes) {}

  void describe(Key& key) const override { key.add(reduction_, down_); }
  [[nodiscard]] bool is_repeatable() const override { return true; }

 protected:
  [[nodiscard]] Reduction reduction() const { return reduction_; }
  [[nodiscard]] bool down() const { return down_; }
  [[nodiscard]] std::size_t planes() const { return planes_; }

  /// From the matrix's axes to those of its lines, or back.
  template <class Shape>
  [[nodiscard]] Shape as_lines(const Shape& shape) const {
    return down_ ? shape.transposed() : shape;
  }

  /// Adds a rectangle of some of the operation's inputs to a task's, and returns its lines'
  /// strides.
  kernels::Strides add_lines(const Operands& operands, Span planes, const Rect& rect, Step& step,
                             Blocks& inputs) const {
    kernels::Strides strides;
    for (Index plane = planes.begin; plane < planes.end; ++plane) {
      Tile tile = operands.input(plane).tile(rect, step);
      inputs.push_back(std::move(tile.block));
      strides = as_lines(tile.strides);
    }
    return strides;
  }

  /// For each block of the matrix, `add` makes that block of each of `count` lists.
  static std::vector<Blocks> make_planes(
      Builder& builder, std::size_t count,
      const std::function<Blocks(Index, const Rect&, Step&)>& add, bool in_turn = false) {
    const Layout layout = builder.input(0).layout();
    std::vector<Blocks> lists(count, Blocks(table_size(layout.block_count())));
    const Index blocks = layout.block_count();
    const auto make = [&](Index block, Step& step) {
      Blocks made = add(block, layout.block(block), step);
      for (std::size_t i = 0; i < count; ++i) lists[i][block] = std::move(made[i]);
    };
    if (!in_turn) builder.sweep(blocks, make);
    for (Index block = 0; in_turn && block < blocks; ++block) {
      builder.sweep({block, block + 1}, blocks, make);
    }
    return lists;
  }

  static Blocks new_planes(Step& step, ElementType type, bool with_exponents, Index cells) {
    Blocks made{step.make_block(type, cells)};
    if (with_exponents) made.push_back(step.make_block(ElementType::int64, cells));
    return made;
  }

 private:
  Reduction reduction_;
  bool down_;
  std::size_t planes_;
};

/// A running value for each line of each block. If any block has several chunks, last comes a
/// matrix with their folds, in a row for each block.
class FoldBlocks final : public AlongLines {
 public:
  FoldBlocks(Reduction reduction, bool down, std::size_t planes, Layout folds)
      : AlongLines(reduction, down, planes), folds_(std::move(folds)) {}

  [[nodiscard]] std::string_view name() const override { return "fold blocks"; }

  BlockTable lower(Builder& builder) const override {
    const ElementType type = builder.input(0).type();
    const ElementType running = kernels::running_type(type);
    const bool is_scaled = kernels::is_scaled(reduction(), type);
    const Index kept = most_chunk_fold_cells(builder.input(0).layout(), down(), is_scaled);
    const auto fold = [&](Index /*block*/, const Rect& rect, Step& step) {
      Blocks inputs;
      const kernels::array::FoldLines problem{
          reduction(), chunks_of(rect, down()),
          add_lines(builder, {0, static_cast<Index>(planes())}, rect, step, inputs), planes() > 1};
      Blocks folds = new_planes(step, running, is_scaled, problem.chunks.lines);
      if (kept > 0) folds.push_back(step.make_block(running, kept));
      // Scanning the folds of its chunks leaves most of a GPU idle.
      step.add(step.kernels().call(type, problem), std::move(inputs), folds).alternates_streams =
          problem.chunks.folds() > 0;
      return folds;
    };
    std::vector<Blocks> lists =
        make_planes(builder, (is_scaled ? 2 : 1) + (kept > 0 ? 1 : 0), fold);
    lists[0] = join(builder, running, std::move(lists[0]));
    if (is_scaled) lists[1] = join(builder, ElementType::int64, std::move(lists[1]));
    return concatenate(std::move(lists));
  }

 private:
  /// Over several sites it goes in levels, so that none is sent a block for each of the matrix's.
  [[nodiscard]] Blocks join(Builder& builder, ElementType type, Blocks blocks) const {
    constexpr Index fan_in = 32;
    const Layout matrix = builder.input(0).layout();
    const Index wanted = builder.engine().site_count() > 1 ? as_lines(folds_).cols.longest() : 1;
    Layout from = folds_layout(matrix, down(), 1);
    for (Index count = fan_in;; count *= fan_in) {
      std::vector<Piece> pieces;
      for (BlockPtr& block : blocks) {
        const Rect rect = from.block(std::ssize(pieces));
        pieces.push_back({Tile::of(std::move(block), rect, rect), rect});
      }
      if (2 * count > wanted) return builder.join(type, folds_, std::move(pieces));
      from = fitted(builder.engine(), type, folds_layout(matrix, down(), count));
      blocks = builder.join(type, from, std::move(pieces));
    }
  }

  Layout folds_;
};

/// Where the scan of a block gets its start.
enum class Course {
  from_folds,  ///< From further inputs: the scanned folds, and then any folds of chunks.
  chained,     ///< From the block before it. There is one run of blocks.
  serial       ///< There is one block, of folds, which are combined as in a chain.
};

class ScanBlocks final : public AlongLines {
 public:
  ScanBlocks(Reduction reduction, bool down, std::size_t planes, Course course)
      : AlongLines(reduction, down, planes), course_(course) {}

  [[nodiscard]] std::string_view name() const override { return scan_name(reduction()); }
  void describe(Key& key) const override { key.add(reduction(), down(), course_); }

  BlockTable lower(Builder& builder) const override {
    const ElementType type = builder.input(0).type();
    const Cuts along = as_lines(builder.input(0).layout()).cols;
    const auto own = static_cast<Index>(planes());
    const bool is_scaled = kernels::is_scaled(reduction(), type);
    const Span carries{own, own + (is_scaled ? 2 : 1)};
    Blocks handed_on;
    const auto scan = [&](Index block, const Rect& rect, Step& step) {
      Blocks inputs;
      kernels::array::ScanLines problem{
          reduction(), chunks_of(rect, down()), add_lines(builder, {0, own}, rect, step, inputs),
          as_lines(kernels::Strides{0, rect.cols.size(), 1}), planes() > 1};
      const Index part = along.find(as_lines(rect).cols.begin);
      problem.continues = part > 0;
      problem.is_serial = course_ == Course::serial;
      if (course_ == Course::chained) {
        problem.carry = {0, 1, 0};
        problem.hands_on = part + 1 < along.count();
        std::ranges::move(std::exchange(handed_on, {}), std::back_inserter(inputs));
      } else if (part > 0) {
        const Rect before = as_lines(Rect{as_lines(rect).rows, {part - 1, part}});
        problem.carry = add_lines(builder, carries, before, step, inputs);
      }
      if (course_ == Course::from_folds && along.count() > 1 && problem.chunks.folds() > 0) {
        problem.has_chunk_folds = true;
        inputs.push_back(builder.input(carries.end).block(block, step));
      }
      Blocks scanned = new_planes(step, type, planes() > 1, rect.cells());
      if (problem.hands_on) {
        handed_on = new_planes(step, kernels::running_type(type), is_scaled, problem.chunks.lines);
        scanned.insert(scanned.end(), handed_on.begin(), handed_on.end());
      }
      // The next block fills the GPU while the last chunks of this one finish.
      step.add(step.kernels().call(type, problem), std::move(inputs), scanned).alternates_streams =
          problem.has_chunk_folds;
      return scanned;
    };
    return concatenate(make_planes(builder, planes(), scan, course_ == Course::chained));
  }

 private:
  Course course_;
};

std::vector<Result> planes_of(ElementType type, bool with_exponents, const Layout& layout) {
  std::vector<Result> results{{type, layout}};
  if (with_exponents) results.push_back({ElementType::int64, layout});
  return results;
}

/// Whether its blocks are one run with long lines, and so few that their folds can be combined one
/// by one.
bool can_chain(const Layout& layout, bool down) {
  constexpr Index most_blocks = 1024;
  const Index parts = (down ? layout.rows : layout.cols).count();
  return parts > 1 && parts == layout.block_count() && parts <= most_blocks &&
         chunks_of(layout.block(parts / 2), down).looks_back();
}

Planes scan_planes(Reduction reduction, Planes planes, bool down,
                   Course course = Course::from_folds) {
  const Node& node = *planes[0].node;
  const Layout layout = node.layout();
  const ElementType type = node.type();
  const std::size_t count = planes.size();
  const auto scan_blocks = [&](Course how) {
    return make_results({make_op<ScanBlocks>(reduction, down, count, how), std::move(planes)},
                        planes_of(type, count > 1, layout));
  };
  if (const Index parts = (down ? layout.rows : layout.cols).count(); parts > 1) {
    const ElementType running = kernels::running_type(type);
    const bool is_scaled = kernels::is_scaled(reduction, type);
    const auto whole_lines = static_cast<Index>(std::bit_ceil<std::uint64_t>(parts));
    const Layout joined = fitted(*node.engine(), running, folds_layout(layout, down, whole_lines));
    const bool is_chain = can_chain(layout, down) && joined.block_count() == 1;
    if (is_chain && node.engine()->site_count() == 1) return scan_blocks(Course::chained);
    const Index kept = most_chunk_fold_cells(layout, down, is_scaled);
    std::vector<Result> results = planes_of(running, is_scaled, joined);
    if (kept > 0) results.push_back({running, {Cuts(layout.block_count(), 1), Cuts(kept)}});
    Planes folds =
        make_results({make_op<FoldBlocks>(reduction, down, count, joined), planes}, results);
    Handle of_chunks;
    if (kept > 0) {
      of_chunks = std::move(folds.back());
      folds.pop_back();
    }
    folds = scan_planes(reduction, std::move(folds), down,
                        is_chain ? Course::serial : Course::from_folds);
    std::ranges::move(folds, std::back_inserter(planes));
    if (of_chunks.node) planes.push_back(std::move(of_chunks));
  }
  return scan_blocks(course);
}

}  // namespace

const char* scan_name(Reduction reduction) {
  switch (reduction) {
    case Reduction::prod: return "cumprod";
    case Reduction::min: return "cummin";
    case Reduction::max: return "cummax";
    default: return "cumsum";
  }
}

Handle scan(Reduction reduction, Handle matrix, Axis axis) {
  const Index height = rows(matrix);
  const Index width = cols(matrix);
  if (height == 0 || width == 0) return matrix;
  if (axis == Axis::whole && height > 1 && width > 1) {
    Handle column = array::reshape(std::move(matrix), height * width, 1);
    return array::reshape(array::scan(reduction, std::move(column), per_col), height, width);
  }
  if (axis == Axis::whole) axis = height == 1 ? per_row : per_col;
  const bool transposed = std::exchange(matrix.transposed, false);
  Planes planes;
  planes.push_back(std::move(matrix));
  return {scan_planes(reduction, std::move(planes), (axis == per_col) != transposed)[0].node,
          transposed};
}

}  // namespace spillway::runtime::array
