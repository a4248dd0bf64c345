#include "tests/nd/random_writer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace spillway::test::arrays {

std::vector<Subscript> Picks::with(const std::vector<Array>& actual) const {
  std::vector<Subscript> filled = list;
  auto next = actual.begin();
  for (Subscript& one : filled) {
    if (std::holds_alternative<Array>(one.value)) one = *next++;
  }
  return filled;
}

std::string Picks::text() const {
  const auto end = [](std::optional<Index> given) { return given ? fmt::to_string(*given) : ""; };
  std::vector<std::string> parts;
  for (auto next = arrays.begin(); const auto& [one] : list) {
    if (const auto* slice = std::get_if<Slice>(&one)) {
      parts.push_back(fmt::format("{}:{}:{}", end(slice->start), end(slice->stop), slice->step));
    } else if (const auto* position = std::get_if<Index>(&one)) {
      parts.push_back(fmt::to_string(*position));
    } else if (std::holds_alternative<Array>(one)) {
      parts.push_back(fmt::format("v{}", *next++));
    } else {
      parts.emplace_back(std::holds_alternative<NewAxis>(one) ? "new_axis" : "...");
    }
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

bool Writer::attempt(const std::function<void(Writer&)>& write) {
  const std::size_t steps = program_.steps.size();
  const std::size_t values = program_.values.size();
  has_erred_ = false;
  try {
    write(*this);
  } catch (const host::Unsuitable&) {
    program_.steps.resize(steps);
    program_.values.resize(values);
    return false;
  }
  const Step& last = program_.steps.back();
  if (!last.results.empty()) outcomes_.push_back(one_of(last.results));
  return last.refusal.empty();
}

Program Writer::finish() {
  for (const Step& step : program_.steps) {
    for (const Id id : step.results) program_.values[id].is_kept = true;
    if (!step.refusal.empty()) continue;
    for (const Id id : step.operands) program_.values[id].is_kept = false;
  }
  for (const Id id : outcomes_) program_.values[id].is_kept |= one_in(5);
  return std::move(program_);
}

host::Arrays Writer::wanted(const std::vector<Id>& ids) const {
  host::Arrays list;
  for (const Id id : ids) {
    // A step that was to give it has been refused, or has left its cells open.
    if (id >= program_.values.size() || !program_.values[id].wanted.is_exact()) {
      throw host::Unsuitable{};
    }
    list.push_back(program_.values[id].wanted);
  }
  return list;
}

Id Writer::add(Step step, const HostCall& reference) {
  HostOperands operands{wanted(step.operands)};
  host::Arrays results;
  step.refusal = refusal_of([&] { results = reference(operands).list; });
  if (!step.refusal.empty() && step.assigns) results = wanted({step.operands[0]});
  for (HostArray& result : results) {
    step.results.push_back(program_.values.size());
    result.is_number = false;
    program_.values.push_back({std::move(result)});
  }
  step.is_evaluated = one_in(8);
  const Id first = step.results.empty() ? std::numeric_limits<Id>::max() : step.results[0];
  program_.steps.push_back(std::move(step));
  return first;
}

Shape Writer::shape_of(Id x, const Picks& picks) const {
  Shape chosen;
  std::ignore = refusal_of([&] {
    chosen = host::chosen_positions(shape_of(x), picks.list, wanted(picks.arrays)).shape;
  });
  return chosen;
}

Id Writer::select(Id x, const Picks& picks) {
  std::vector<Id> operands{x};
  operands.insert(operands.end(), picks.arrays.begin(), picks.arrays.end());
  return add({"operator[]", picks.text(), operands,
              [=](Operands& v) { return v[0][picks.with(v.from(1))]; }},
             [&](HostOperands& v) {
               const HostArray whole = v[0];
               return take(whole, chosen_positions(whole.shape, picks.list, v.from(1)), {});
             });
}

Id Writer::assign(Id x, const Picks& picks, Id value) {
  std::vector<Id> operands{x, value};
  operands.insert(operands.end(), picks.arrays.begin(), picks.arrays.end());
  const auto call = [=](Operands& v) {
    v.variable(0).set(picks.with(v.from(2)), v.either(1));
    return v[0];
  };
  return add({"set", picks.text(), operands, call, true}, [&](HostOperands& v) {
    const HostArray whole = v[0];
    const HostArray cells = assignable(whole, v[1]);
    return assigned(whole, chosen_positions(whole.shape, picks.list, v.from(2)), cells);
  });
}

std::vector<Id> Writer::usable() const {
  std::vector<Id> ids = outcomes_;
  std::erase_if(ids, [&](Id id) { return !program_.values[id].wanted.is_exact(); });
  return ids;
}

Id Writer::array(int least_axes) {
  std::vector<Id> ids = usable();
  // Reductions and empty slices would otherwise leave ever less to work on.
  const Index least_cells = one_in(4) ? 0 : 8;
  std::erase_if(ids, [&](Id id) { return ndim_of(id) < least_axes || size_of(id) < least_cells; });
  if (!ids.empty() && !one_in(6)) return one_in(2) ? ids.back() : one_of(ids);
  Shape extents = shape();
  while (std::ssize(extents) < least_axes) extents = shape();
  return fresh(extents, type());
}

Writer::Cells Writer::cells_for(DType type) {
  const bool is_real = host::is_real(type);
  const bool is_plain = !one_in(3);
  const Index rarity = one_in(4) ? one_of<Index>({3, 30, 300}) : highest_index;
  std::vector<Cell> odd{host::lowest(type), host::highest(type), 0, 1, -1, 63, 64};
  if (is_real) {
    odd.insert(odd.end(),
               {not_a_number, infinity, -infinity, -0.0L, host::smallest_normal(type) / 4});
  }
  return [=, this]() -> Cell {
    if (one_in(rarity)) return one_of(odd);
    if (type == DType::boolean) return between(0, 1);
    if (is_plain) return is_real ? between(-12, 12) / 4.0L : between(odd[0] < 0 ? -5 : 0, 9);
    const auto bits = static_cast<Index>(engine_());
    return is_real ? bits * 0x1p-61L : bits >> between(0, 60);
  };
}

Id Writer::fresh(const Shape& shape, DType type, const Cells& cells) {
  const auto ndim = static_cast<int>(shape.size());
  switch (ndim == 0 ? 0 : between(0, 7)) {
    case 1: {
      std::vector<int> order(ndim);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::shuffle(order, engine_);
      Shape stored(ndim);
      for (int i = 0; i < ndim; ++i) stored[order[i]] = shape[i];
      return both("permute_dims", {fresh(stored, type, cells)}, fmt::to_string(order),
                  [=](auto& v) { return permute_dims(v[0], order); });
    }
    case 2: {  // Narrow margins leave the slice in the same matrix, with gaps.
      Shape stored = shape;
      Picks inner;
      for (Index& extent : stored) {
        const Index margin = extent > 3 ? between(0, 1) : 0;
        inner.list.emplace_back(Slice{margin, margin + extent});
        extent += margin + (extent > 6 ? between(0, 1) : 0);
      }
      return select(fresh(stored, type, cells), inner);
    }
    case 3:
      if (one_in(2)) break;
      return both("broadcast_to", {fresh(narrowed(shape), type, cells)}, "",
                  [=](auto& v) { return broadcast_to(v[0], shape); });
    default: break;
  }
  HostArray made(type, shape, [&](Index) { return cells(); });
  const auto upload = [=, bytes = to_bytes(made)](Operands& v) {
    return from_bytes(*v.owner, shape, type, bytes);
  };
  return add({"from_bytes", "", {}, upload}, [&](HostOperands&) { return made; });
}

Id Writer::number(Scalar value) {
  program_.values.push_back({HostArray(value), value});
  return program_.values.size() - 1;
}

Id Writer::partner(const Shape& shape, DType usual_type, bool may_grow) {
  std::vector<Id> ids = usable();
  std::erase_if(ids, [&](Id id) {
    Shape common;
    return !refusal_of([&] { common = host::common_shape(shape, shape_of(id)); }).empty() ||
           (!may_grow && common != shape) || size_of(id) == 1;
  });
  if (!ids.empty() && one_in(3)) return one_of(ids);
  Shape extents = one_in(2) ? shape : narrowed(shape);
  if (one_in(8) && extents.size() == shape.size()) extents.insert(extents.begin(), 1);
  for (Index& extent : extents) {
    if (may_grow && std::ranges::count(shape, 1) > 0 && extent == 1 && one_in(3)) extent = 3;
  }
  if (!extents.empty() && errs()) extents.back() += 2;
  return fresh(extents, type_near(usual_type));
}

Id Writer::partner_or_number(const Shape& shape, DType usual_type, bool may_grow) {
  return one_in(4) ? number(scalar()) : partner(shape, usual_type, may_grow);
}

Id Writer::positions(const Shape& shape, Index extent) {
  const DType whole = errs() ? DType::float32 : integer_type();
  const Index beyond = errs() ? 1 + extent / 4 : 0;
  const Cell low = std::max<Cell>(one_in(2) ? 0 : -extent - beyond, host::lowest(whole));
  const Cell high = std::clamp<Cell>(extent - 1 + beyond, low, host::highest(whole));
  return fresh(shape, whole,
               [&] { return between(static_cast<Index>(low), static_cast<Index>(high)); });
}

Index Writer::between(Index low, Index high) {
  return low + static_cast<Index>(engine_() % static_cast<std::uint64_t>(high - low + 1));
}

bool Writer::errs() { return one_in(50) && !std::exchange(has_erred_, true); }

DType Writer::type() { return one_of(host::all_types()).type; }

DType Writer::integer_type() {
  const DType drawn = type();
  return host::is_real(drawn) || drawn == DType::boolean ? DType::int64 : drawn;
}

Scalar Writer::scalar() {
  if (!one_in(4)) return one_of<Scalar>({0, 1, 2, 3, 7, -1, -2, true, false, 0.5, -1.5, 2.0, 0.1});
  return one_of<Scalar>({127, 255, 300, -129, 70'000, highest_index, lowest_index,
                         ~std::uint64_t{0}, -0.0, 1e30, std::nan(""), HUGE_VAL});
}

Shape Writer::shape(std::optional<int> ndim) {
  Shape extents(ndim.value_or(one_of<int>({0, 1, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 6, 7, 8})));
  for (Index& weight : extents) weight = one_in(7) ? 0 : between(1, 4);
  const auto total = static_cast<double>(std::reduce(extents.begin(), extents.end(), Index{0}));
  const auto cells = static_cast<double>(between(1, one_of<Index>({30, 500, 3000, 6000})));
  for (Index& extent : extents) {
    extent = extent == 0 ? 1 : std::lround(std::pow(cells, static_cast<double>(extent) / total));
  }
  if (!extents.empty() && one_in(12)) extents[between(0, std::ssize(extents) - 1)] = 0;
  return extents;
}

Shape Writer::narrowed(Shape shape) {
  if (one_in(3)) shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape)));
  for (Index& extent : shape) extent = one_in(3) ? 1 : extent;
  return shape;
}

