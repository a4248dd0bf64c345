#include "runtime/lowering/operands.hpp"

#include <algorithm>
#include <utility>

#include "runtime/lowering/ending.hpp"

namespace spillway::runtime {

Input::Input(const Binding& binding, Edge edge)
    : binding_(&binding),
      edge_(edge),
      type_(binding.term(edge.term).type),
      layout_(binding.plan().layout_of(edge)) {}

Tile Input::tile(const Rect& rect, Step& step) const { return binding_->pull(edge_, rect, step); }

BlockPtr Input::block(const Rect& rect, Step& step) const {
  return step.gather(type_, rect, pieces(rect, step));
}

std::vector<Piece> Input::pieces(const Rect& rect, Step& step) const {
  std::vector<Piece> found;
  layout_.for_each_part(
      rect, [&](Index /*block*/, const Rect& part) { found.push_back({tile(part, step), part}); });
  return found;
}

const BlockTable& Input::stored_blocks() const { return *binding_->term(edge_.term).blocks; }

bool Input::is_computed() const {
  const Term& term = binding_->term(edge_.term);
  return !term.blocks && !term.recipe &&
         binding_->schedule().kernel_of[edge_.term] != Schedule::no_kernel;
}

bool Input::can_write(const Rect& rect) const {
  return !edge_.transposed && binding_->can_write(edge_.term, rect);
}

scheduler::Task& Input::write(const Rect& rect, const Tile& to, Step& step) const {
  return binding_->write(edge_.term, rect, to, step);
}

bool Input::loads(const Input& other) const {
  const Fusion& fusion = binding_->kernel(binding_->schedule().kernel_of[edge_.term]).fusion();
  return std::ranges::any_of(
      fusion.loads, [&](const Fusion::Load& load) { return load.edge.term == other.edge_.term; });
}

bool Input::comes_in_tiles() const {
  const BoundKernel* kernel = kernel_to_end(*binding_, edge_);
  return kernel != nullptr && kernel->fusion().program.is_tiled;
}

void Input::end(const Rect& rect, Ending ending, Step& step) const {
  add_ending(*binding_, edge_, rect, std::move(ending), step);
}

Engine& Operands::engine() const { return binding_->engine(); }
ElementType Operands::type() const { return binding_->term(id_).type; }
const Layout& Operands::layout() const { return binding_->term(id_).layout; }
std::size_t Operands::input_count() const { return binding_->term(id_).inputs.count; }

Input Operands::input(std::size_t index) const {
  return {*binding_, binding_->plan().inputs_of(id_)[index]};
}

}  // namespace spillway::runtime
