#include "runtime/lowering/binding.hpp"

#include <algorithm>
#include <array>
#include <memory_resource>

#include "runtime/lowering/kernel_reads.hpp"
#include "runtime/lowering/operands.hpp"
#include "runtime/lowering/recipe.hpp"

namespace spillway::runtime {

using kernels::Sink;

namespace {

/// Whether they read much the same cache lines, as those of a stencil do.
bool are_near(const View& one, const View& other) {
  constexpr Index reach = 8;
  const auto is_near = [](const View::Axis& a, const View::Axis& b) {
    return a.follows == b.follows && std::abs(a.offset - b.offset) <= reach;
  };
  return is_near(one.row, other.row) && is_near(one.col, other.col);
}

}  // namespace

bool follows_operands(const Layout& product, const Layout& left, const Layout& right) {
  const bool is_grid = product.rows.count() > 1 && product.cols.count() > 1;
  return !is_grid && product.block_count() <= std::max(left.block_count(), right.block_count());
}

BoundKernel::BoundKernel(const FusedKernel& fused, const Plan& plan)
    : kernel(&fused), domain(fused.fusion.domain.in(plan)) {
  std::array<std::byte, 1024> buffer;  // NOLINT(*-member-init): the arena's
  std::pmr::monotonic_buffer_resource arena(buffer.data(), buffer.size());
  std::pmr::vector<std::uint64_t> numbers(fusion().numbers.size(), &arena);
  for (std::size_t i = 1; i < numbers.size(); ++i) {
    const auto [earlier, term, parameter] = fusion().numbers[i];
    numbers[i] = numbers[earlier] + plan.terms[term].parameters.of(plan.parameters)[parameter];
  }
  views.reserve(fusion().loads.size());
  for (const Fusion::Load& load : fusion().loads) {
    View& view = views.emplace_back(load.view);
    view.row.offset = static_cast<Index>(numbers[view.row.offset]);
    view.col.offset = static_cast<Index>(numbers[view.col.offset]);
  }
  const auto right =
      std::ranges::find(fusion().loads, Fusion::Load::Role::right, &Fusion::Load::role);
  if (fusion().program.is_tiled && right != fusion().loads.end()) {
    follows_inputs =
        follows_operands(domain, plan.layout_of(right[-1].edge), plan.layout_of(right->edge));
  }
  if (fusion().scalars.empty()) {
    static const auto* const none = new std::vector<std::uint64_t>;
    scalars = {std::shared_ptr<void>(), none};
    return;
  }
  std::vector<std::uint64_t> values(fusion().scalars.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = numbers[fusion().scalars[i]];
  scalars = std::make_shared<const std::vector<std::uint64_t>>(std::move(values));
}

Rect BoundKernel::rect_of(std::size_t load, const Rect& rect) const {
  using Role = Fusion::Load::Role;
  Rect needed = views[load].of(rect);
  const auto& [edge, view, role, width] = fusion().loads[load];
  if (role != Role::cells) (role == Role::left ? needed.cols : needed.rows) = {0, width};
  return needed;
}

kernels::RegionProblem BoundKernel::problem(const Rect& rect) const {
  kernels::RegionProblem problem{static_cast<int>(rect.rows.size()),
                                 static_cast<int>(rect.cols.size()),
                                 rect.rows.begin,
                                 rect.cols.begin,
                                 {}};
  problem.inner = static_cast<int>(fusion().inner);
  problem.widths = fusion().widths;
  problem.alone = domain.block_count() == 1;
  for (std::size_t i = 0; i < views.size(); ++i) {
    const auto& [edge, view, role, width] = fusion().loads[i];
    if (role != Fusion::Load::Role::cells) continue;
    if (view.row.follows == View::Follows::cols && view.col.follows == View::Follows::rows) {
      problem.transposed |= 1U << i;
    }
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      if (fusion().loads[earlier].edge == edge && are_near(views[earlier], views[i])) {
        problem.nearby |= 1U << i;
      }
    }
  }
  for (std::size_t i = 0; i < fusion().outputs.size(); ++i) {
    if (is_finished_by_each_block(i)) problem.finished |= 1U << i;
  }
  return problem;
}

bool BoundKernel::is_finished_by_each_block(std::size_t output) const {
  return parts_per_result(fusion().program.outputs[output].sink, domain) == 1;
}

Index parts_per_result(Sink sink, const Layout& domain) {
  switch (sink) {
    case Sink::whole: return domain.block_count();
    case Sink::per_row: return domain.cols.count();
    case Sink::per_col: return domain.rows.count();
    default: return 1;
  }
}

Index result_block(Sink sink, const Layout& domain, Index block) {
  switch (sink) {
    case Sink::whole: return 0;
    case Sink::per_row: return block / domain.cols.count();
    case Sink::per_col: return block % domain.cols.count();
    default: return block;
  }
}

Index part_number(Sink sink, const Layout& domain, Index block) {
  switch (sink) {
    case Sink::whole: return block;
    case Sink::per_row: return block % domain.cols.count();
    case Sink::per_col: return block / domain.cols.count();
    default: return 0;
  }
}

std::size_t BoundKernel::output_bytes(std::size_t output, const Rect& rect) const {
  const kernels::Program& program = fusion().program;
  const kernels::Output& closing = program.outputs[output];
  const kernels::Instruction& value = program.instructions[closing.value];
  if (closing.sink == Sink::store) {
    return (value.wide ? rect.cells() : rect.rows.size()) * size_of(value.type);
  }
  const Index cells = closing.sink == Sink::per_row   ? rect.rows.size()
                      : closing.sink == Sink::per_col ? rect.cols.size()
                                                      : 1;
  const Index width = closing.factor ? fusion().widths[output] : 1;
  return cells * width *
         (is_finished_by_each_block(output)
              ? size_of(kernels::result_type(closing.reduction, value.type))
              : kernels::state_bytes(program.part_kind(closing)));
}

Binding::Binding(Engine& engine, Plan plan, std::shared_ptr<const Schedule> schedule)
    : engine_(&engine), schedule_(std::move(schedule)), plan_(std::move(plan)) {
  kernels_.reserve(schedule_->kernels.size());
  for (const FusedKernel& kernel : schedule_->kernels) kernels_.emplace_back(kernel, plan_);
}

std::shared_ptr<const std::vector<device::Parameters>> Binding::scalars() const {
  auto all = std::make_shared<std::vector<device::Parameters>>(kernels_.size());
  std::ranges::transform(kernels_, all->begin(), &BoundKernel::scalars);
  return all;
}

Tile Binding::pull(Edge edge, const Rect& rect, Step& step) const {
  if (edge.transposed) {
    Tile tile = pull({edge.term}, rect.transposed(), step);
    tile.strides = tile.strides.transposed();
    return tile;
  }
  const Term& source = term(edge.term);
  if (source.form == Form::view && !source.blocks && !source.recipe) {
    return make(edge.term, rect, step);
  }
  const Index first = source.layout.find(rect);
  if (source.layout.block(first).overlap(rect) == rect) {
    return pull_within_block(edge.term, first, rect, step);
  }
  if (const Tile* known = step.recall(&source, rect)) return *known;
  std::vector<Piece> pieces;
  source.layout.for_each_part(rect, [&](Index block, const Rect& part) {
    pieces.push_back({pull_within_block(edge.term, block, part, step), part});
  });
  return step.remember(&source, rect,
                       Tile::of(step.gather(source.type, rect, std::move(pieces)), rect, rect));
}

Tile Binding::pull_within_block(TermId id, Index block, const Rect& rect, Step& step) const {
  const Term& source = term(id);
  if (source.blocks) return Tile::of((*source.blocks)[block], source.layout.block(block), rect);
  // All of the block, so that its readers see just what they would if it were stored.
  if (source.recipe) {
    return Tile::of(source.recipe->make_block(block, step), source.layout.block(block), rect);
  }
  const Rect made = source.is_made_in_whole_blocks() ? source.layout.block(block) : rect;
  const Tile* known = step.recall(&source, made);
  return (known != nullptr ? *known : step.remember(&source, made, make(id, made, step)))
      .part(rect.within(made));
}

Tile Binding::make(TermId id, const Rect& rect, Step& step) const {
  const int index = schedule_->kernel_of[id];
  if (index == Schedule::no_kernel) return term(id).op->make({*this, id}, rect, step);
  const BoundKernel& own = kernels_[index];
  if (!own.fusion().program.reduces_rows()) {
    return Tile::of(add_task(own, rect, step)[0], rect, rect);
  }
  const Rect whole_rows{rect.rows, own.domain.whole().cols};
  return Tile::of(add_task(own, whole_rows, step)[0], {rect.rows, {0, term(id).cols()}}, rect);
}

Blocks Binding::add_task(const BoundKernel& kernel, const Rect& rect, Step& step) const {
  Blocks outputs(kernel.fusion().outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::size_t size_bytes = kernel.output_bytes(i, rect);
    outputs[i] = engine_->scheduler().make_block(
        size_bytes, step.is_shard() && kernel.is_finished_by_each_block(i));
  }
  queue(kernel, rect, outputs, std::nullopt, step);
  return outputs;
}

bool Binding::can_write(TermId id, const Rect& rect) const {
  const Term& value = term(id);
  const int index = schedule_->kernel_of[id];
  if (value.blocks || value.recipe || index == Schedule::no_kernel) return false;
  const Fusion& fusion = kernels_[index].fusion();
  // Within the sides of its own blocks, it reads no more than it would for those.
  return fusion.inner == 0 && fusion.program.outputs[0].sink == Sink::store &&
         rect.rows.size() <= value.layout.rows.longest() &&
         rect.cols.size() <= value.layout.cols.longest() &&
         (!fusion.program.reduces_rows() || rect.cols.size() == value.cols());
}

scheduler::Task& Binding::write(TermId id, const Rect& rect, const Tile& to, Step& step) const {
  const BoundKernel& own = kernels_[schedule_->kernel_of[id]];
  const Span cols = own.fusion().program.reduces_rows() ? own.domain.whole().cols : rect.cols;
  return queue(own, {rect.rows, cols}, {to.block}, to.strides, step);
}

scheduler::Task& Binding::queue(const BoundKernel& kernel, const Rect& rect, const Blocks& outputs,
                                std::optional<kernels::Strides> target, Step& step) const {
  KernelReads reads(*this, kernel, rect, step, kernel.fusion().program.is_tiled);
  kernels::RegionProblem problem = kernel.problem(rect);
  problem.target = target;
  reads.describe(problem);
  scheduler::Task& task =
      step.add(kernel.kernel->region->call(std::move(problem)), reads.take_blocks(), outputs);
  task.call.parameters = kernel.scalars;
  task.follows_inputs = task.follows_inputs && kernel.follows_inputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    task.outputs[i].sources = reads.blocks_of(kernel.fusion().outputs[i].sources);
  }
  return task;
}

Binding Binding::narrowed_to(TermId id) const {
  Binding narrow = *this;
  narrow.plan_.origins = {};
  std::vector<bool> is_needed(plan_.terms.size());
  std::vector<bool> is_below(is_needed.size());
  is_needed[id] = is_below[id] = true;
  for (auto other = static_cast<TermId>(is_needed.size()); other-- > 0;) {
    Term& its = narrow.term(other);
    if (is_below[other] && !its.blocks && !its.recipe) {
      for (const Edge input : plan_.inputs_of(other)) is_below[input.term] = true;
    }
    if (!is_needed[other]) {
      its.blocks = nullptr;
      its.recipe = nullptr;
      if (!is_below[other]) its = {};
    } else if (!its.blocks && !its.recipe) {
      schedule_->for_each_source(plan_, schedule_->kernel_of[other], other,
                                 [&](TermId source) { is_needed[source] = true; });
    }
  }
  return narrow;
}

}  // namespace spillway::runtime
