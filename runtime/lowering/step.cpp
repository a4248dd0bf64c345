#include "runtime/lowering/step.hpp"

#include <algorithm>
#include <utility>

#include "kernels/batch/problems.hpp"
#include "kernels/moves/problems.hpp"
#include "kernels/product/problems.hpp"

namespace spillway::runtime {
namespace {

constexpr std::size_t halo_thinness = 4;

/// Whether its block holds exactly `rect`, in row-major order.
bool is_block_of(const Piece& piece, ElementType type, const Rect& rect) {
  const auto& [block, strides] = piece.tile;
  const Index width = rect.cols.size();
  return piece.rect == rect && (width == 1 || strides.col == 1) &&
         (rect.rows.size() == 1 || strides.row == width) &&
         block->size_bytes == rect.cells() * size_of(type);
}

std::size_t bytes_of(const Step::Part& part) { return part.rows * part.cols * size_of(part.type); }

const scheduler::Block* block_of_largest(std::span<const Step::Part> parts) {
  return std::ranges::max_element(parts, {}, bytes_of)->tile->block.get();
}

std::vector<Step::Part> parts_of(std::vector<Piece>& pieces, ElementType type) {
  std::vector<Step::Part> parts;
  parts.reserve(pieces.size());
  for (Piece& its : pieces) {
    parts.push_back({&its.tile, its.rect.rows.size(), its.rect.cols.size(), type});
  }
  return parts;
}

}  // namespace

// Two shards that are each half done could take all the room that either needs to finish.
bool Step::has_room_to_alternate(Engine& engine) {
  constexpr std::size_t spare_blocks = 256;
  const Settings& settings = engine.settings();
  return engine.stored_bytes() + spare_blocks * settings.block_bytes * engine.site_count() <=
         settings.capacity.total();
}

scheduler::Task& Step::add(device::Call call, Blocks inputs, const Blocks& outputs) {
  scheduler::Task& task = tasks_->emplace_back();
  task.call = std::move(call);
  task.inputs = std::move(inputs);
  task.outputs.reserve(outputs.size());
  for (const BlockPtr& output : outputs) task.outputs.push_back({output});
  task.shard = shard_;
  task.alternates_streams = alternates_streams_;
  task.follows_inputs = follows_inputs_;
  return task;
}

scheduler::Task& Step::add_into(BlockPtr& total, ElementType type, Index cells, device::Call call,
                                Blocks inputs) {
  const bool continues = total != nullptr;
  if (continues) inputs.push_back(std::move(total));
  total = make_block(type, cells);
  scheduler::Task& task = add(std::move(call), std::move(inputs), {total});
  task.in_place = continues;
  return task;
}

scheduler::Task& Step::add_product(BlockPtr& total, ElementType type, const Rect& rect, Index inner,
                                   Tile left, Tile right, bool alone) {
  if (!kernels::is_real_type(type) || !kernels::is_working_type(type)) {
    const kernels::batch::Product one{type,
                                      1,
                                      static_cast<int>(rect.rows.size()),
                                      static_cast<int>(rect.cols.size()),
                                      static_cast<int>(inner),
                                      {left.strides},
                                      {right.strides},
                                      total != nullptr};
    return add_into(total, kernels::arithmetic_type(type), rect.cells(), kernels().call(one),
                    {std::move(left.block), std::move(right.block)});
  }
  const bool symmetric = left.block == right.block && rect.rows.size() == rect.cols.size() &&
                         left.strides.offset == right.strides.offset &&
                         left.strides.row == right.strides.col &&
                         left.strides.col == right.strides.row;
  const kernels::ProductProblem problem{type,
                                        static_cast<int>(rect.rows.size()),
                                        static_cast<int>(rect.cols.size()),
                                        static_cast<int>(inner),
                                        left.strides,
                                        right.strides,
                                        total != nullptr,
                                        symmetric,
                                        alone};
  return add_into(total, type, rect.cells(), kernels().call(problem),
                  {std::move(left.block), std::move(right.block)});
}

void Step::bring_together(ElementType type, std::vector<Piece>& pieces, std::size_t thinness) {
  if (!has_other_sites()) return;
  const std::vector<Part> parts = parts_of(pieces, type);
  cut_halos(parts, site_with(block_of_largest(parts)), thinness);
  if (std::ranges::any_of(pieces, &Piece::overwrites)) return;
  std::iter_swap(pieces.begin(), std::ranges::max_element(pieces, {}, [](const Piece& its) {
                   return its.rect.cells();
                 }));
}

BlockPtr Step::gather(ElementType type, const Rect& rect, std::vector<Piece> pieces) {
  bring_together(type, pieces, halo_thinness);
  Piece& first = pieces.front();
  const bool updates =
      is_block_of(first, type, rect) && (pieces.size() == 1 || may_update(*first.tile.block));
  return add_gathers(type, {rect, 0, rect.cells()}, std::span(pieces).subspan(updates ? 1 : 0),
                     updates ? std::move(first.tile.block) : nullptr, updates);
}

BlockPtr Step::gather_after(const scheduler::Task& first, ElementType type, const Rect& rect,
                            std::vector<Piece> pieces) {
  if (has_other_sites())
    cut_halos(parts_of(pieces, type), site_with(first.leader()), halo_thinness);
  return add_gathers(type, {rect, 0, rect.cells()}, pieces, first.outputs[0].block, false);
}

BlockPtr Step::gather_stretch(ElementType type, Index width, Span stretch,
                              std::vector<Piece> pieces) {
  // Stretches rarely end where blocks do, so several have large parts of each.
  bring_together(type, pieces, 2);
  if (pieces.size() == 1 && is_block_of(pieces[0], type, pieces[0].rect)) {
    return std::move(pieces[0].tile.block);
  }
  const Rect rows{{stretch.begin / width, device::ceil_div(stretch.end, width)}, {0, width}};
  return add_gathers(type, {rows, stretch.begin % width, stretch.size()}, pieces, nullptr, false);
}

std::size_t Step::most_gathered_bytes() const {
  const std::size_t least = most_input_blocks * engine_->settings().block_bytes;
  // Thin parts of so few blocks would make short launches, so a large device reads more.
  return std::clamp(engine_->settings().smallest_device_bytes / 32, least, 8 * least);
}

BlockPtr Step::add_gathers(ElementType type, const Stretch& to, std::span<Piece> pieces,
                           BlockPtr filled, bool updates) {
  const Index width = to.rect.cols.size();
  const std::size_t most_bytes = most_input_blocks * engine_->settings().block_bytes;
  const std::size_t most_read = most_gathered_bytes();
  for (auto piece = pieces.begin(); piece != pieces.end();) {
    kernels::GatherProblem problem{type, width, {}};
    Blocks inputs;
    for (std::size_t bytes = 0; piece != pieces.end(); ++piece) {
      if (inputs.empty() || inputs.back() != piece->tile.block) {
        bytes += device::aligned(piece->tile.block->size_bytes);
      }
      if (bytes > most_read && !inputs.empty()) break;
      const Rect place = piece->rect.within(to.rect);
      problem.copies.push_back({piece->tile.strides,
                                place.rows.begin * width + place.cols.begin - to.first,
                                static_cast<int>(place.rows.size()),
                                static_cast<int>(place.cols.size()), piece->overwrites});
      inputs.push_back(std::move(piece->tile.block));
    }
    scheduler::Task& task =
        add_into(filled, type, to.cells, kernels().call(std::move(problem)), std::move(inputs));
    task.makes_whole_operand = to.cells * size_of(type) > most_bytes;
    task.updates = std::exchange(updates, false);
    task.in_place = task.in_place && !task.updates;
  }
  return filled;
}

bool Step::may_update(const scheduler::Block& block) const {
  if (follows_inputs_ || !shard_ || !has_other_sites()) return true;
  const std::size_t site = *shard_ % sites_;
  return block.sharded && block.site.value_or(site) == site;
}

scheduler::Task& Step::add_copy(const Part& part, const BlockPtr& to) {
  kernels::GatherProblem problem{
      part.type,
      part.cols,
      {{part.tile->strides, 0, static_cast<int>(part.rows), static_cast<int>(part.cols), false}}};
  return add(kernels().call(std::move(problem)), {std::move(part.tile->block)}, {to});
}

std::size_t Step::site_with(const scheduler::Block* leader) const {
  const bool follows = follows_inputs_ && leader != nullptr && leader->sharded && leader->site;
  return follows ? *leader->site : shard_.value_or(0) % sites_;
}

void Step::cut_halos(std::span<const Part> parts) {
  cut_halos(parts, site_with(block_of_largest(parts)), halo_thinness);
}

void Step::cut_halos(std::span<const Part> parts, std::size_t site, std::size_t thinness) {
  for (const Part& part : parts) {
    Tile& tile = *part.tile;
    const scheduler::Block& block = *tile.block;
    if (!block.sharded || block.site.value_or(site) == site ||
        thinness * bytes_of(part) > block.size_bytes) {
      continue;
    }
    BlockPtr halo = engine_->scheduler().make_block(bytes_of(part), false);
    scheduler::Task& cut = add_copy(part, halo);
    cut.follows_first_input = cut.is_halo_cut = true;
    tile = {std::move(halo), {0, part.cols, 1}};
  }
}

const Tile* Step::recall(const void* value, const Rect& rect) const {
  const auto made = made_.find({value, rect});
  return made == made_.end() ? nullptr : &made->second;
}

}  // namespace spillway::runtime
