// Each block of the result takes its cells straight from the blocks that have them, and is a view
// if they lie in order in one. Where each would read a little of many, those are first cut into
// packs.
#include "runtime/ops/array/regroup.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "kernels/moves/problems.hpp"
#include "runtime/lowering/forms.hpp"
#include "runtime/ops/array/capacity.hpp"

namespace spillway::runtime::array {
namespace {

using Box = kernels::BoxProblem::Box;

/// Parts of a lattice, by the blocks of one of its matrices.
using PartsByBlock = std::map<Index, std::vector<Lattice>>;

PartsByBlock by_block(const std::vector<Lattice>& parts, End end, const Layout& layout) {
  PartsByBlock found;
  for (const Lattice& part : parts) {
    layout.for_each_part(part.bounds(end), [&](Index block, const Rect& rect) {
      for (Lattice& piece : part.within(end, rect)) found[block].push_back(std::move(piece));
    });
  }
  return found;
}

/// Whole rows of the block, so that a source that is computed needs no kernels of other widths.
Rect rect_to_pull(const Layout& source, Index block, const std::vector<Lattice>& parts) {
  Span rows = parts.front().bounds(&Pairing::from).rows;
  for (const Lattice& part : parts) {
    const Span its = part.bounds(&Pairing::from).rows;
    rows = {std::min(rows.begin, its.begin), std::max(rows.end, its.end)};
  }
  return {rows, source.block(block).cols};
}

/// Merges the axes that continue each other.
Box tidied(Box box) {
  std::ranges::sort(box.axes, std::greater{}, &kernels::BoxProblem::Axis::to);
  Box tidy{box.input, box.from, box.to};
  for (const auto [extent, from, to] : box.axes) {
    if (extent == 1) continue;
    auto* outer = tidy.axes.empty() ? nullptr : &tidy.axes.back();
    if (outer != nullptr && outer->from == from * extent && outer->to == to * extent) {
      *outer = {outer->extent * extent, from, to};
    } else {
      tidy.axes.push_back({extent, from, to});
    }
  }
  if (tidy.axes.empty()) tidy.axes.push_back({1, 1, 1});
  return tidy;
}

/// From a tile that holds `pulled` to a block that holds `rect`.
Box box_of(Lattice part, const kernels::Strides& tile, const Rect& pulled, const Rect& rect) {
  part = part.simplified();
  const auto in_tile = [&](Move move) { return move.rows * tile.row + move.cols * tile.col; };
  const auto in_block = [&](Move move) { return move.rows * rect.cols.size() + move.cols; };
  Box box{0, tile.offset + in_tile(part.first.from.plus({-pulled.rows.begin, -pulled.cols.begin})),
          in_block(part.first.to.plus({-rect.rows.begin, -rect.cols.begin}))};
  for (const auto& [extent, step] : part.axes) {
    box.axes.push_back({extent, in_tile(step.from), in_block(step.to)});
  }
  return tidied(std::move(box));
}

/// What one block gives to another.
struct Delivery {
  BlockPtr block;
  std::vector<Box> boxes{};