int Writer::axis(int ndim) {
  if (ndim == 0 || errs()) return one_in(2) ? ndim : -ndim - 1;
  return static_cast<int>(between(-ndim, ndim - 1));
}

std::optional<int> Writer::axis_or_none(int ndim) {
  return ndim == 0 || one_in(4) ? std::nullopt : std::optional(axis(ndim));
}

std::vector<int> Writer::axis_list(int ndim, Index count) {
  std::vector<int> list(ndim);
  std::iota(list.begin(), list.end(), 0);
  std::ranges::shuffle(list, engine_);
  list.resize(count);
  for (int& one : list) one -= one_in(3) ? ndim : 0;
  if (errs()) list.push_back(axis(ndim));
  return list;
}

Axes Writer::some_axes(int ndim) {
  if (one_in(6)) return all_axes;
  return axis_list(ndim, ndim > 0 && one_in(3) ? 1 : between(0, ndim));
}

Slice Writer::slice(Index extent) {
  if (errs()) return {.step = 0};
  if (one_in(4)) return {};
  if (one_in(2)) return {between(0, extent / 4), extent - between(0, extent / 4)};
  const auto end = [&]() -> std::optional<Index> {
    if (!one_in(4)) return std::nullopt;
    return one_in(8) ? one_of<Index>({lowest_index, highest_index})
                     : between(-extent - 2, extent + 2);
  };
  return {end(), end(),
          one_in(20) ? one_of<Index>({lowest_index, highest_index})
                     : one_of<Index>({-1, -1, 1, 2, 2, -2, 3, -5})};
}

