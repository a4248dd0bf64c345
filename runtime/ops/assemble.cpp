#include "runtime/ops/assemble.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <ranges>
#include <span>
#include <spillway/errors.hpp>
#include <utility>

#include "runtime/lowering/forms.hpp"
#include "runtime/ops/matching.hpp"

namespace spillway::runtime {
namespace {

/// The rest of `rect`, as rectangles of which some may be empty.
std::array<Rect, 4> around(Rect hole, const Rect& rect) {
  hole = hole.overlap(rect);
  if (hole.empty()) return {rect};
  return {{{{rect.rows.begin, hole.rows.begin}, rect.cols},
           {{hole.rows.end, rect.rows.end}, rect.cols},
           {hole.rows, {rect.cols.begin, hole.cols.begin}},
           {hole.rows, {hole.cols.end, rect.cols.end}}}};
}

/// Each input, broadcast over its rectangle.
class Assemble final : public BlockOp {
 public:
  struct Paste {
    Rect rect;
    bool overwrites = false;
    double passes = 1;
  };

  Assemble(std::string_view name, std::vector<Paste> all, bool has_base)
      : pastes(std::move(all)), name_(name), has_base_(has_base) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  void describe(Key& key) const override {
    for (const Paste& paste : pastes) key.add(paste.rect, paste.overwrites);
  }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] bool copies() const override { return true; }
  [[nodiscard]] bool updates() const override { return has_base_; }
  [[nodiscard]] Reading reading(std::size_t input) const override { return {pastes[input].passes}; }
  [[nodiscard]] std::optional<Window> window(std::size_t input,
                                             const Layout& of_input) const override {
    const Rect& rect = pastes[input].rect;
    const View view{{View::Follows::rows, -rect.rows.begin},
                    {View::Follows::cols, -rect.cols.begin}};
    return Window{view.broadcast_from(of_input), false, rect};
  }

  Tile make(const Operands& operands, const Rect& rect, Step& step) const override {
    return fill(operands, rect, all_pastes(), step);
  }

  BlockTable lower(Builder& builder) const override {
    constexpr std::size_t few = 16;
    if (const auto main = pastes.size() <= few ? main_paste(builder) : std::nullopt) {
      return builder.pass_over_result([&](const Rect& rect, Step& step) {
        return fill(builder, rect, all_pastes(), step, main).block;
      });
    }
    if (pastes.size() <= few) return BlockOp::lower(builder);
    const Layout& layout = builder.layout();
    std::vector<std::vector<std::size_t>> by_block(table_size(layout.block_count()));
    for (std::size_t i = 0; i < pastes.size(); ++i) {
      layout.for_each_part(
          pastes[i].rect, [&](Index block, const Rect& /*part*/) { by_block[block].push_back(i); });
    }
    return builder.make_result([&](const Rect& rect, Step& step) {
      return fill(builder, rect, by_block[layout.find(rect)], step).block;
    });
  }

  const std::vector<Paste> pastes;

 private:
  [[nodiscard]] std::ranges::iota_view<std::size_t, std::size_t> all_pastes() const {
    return std::views::iota(std::size_t{0}, pastes.size());
  }

  /// A paste that changes most cells and some in every block, and has no blocks to share. Writing
  /// new blocks then costs less than updating the old ones, which neighbours may yet read.
  [[nodiscard]] std::optional<std::size_t> main_paste(const Operands& operands) const {
    const Layout& layout = operands.layout();
    for (std::size_t i = 1; has_base_ && i < pastes.size(); ++i) {
      const Rect& rect = pastes[i].rect;
      const bool is_narrower = layout.cols.count() == 1 && rect.cols.size() < layout.cols.extent();
      if (2 * rect.cells() >= layout.cells() && !operands.input(0).is_computed() &&
          layout.rows.extent() - rect.rows.size() <= layout.rows.longest() &&
          layout.cols.extent() - rect.cols.size() <= layout.cols.longest() &&
          (is_narrower || operands.input(i).is_computed())) {
        return i;
      }
    }
    return std::nullopt;
  }

  /// Whether a kernel can write what shows of a paste in `rect` straight to its place.
  [[nodiscard]] bool is_writable(const Operands& operands, std::size_t paste,
                                 const Rect& rect) const {
    const Input input = operands.input(paste);
    const Rect& target = pastes[paste].rect;
    return input.layout().cells() == target.cells() &&
           input.can_write(target.overlap(rect).within(target));
  }

  scheduler::Task& write(const Operands& operands, std::size_t paste, const Rect& rect,
                         Step& step) const {
    const Rect shown = pastes[paste].rect.overlap(rect);
    const Tile place = Tile::of(step.make_block(operands.type(), rect.cells()), rect, shown);
    return operands.input(paste).write(shown.within(pastes[paste].rect), place, step);
  }