  /// Whether all its cells move by one distance.
  [[nodiscard]] bool is_shift() const {
    return std::ranges::all_of(boxes, [&](const Box& box) {
      return box.from - box.to == boxes[0].from - boxes[0].to &&
             std::ranges::all_of(box.axes, [](const auto& axis) { return axis.from == axis.to; });
    });
  }
};

/// A block of so many cells with the deliveries in it, on top of `filled` unless that is null.
BlockPtr deliver(Step& step, ElementType type, Index cells, std::span<Delivery> deliveries,
                 BlockPtr filled = nullptr) {
  bool updates = filled != nullptr;
  for (auto next = deliveries.begin(); next != deliveries.end();) {
    kernels::BoxProblem problem{type, {}};
    Blocks inputs;
    for (std::size_t bytes = 0; next != deliveries.end(); ++next) {
      bytes += device::aligned(next->block->size_bytes);
      if (bytes > step.most_gathered_bytes() && !inputs.empty()) break;
      for (Box& box : next->boxes) problem.boxes.emplace_back(std::move(box)).input = inputs.size();
      inputs.push_back(std::move(next->block));
    }
    scheduler::Task& task = step.add_into(
        filled, type, cells, step.kernels().call(std::move(problem)), std::move(inputs));
    task.updates = std::exchange(updates, false);
    task.in_place = task.in_place && !task.updates;
  }
  return filled;
}

/// The same delivery from a new block that has its cells alone, in the order of their places.
Delivery packed(Step& step, ElementType type, Delivery delivery) {
  Delivery onward{nullptr, delivery.boxes};
  Index cells = 0;
  for (std::size_t i = 0; i < onward.boxes.size(); ++i) {
    Box& packing = delivery.boxes[i];
    packing.to = onward.boxes[i].from = cells;
    Index inner = 1;
    for (std::size_t axis = packing.axes.size(); axis-- > 0; inner *= packing.axes[axis].extent) {
      packing.axes[axis].to = onward.boxes[i].axes[axis].from = inner;
    }
    cells += inner;
    packing = tidied(std::move(packing));
    onward.boxes[i] = tidied(std::move(onward.boxes[i]));
  }
  onward.block = deliver(step, type, cells, {&delivery, 1});
  return onward;
}

/// Its last input is the source. If there are two, the first is the base.
class Regroup final : public BlockOp {
 public:
  Regroup(Copies copies, const Layout& source, const Layout& result, bool has_base)
      : copies_(std::move(copies)), has_base_(has_base) {
    // One block stands for all. This one has some cells, whatever the gaps.
    const Move place = copies_.some_place();
    const Rect first{Span{0, 1}.shifted(place.rows), Span{0, 1}.shifted(place.cols)};
    const PartsByBlock sample = sources_of(result.block(result.find(first)), source);
    const Rect reach = copies_.bounds(&Pairing::to);
    const Index takers =
        result.rows.slice(reach.rows).count() * result.cols.slice(reach.cols).count();
    double cells = 0;
    for (const auto& [block, parts] : sample) {
      cells += static_cast<double>(rect_to_pull(source, block, parts).cells());
    }
    constexpr Index most_rereads = 4;
    const bool expands = copies_.cells() >= 2 * source.cells();
    if (expands && !has_base) {
      form_ = Form::expansion;
    } else if (!expands && std::ssize(sample) > most_rereads &&
               std::ssize(sample) * takers > most_rereads * source.block_count()) {
      form_ = Form::whole;
    }
    passes_ = form_ == Form::whole ? 1 : cells * share_of(takers, source.cells());
    if (passes_ < 1.5) passes_ = std::min(passes_, 1.0);  // The last block is mostly short.
  }

  [[nodiscard]] std::string_view name() const override { return has_base_ ? "set" : "regroup"; }
  void describe(Key& key) const override {
    const auto add = [&](const Pairing& its) {
      key.add(its.from.rows, its.from.cols, its.to.rows, its.to.cols);
    };
    add(copies_.lattice().first);
    key.add(std::ssize(copies_.shifts()));
    for (const Pairing& shift : copies_.shifts()) add(shift);
    for (const auto& [extent, step] : copies_.lattice().axes) {
      key.add(extent);
      add(step);
    }
  }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] Form form() const override { return form_; }
  [[nodiscard]] bool copies() const override { return true; }
  [[nodiscard]] bool updates() const override { return has_base_; }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    return {has_base_ && input == 0 ? 1 : passes_};
  }

  Tile make(const Operands& operands, const Rect& rect, Step& step) const override {
    const Input source = operands.input(has_base_ ? 1 : 0);
    const PartsByBlock sources = sources_of(rect, source.layout());
    std::vector<Piece> pieces;
    std::vector<Step::Part> halos;
    pieces.reserve(sources.size());
    for (const auto& [block, parts] : sources) {
      const Rect pulled = rect_to_pull(source.layout(), block, parts);
      Piece& piece = pieces.emplace_back(source.tile(pulled, step), pulled);
      halos.push_back({&piece.tile, pulled.rows.size(), pulled.cols.size(), source.type()});
    }
    if (step.has_other_sites() && halos.size() > 1) step.cut_halos(halos);
    std::vector<Delivery> deliveries;
    for (auto piece = pieces.begin(); const auto& [block, parts] : sources) {
      deliveries.push_back(delivery_of(std::move(piece->tile), piece->rect, parts, rect));
      ++piece;
    }
    return assemble(operands, rect, deliveries, step);
  }