Picks Writer::picks(const Shape& shape, bool has_positions, bool has_mask) {
  const Index ndim = std::ssize(shape);
  Picks drawn;
  const auto add_array = [&](Id id) {
    drawn.list.emplace_back(Array());
    drawn.arrays.push_back(id);
  };
  // All index arrays broadcast to this. Few positions are assigned in another way than many.
  Shape listed = one_of<Shape>({{}, {0}, {1}, {5}, {2, 3}, {3, 1, 2}, {70}, {9, 11}});
  // The axis that has an array for certain.
  const Index first = has_mask || has_positions ? between(0, std::max<Index>(ndim - 1, 0)) : -1;
  bool has_ellipsis = false;
  for (Index next = 0; next < ndim || (has_mask && next == first);) {
    if (one_in(12)) drawn.list.emplace_back(new_axis);
    if (has_mask && next == first) {
      has_mask = false;
      const Index count = one_in(10) ? 0 : between(std::min<Index>(ndim, 1), ndim - next);
      Shape extents(shape.begin() + next, shape.begin() + next + count);
      if (count > 0 && errs()) ++extents[0];
      const auto rarity = one_of<Index>({1, 2, 2, 2, 10, 1000});
      add_array(fresh(extents, DType::boolean, [&] { return one_in(rarity) ? 1 : 0; }));
      listed = {std::ranges::count(wanted(drawn.arrays).back().cells, 1)};
      next += count;
    } else if (!has_ellipsis && one_in(6)) {
      has_ellipsis = true;
      drawn.list.emplace_back(ellipsis);
      next = between(next, next <= first ? first : ndim);
    } else if (!has_ellipsis && next > first && next > 0 && one_in(6)) {
      return drawn;
    } else if (const Index extent = shape[next++];
               extent > 0 && has_positions && !has_mask && (next == first + 1 || one_in(4))) {
      add_array(positions(one_in(2) ? listed : narrowed(listed), extent));
    } else if (extent > 0 && one_in(5)) {
      drawn.list.emplace_back(errs() ? extent : between(-extent, extent - 1));
    } else {
      drawn.list.emplace_back(slice(extent));
    }
  }
  if (!has_ellipsis && errs()) drawn.list.emplace_back(0);
  return drawn;
}

}  // namespace spillway::test::arrays