  /// Whether a block is a large change to the base's, which its kernel can make in place. Small
  /// ones are left to a gather, so that their kernels can share launches.
  [[nodiscard]] bool is_one_update(const Operands& operands, const Rect& rect,
                                   std::span<const std::size_t> shown, const Step& step) const {
    if (!has_base_ || shown.size() != 2 || shown[0] != 0 || step.has_other_sites()) return false;
    const std::size_t size_bytes =
        pastes[shown[1]].rect.overlap(rect).cells() * size_of(operands.type());
    return 16 * size_bytes >= operands.engine().settings().block_bytes &&
           is_writable(operands, shown[1], rect) &&
           !operands.input(shown[1]).loads(operands.input(0));
  }

  BlockPtr update(const Operands& operands, std::size_t paste, const Rect& rect, Step& step) const {
    BlockPtr base = operands.input(0).block(rect, step);
    scheduler::Task& task = write(operands, paste, rect, step);
    task.outputs[0].sources |= std::uint64_t{1} << task.inputs.size();
    task.inputs.push_back(std::move(base));
    task.updates = true;
    return task.outputs[0].block;
  }

  /// A paste that a kernel can write to a new block, of which it covers half or more.
  [[nodiscard]] std::optional<std::size_t> written_paste(const Operands& operands, const Rect& rect,
                                                         std::span<const std::size_t> shown) const {
    for (const std::size_t paste : shown) {
      const bool is_large = 2 * pastes[paste].rect.overlap(rect).cells() >= rect.cells();
      if (is_large && (paste > 0 || !has_base_) && is_writable(operands, paste, rect)) return paste;
      // Each side of a frame would be a kernel of its own.
      if (has_base_ && operands.input(paste).is_computed()) break;
    }
    return std::nullopt;
  }

  /// The pastes that meet `rect`. Nothing before the last that covers it all can show.
  template <class Indices>
  [[nodiscard]] std::vector<std::size_t> shown_in(const Rect& rect,
                                                  const Indices& candidates) const {
    std::vector<std::size_t> shown;
    for (const std::size_t paste : candidates) {
      const Rect part = pastes[paste].rect.overlap(rect);
      if (part == rect) shown.clear();
      if (!part.empty()) shown.push_back(paste);
    }
    return shown;
  }

  /// `candidates` are in order, and include all pastes that meet `rect`. One paste may lead: it is
  /// placed first, and those before it leave out what it covers. That is `main`, unless a kernel
  /// can write one.
  template <class Indices>
  Tile fill(const Operands& operands, const Rect& rect, const Indices& candidates, Step& step,
            std::optional<std::size_t> main = std::nullopt) const {
    const std::vector<std::size_t> shown = shown_in(rect, candidates);
    if (!main && is_one_update(operands, rect, shown, step)) {
      return Tile::of(update(operands, shown[1], rect, step), rect, rect);
    }
    const std::optional<std::size_t> written = written_paste(operands, rect, shown);
    const std::optional<std::size_t> lead = written ? written : main;
    const scheduler::Task* writer = written ? &write(operands, *written, rect, step) : nullptr;
    std::vector<Piece> pieces;
    const auto add = [&](std::size_t paste, const Rect& part) {
      if (!part.empty()) add_pieces(operands.input(paste), pastes[paste].rect, part, step, pieces);
    };
    if (!written && main && std::ranges::count(shown, *main) > 0) {
      add(*main, pastes[*main].rect.overlap(rect));
    }
    bool overwrites = false;  // The next piece may lie on top of earlier ones.
    for (const std::size_t paste : shown) {
      const Rect part = pastes[paste].rect.overlap(rect);
      const std::size_t earlier = pieces.size();
      overwrites = overwrites || pastes[paste].overwrites;
      if (lead && paste < *lead) {
        for (const Rect& side : around(pastes[*lead].rect, part)) add(paste, side);
      } else if (paste != lead) {
        add(paste, part);
      }
      if (pieces.size() > earlier) pieces[earlier].overwrites = std::exchange(overwrites, false);
      overwrites = overwrites || part == rect;
    }
    return Tile::of(writer != nullptr
                        ? step.gather_after(*writer, operands.type(), rect, std::move(pieces))
                        : step.gather(operands.type(), rect, std::move(pieces)),
                    rect, rect);
  }

  /// Block by block, so that no cell is copied twice.
  static void add_pieces(const Input& input, const Rect& target, const Rect& shown, Step& step,
                         std::vector<Piece>& pieces) {
    const Layout& layout = input.layout();
    const View view = View{}.broadcast_from(layout);
    const Rect local = shown.within(target);
    for (Piece& piece : input.pieces(view.of(local), step)) {
      const Rect to{layout.rows.extent() == 1 ? local.rows : piece.rect.rows,
                    layout.cols.extent() == 1 ? local.cols : piece.rect.cols};
      piece.tile.strides = view.along_domain(piece.tile.strides);
      piece.rect = {to.rows.shifted(target.rows.begin), to.cols.shifted(target.cols.begin)};
      pieces.push_back(std::move(piece));
    }
  }