  BlockTable lower(Builder& builder) const override {
    const Input source = builder.input(has_base_ ? 1 : 0);
    const Layout& from = source.layout();
    const bool is_at_hand = builder.engine().site_count() == 1 && !source.is_computed() &&
                            fits_a_device(builder.engine(), from.cells(), source.type());
    if (form_ != Form::whole || is_at_hand) return BlockOp::lower(builder);

    const Layout& layout = builder.layout();
    std::vector<std::map<Index, Delivery>> packs(table_size(from.block_count()));
    builder.sweep(from.block_count(), [&](Index block, Step& step) {
      const Rect pulled = from.block(block);
      const std::vector<Lattice> own = copies_.within(&Pairing::from, pulled);
      if (own.empty()) return;
      const Tile tile = source.tile(pulled, step);
      for (const auto& [taker, parts] : by_block(own, &Pairing::to, layout)) {
        packs[block].emplace(taker, packed(step, source.type(),
                                           delivery_of(tile, pulled, parts, layout.block(taker))));
      }
    });
    std::vector<std::vector<Delivery>> arriving(table_size(layout.block_count()));
    for (auto& some : packs) {
      for (auto& [taker, pack] : some) arriving[taker].push_back(std::move(pack));
    }
    return builder.make_result([&](const Rect& rect, Step& step) {
      if (!has_base_) step.stay();
      Tile tile = assemble(builder, rect, arriving[layout.find(rect)], step);
      return step.gather(builder.type(), rect, {{std::move(tile), rect}});
    });
  }

 private:
  [[nodiscard]] PartsByBlock sources_of(const Rect& rect, const Layout& source) const {
    return by_block(copies_.within(&Pairing::to, rect), &Pairing::from, source);
  }

  static Delivery delivery_of(Tile tile, const Rect& pulled, const std::vector<Lattice>& parts,
                              const Rect& rect) {
    Delivery delivery{std::move(tile.block)};
    for (const Lattice& part : parts) {
      delivery.boxes.push_back(box_of(part, tile.strides, pulled, rect));
    }
    return delivery;
  }

  Tile assemble(const Operands& operands, const Rect& rect, std::span<Delivery> deliveries,
                Step& step) const {
    if (deliveries.empty()) return operands.input(0).tile(rect, step);
    if (!has_base_ && deliveries.size() == 1 && deliveries[0].is_shift()) {
      const Box& box = deliveries[0].boxes[0];
      return {std::move(deliveries[0].block), {box.from - box.to, rect.cols.size(), 1}};
    }
    BlockPtr base = has_base_ ? operands.input(0).block(rect, step) : nullptr;
    return Tile::of(deliver(step, operands.type(), rect.cells(), deliveries, std::move(base)), rect,
                    rect);
  }

  Copies copies_;
  bool has_base_;
  Form form_ = Form::blocks;
  double passes_ = 1;
};

}  // namespace

Handle regroup(Handle source, Copies copies) {
  if (std::exchange(source.transposed, false)) copies.transpose(&Pairing::from);
  const Node& node = *source.node;
  const Rect whole = copies.bounds(&Pairing::to);
  const Layout layout =
      new_layout("regroup", *node.engine(), node.type(), whole.rows.end, whole.cols.end);
  OpPtr op = make_op<Regroup>(std::move(copies), node.layout(), layout, false);
  return make_node(node.type(), layout, {std::move(op), {std::move(source)}});
}

Handle scatter(const Handle& base, Handle source, Copies copies) {
  if (std::exchange(source.transposed, false)) copies.transpose(&Pairing::from);
  if (base.transposed) copies.transpose(&Pairing::to);
  const Node& node = *base.node;
  const Layout layout = fitted(*node.engine(), node.type(), node.layout());
  OpPtr op = make_op<Regroup>(std::move(copies), source.node->layout(), layout, true);
  return {make_node(node.type(), layout, {std::move(op), {{base.node}, std::move(source)}}).node,
          base.transposed};
}

}  // namespace spillway::runtime::array
