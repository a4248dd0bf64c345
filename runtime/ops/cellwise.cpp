#include "runtime/ops/cellwise.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <optional>
#include <spillway/detail/operands.hpp>
#include <spillway/errors.hpp>
#include <utility>

#include "kernels/types/dispatch.hpp"
#include "kernels/types/functions.hpp"
#include "runtime/lowering/fuser.hpp"

namespace spillway::runtime {
namespace {

class Iota final : public FusedOp {
 public:
  [[nodiscard]] std::string_view name() const override { return "arange"; }
  void describe(Key& /*key*/) const override {}
  std::uint16_t fuse(Fuser& fuser, TermId term, const View& view) const override {
    return fuser.position(term, view);
  }
};

Index broadcast(std::string_view operation, const std::vector<Handle>& inputs,
                Index (*extent_of)(const Handle&)) {
  Index extent = 1;
  for (const Handle& input : inputs) {
    const Index its = extent_of(input);
    if (its == 1 || its == extent) continue;
    if (extent != 1) {
      std::vector<std::string> shapes(inputs.size());
      std::ranges::transform(inputs, shapes.begin(), shape_of);
      throw ShapeError{
          fmt::format("{}: the shapes {} do not broadcast", operation, fmt::join(shapes, " and "))};
    }
    extent = its;
  }
  return extent;
}

/// The input whose cuts the result takes. Among those of full size the most finely cut wins, since
/// the others' blocks then need no re-cutting.
const Handle* find_leader(const std::vector<Handle>& inputs, Index cells) {
  const Handle* leader = nullptr;
  for (const Handle& input : inputs) {
    const Layout& layout = input.node->layout();
    if (layout.cells() != cells) continue;
    if (leader == nullptr || layout.block_count() > leader->node->layout().block_count()) {
      leader = &input;
    }
  }
  return leader;
}

/// That of a number which is a power of two. A product with it has the quotient's bits.
std::optional<double> exact_reciprocal(const Handle& divisor) {
  if (divisor.node->layout().cells() != 1 || !kernels::is_working_type(divisor.node->type())) {
    return std::nullopt;
  }
  const auto expression = divisor.node->state().expression;
  const auto* number = op_as<Constant>(expression);
  if (number == nullptr) return std::nullopt;
  return kernels::with_real_type(divisor.node->type(), [&]<class T>(T) {
    const T value = kernels::from_bits<T>(number->bits);
    int exponent = 0;
    const bool is_exact = std::abs(std::frexp(value, &exponent)) == 0.5 && std::isnormal(1 / value);
    return is_exact ? std::optional<double>(1 / value) : std::nullopt;
  });
}

/// A power and its reciprocal, as a function of the base or of its square root.
struct SmallPower {
  double exponent = 1;
  bool takes_root = false;
  std::optional<Operation> then;
};

// Each is a kernel of its own, so the list is short: any other exponent is a parameter of one.
constexpr std::array small_powers{
    SmallPower{0.5, true, std::nullopt},    SmallPower{1, false, std::nullopt},
    SmallPower{1.5, true, Operation::cube}, SmallPower{2, false, Operation::square},
    SmallPower{3, false, Operation::cube},  SmallPower{4, false, Operation::fourth_power}};

}  // namespace

std::uint16_t Constant::fuse(Fuser& fuser, TermId term, const View& /*view*/) const {
  return fuser.number(term);
}

OpPtr Map::of(Operation operation) {
  static const auto* const all = [] {
    auto* maps = new std::deque<Map>;
    while (maps->size() < kernels::operation_table.size()) {
      maps->emplace_back(static_cast<Operation>(maps->size()));
    }
    return maps;
  }();
  return {OpPtr(), &(*all)[static_cast<std::size_t>(operation)]};
}

std::string_view Map::name() const { return kernels::name_of(operation); }

double Map::work() const {
  switch (kernels::facts_of(operation).price) {
    case kernels::Price::cheap: return 0.25;
    case kernels::Price::dear: return 4;
    case kernels::Price::draw: return 24;
  }
  return 0;
}

std::uint16_t Map::fuse(Fuser& fuser, TermId term, const View& view) const {
  return fuser.map(term, operation, view);
}

std::uint64_t bits_of(ElementType type, double value) {
  return kernels::with_any_type(
      type, [&]<class T>(T) { return detail::to_bits(kernels::convert<T>(value)); });
}

Handle make_constant(const EnginePtr& engine, ElementType type, const Layout& layout,
                     std::uint64_t bits) {
  return make_node(engine, type, layout, {make_op<Constant>(bits)});
}

Handle make_number(const EnginePtr& engine, ElementType type, std::uint64_t bits) {
  return make_constant(engine, type, {Cuts(1), Cuts(1)}, bits);
}

Handle make_iota(const EnginePtr& engine, Index rows) {
  return make_node(engine, ElementType::int64,
                   new_layout("arange", *engine, ElementType::int64, rows, 1), {make_op<Iota>()});
}

void check_broadcast(std::string_view operation, const std::vector<Handle>& inputs) {
  for (const auto extent_of : {detail::rows, detail::cols}) broadcast(operation, inputs, extent_of);
}

Handle make_map(Operation operation, ElementType type, std::vector<Handle> inputs) {
  if (const auto factor =
          operation == Operation::divide ? exact_reciprocal(inputs[1]) : std::nullopt) {
    operation = Operation::multiply;
    inputs[1] = number_like(inputs[1], *factor);
  }
  const Index rows = broadcast(kernels::name_of(operation), inputs, detail::rows);
  const Index cols = broadcast(kernels::name_of(operation), inputs, detail::cols);
  const EnginePtr engine = inputs.front().node->engine();
  const Layout fresh = new_layout(kernels::name_of(operation), *engine, type, rows, cols);
  const Handle* leader = fresh.cells() == 0 ? nullptr : find_leader(inputs, fresh.cells());
  // Working along the leader's own rows keeps its loads contiguous.
  const bool flipped = leader != nullptr && leader->transposed && rows > 1 && cols > 1;
  if (flipped) {
    for (Handle& input : inputs) input = make_transpose(std::move(input));
  }
  const Layout layout = leader == nullptr ? fresh : fitted(*engine, type, layout_of(*leader));
  Handle result = make_node(engine, type, layout, {Map::of(operation), std::move(inputs)});
  result.transposed = flipped;
  return result;
}

// A cast to its own type is nothing, and like any function it broadcasts its operand.
Handle make_broadcast(Handle matrix, Index rows, Index cols) {
  const ElementType type = matrix.node->type();
  const Layout layout = new_layout("broadcast", *matrix.node->engine(), type, rows, cols);
  return make_node(type, layout, {Map::of(Operation::cast), {std::move(matrix)}});
}

Handle make_cast(Handle matrix, ElementType type) {
  if (matrix.node->type() == type) return matrix;
  return make_map(Operation::cast, type, {std::move(matrix)});
}

Handle make_flags(Handle matrix) {
  if (matrix.node->type() == ElementType::boolean) return matrix;
  Handle zero = number_like(matrix, 0);
  return apply(Operation::not_equal, std::move(matrix), std::move(zero));
}

Handle make_where(Handle condition, Handle if_true, Handle if_false) {
  const ElementType type = if_true.node->type();
  const ElementType tested = condition.node->type();
  // A plain cast could turn a small number into zero.
  if (tested != type) condition = make_cast(make_flags(std::move(condition)), type);
  return make_map(Operation::where, type,
                  {std::move(condition), std::move(if_true), std::move(if_false)});
}

Handle make_power(Handle base, std::uint64_t exponent_bits) {
  const ElementType type = base.node->type();
  const double exponent = kernels::with_any_type(type, [&]<class T>(T) {
    return kernels::convert<double>(kernels::from_bits<T>(exponent_bits));
  });
  if (!kernels::is_working_type(type)) {  // So that it is rounded once.
    constexpr ElementType wide = ElementType::float32;
    return make_cast(make_power(make_cast(std::move(base), wide), bits_of(wide, exponent)), type);
  }
  const auto* small = std::ranges::find(small_powers, std::abs(exponent), &SmallPower::exponent);
  if (small == small_powers.end()) {
    Handle number = make_number(base.node->engine(), type, exponent_bits);
    return apply(Operation::pow, std::move(base), std::move(number));
  }
  // In this order, a step overflows only if the result does.
  if (small->takes_root) {
    base = apply(exponent < 0 ? Operation::inverse_root : Operation::half_power, std::move(base));
  } else if (exponent < 0) {
    Handle one = number_like(base, 1);
    base = apply(Operation::divide, std::move(one), std::move(base));
  }
  return small->then ? apply(*small->then, std::move(base)) : base;
}

Handle make_diagonal_mask(const EnginePtr& engine, Index n) {
  const Handle positions = make_iota(engine, n);
  return make_map(Operation::equal, ElementType::int64, {positions, make_transpose(positions)});
}

Handle number_like(const Handle& matrix, double value) {
  const ElementType type = matrix.node->type();
  return make_number(matrix.node->engine(), type, bits_of(type, value));
}

Handle index_number(const EnginePtr& engine, Index value) {
  return make_number(engine, ElementType::int64, detail::to_bits(value));
}

Handle apply(Operation operation, Handle matrix) {
  const ElementType type = matrix.node->type();
  std::vector<Handle> inputs(1);
  inputs[0] = std::move(matrix);
  return make_map(operation, type, std::move(inputs));
}

Handle apply(Operation operation, Handle left, Handle right) {
  const ElementType type = left.node->type();
  return make_map(operation, type, {std::move(left), std::move(right)});
}

}  // namespace spillway::runtime