  std::string_view name_;
  bool has_base_;
};

/// A value that is broadcast is read for each block that it meets.
double passes_over(const Handle& value, const Rect& rect) {
  constexpr double several = 4;
  return value.node->layout().cells() < rect.cells() ? several : 1;
}

Handle paste_over(Handle matrix, const Layout& layout) {
  const ElementType type = matrix.node->type();
  std::vector<Assemble::Paste> all{{layout.whole(), false, passes_over(matrix, layout.whole())}};
  return make_node(type, layout,
                   {make_op<Assemble>("recut", std::move(all), false), {std::move(matrix)}});
}

/// Successive `set`s share one pass over the blocks that they touch, up to this many at a time.
constexpr std::size_t most_merged_sets = 64;

}  // namespace

void check_fits(std::string_view operation, const Handle& value, const Rect& rect) {
  if ((rows(value) != rect.rows.size() && rows(value) != 1) ||
      (cols(value) != rect.cols.size() && cols(value) != 1)) {
    throw ShapeError{fmt::format("{}: a {} value does not fit a {} x {} rectangle", operation,
                                 shape_of(value), rect.rows.size(), rect.cols.size())};
  }
}

Handle make_set(const Handle& matrix, std::vector<Change> changes) {
  const Node& node = *matrix.node;
  std::vector<Handle> inputs{{matrix.node}};
  std::vector<Assemble::Paste> pastes{{node.layout().whole()}};
  // One that has been read is left as it is, so that it comes to be stored.
  if (!node.frozen() && Node::holders(matrix.node) == 2 && node.depth() > 0 && node.waste() == 0) {
    const auto expression = node.state().expression;
    const auto* earlier = op_as<Assemble>(expression);
    if (earlier != nullptr && earlier->updates() && earlier->pastes.size() < most_merged_sets) {
      inputs = expression->inputs;
      pastes = earlier->pastes;
    }
  }
  for (auto& [rect, value, overwrites] : changes) {
    pastes.push_back(
        {matrix.transposed ? rect.transposed() : rect, overwrites, passes_over(value, rect)});
    inputs.push_back(matrix.transposed ? make_transpose(std::move(value)) : std::move(value));
  }
  Handle result = make_node(node.type(), fitted(*node.engine(), node.type(), node.layout()),
                            {make_op<Assemble>("set", std::move(pastes), true), std::move(inputs)});
  result.transposed = matrix.transposed;
  return result;
}

Handle make_stack(std::vector<Handle> parts, bool vertically) {
  const char* const name = vertically ? "vstack" : "hstack";
  const auto along = vertically ? rows : cols;
  const auto across = vertically ? cols : rows;
  const Handle first = parts.front();
  std::vector<Handle> inputs;
  std::vector<Assemble::Paste> pastes;
  Index length = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (across(parts[i]) != across(first)) {
      throw ShapeError{fmt::format("{}: part {} is {}, but part 0 is {}", name, i,
                                   shape_of(parts[i]), shape_of(first))};
    }
    if (along(parts[i]) > std::numeric_limits<Index>::max() - length) {
      throw ShapeError{fmt::format("{}: the total extent overflows at part {}", name, i)};
    }
    const Rect rect{{length, length + along(parts[i])}, {0, across(first)}};
    length = rect.rows.end;
    if (rect.empty()) continue;
    inputs.push_back(std::move(parts[i]));
    pastes.push_back({vertically ? rect : rect.transposed()});
  }
  if (inputs.size() == 1) return inputs.front();
  const Node& node = *first.node;
  const Layout layout =
      new_layout(name, *node.engine(), node.type(), vertically ? length : across(first),
                 vertically ? across(first) : length);
  return make_node(node.engine(), node.type(), layout,
                   {make_op<Assemble>(name, std::move(pastes), false), std::move(inputs)});
}

std::optional<Handle> stacked_part(const Handle& matrix, Span rows) {
  const auto expression = pending_expression(matrix);
  const auto* stack = op_as<Assemble>(expression);
  if (stack == nullptr || stack->updates()) return std::nullopt;
  const Rect rect{rows, {0, cols(matrix)}};
  const auto paste = std::ranges::lower_bound(stack->pastes, rect, {}, &Assemble::Paste::rect);
  if (paste == stack->pastes.end() || paste->rect != rect) return std::nullopt;
  const Handle& part = expression->inputs[paste - stack->pastes.begin()];
  return part.node->layout().cells() == rect.cells() ? std::optional(part) : std::nullopt;
}

bool is_cut_as(const Handle& matrix, const Layout& layout) {
  const bool is_vector = layout.rows.extent() == 1 || layout.cols.extent() == 1;
  return layout_of(matrix) == layout && (!matrix.transposed || is_vector);
}

Handle recut(Handle matrix, const Layout& layout) {
  return is_cut_as(matrix, layout) ? matrix : paste_over(std::move(matrix), layout);
}

Handle copy_of(Handle matrix) {
  const Layout layout = layout_of(matrix);
  return paste_over(std::move(matrix), layout);
}

}  // namespace spillway::runtime
