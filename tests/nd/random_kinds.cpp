// The kinds of step, each of which draws its operands and calls a function of arrays.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "tests/nd/random_writer.hpp"

namespace spillway::test::arrays {
namespace {

using Kinds = std::map<std::string, std::function<void(Writer&)>>;

std::string text(const Axes& chosen) { return chosen.list ? fmt::to_string(*chosen.list) : "all"; }
std::string text(std::optional<int> axis) { return axis ? fmt::to_string(*axis) : "no axis"; }
std::string text(std::optional<DType> type) { return type ? host::facts(*type).name : "no type"; }

HostArray filled(const Shape& shape, const HostArray& number, DType type) {
  return broadcast_to(cast(number, type), shape);
}

void add_constant(Writer& w, const std::string& name) {
  const bool is_like = name.ends_with("like");
  const Id model = w.array();
  const Shape shape = is_like ? w.shape_of(model) : w.shape();
  const Scalar value = name.starts_with("full") ? w.scalar() : name.starts_with("ones") ? 1.0 : 0.0;
  const std::optional<DType> type = w.type_or_none();
  const DType usual = is_like ? w.type_of(model) : HostArray(value).type;
  const auto call = [=](Operands& v) {
    if (name == "full") return full(*v.owner, shape, value, type);
    if (name == "full_like") return full_like(v[0], value, type);
    if (is_like) return name == "ones_like" ? ones_like(v[0], type) : zeros_like(v[0], type);
    return (name == "ones" ? ones : zeros)(*v.owner, shape, type.value_or(usual));
  };
  w.add({name, text(type), {model, w.number(value)}, call},
        [&](HostOperands& v) { return filled(shape, v[1], type.value_or(usual)); });
}

void add_creation(Kinds& kinds) {
  for (const char* name : {"full", "zeros", "ones", "full_like", "zeros_like", "ones_like"}) {
    kinds[name] = [=](Writer& w) { add_constant(w, name); };
  }
  kinds["arange"] = [](Writer& w) {
    const bool is_real = w.one_in(3);
    const Index start = w.one_in(3) ? 0 : w.between(-50, 50);
    const Index step = w.errs() ? 0 : w.one_of<Index>({1, 1, 3, -1, -7});
    const Index stop = start + step * w.between(-3, 900) + w.between(0, 2);
    const DType type = w.type_near(is_real ? DType::float64 : DType::int64);
    const auto call = [=](Operands& v) {
      if (is_real) return arange(*v.owner, start / 4.0, stop / 4.0, step / 4.0, type);
      if (start == 0 && step == 1) return arange(*v.owner, stop, type);
      return arange(*v.owner, start, stop, step, type);
    };
    w.add(
        {"arange", fmt::format("{}, {}, {}, in quarters {}", start, stop, step, is_real), {}, call},
        [&](HostOperands&) {
          if (step == 0) throw ArgumentError("a step of 0");
          const auto count = static_cast<Index>(std::ceil(Cell{1} * (stop - start) / step));
          HostArray cells(is_real ? DType::float64 : DType::int64, {std::max<Index>(count, 0)},
                          [&](Index i) { return (start + i * step) / (is_real ? 4.0L : 1); });
          cells.is_number = !is_real;  // Each must fit.
          return cast(cells, type);
        });
  };
  kinds["linspace"] = [](Writer& w) {
    const double start = w.between(-40, 40) / 4.0;
    const double stop = w.between(-40, 40) / 4.0;
    const Index count = w.between(0, w.one_in(2) ? 3 : 2000);
    const LinspaceOptions how{w.one_in(2), w.one_of(std::vector{DType::float64, DType::float16})};
    const Index gaps = std::max<Index>(count - (how.endpoint ? 1 : 0), 1);
    w.add({"linspace",
           fmt::format("{}, {}, {}", start, stop, how.endpoint),
           {},
           [=](Operands& v) { return linspace(*v.owner, start, stop, count, how); }},
          [&](HostOperands&) {
            return HostArray(how.type, {count}, [&](Index i) {
              return host::Estimate(start + Cell{stop - start} * i / gaps, i % gaps ? 1e-14L : 0);
            });
          });
  };
  kinds["eye"] = [](Writer& w) {
    const Shape shape = w.shape(2);
    const Index diagonal = w.between(-shape[0], shape[1]) / 2;
    const DType type = w.type();
    w.add({"eye",
           fmt::to_string(diagonal),
           {},
           [=](Operands& v) { return eye(*v.owner, shape[0], shape[1], diagonal, type); }},
          [&](HostOperands&) {
            return triu(tril(filled(shape, HostArray(1), type), diagonal), diagonal);
          });
  };
  for (const bool is_lower : {true, false}) {
    const char* name = is_lower ? "tril" : "triu";
    kinds[name] = [=](Writer& w) {
      const Index diagonal = w.between(-3, 3);
      w.both(name, {w.array(w.errs() ? 0 : 2)}, fmt::to_string(diagonal),
             [=](auto& v) { return is_lower ? tril(v[0], diagonal) : triu(v[0], diagonal); });
    };
  }
  kinds["meshgrid"] = [](Writer& w) {
    std::vector<Id> vectors(w.between(1, 4));
    for (Id& id : vectors) id = w.fresh({w.between(0, 14)}, w.type());
    const GridOrder order = w.one_in(2) ? GridOrder::xy : GridOrder::ij;
    w.both("meshgrid", vectors, order == GridOrder::xy ? "xy" : "ij",
           [=](auto& v) { return meshgrid(v.from(0), order); });
  };
}

void add_conversions(Kinds& kinds) {
  kinds["cast"] = [](Writer& w) {
    const DType type = w.type();
    w.add({"cast", "", {w.array()}, [=](Operands& v) { return v[0].cast(type); }},
          [&](HostOperands& v) { return cast(v[0], type); });
  };
  kinds["to_matrix"] = [](Writer& w) {
    const Id x = w.one_in(3) ? w.array(2) : w.fresh(w.shape(2), w.type());
    w.add({"to_matrix",
           "as float, transposed",
           {x},
           [](Operands& v) { return Array(v[0].cast(DType::float32).to_matrix<float>().t()); }},
          [](HostOperands& v) { return permute_dims(cast(v[0], DType::float32), {1, 0}); });
  };
  kinds["to_vector"] = [](Writer& w) {
    const auto call = [](Operands& v) {
      const Array x = v[0];
      if (x.dtype() == DType::boolean) return from_host(*v.owner, x.shape(), x.to_vector<bool>());
      if (x.size() == 1) return full(*v.owner, x.shape(), x.item<float>(), DType::float32);
      return from_host(*v.owner, x.shape(), x.to_vector<float>());
    };
    w.add({"to_vector", "as float, and back", {w.array()}, call}, [](HostOperands& v) {
      const HostArray x = v[0];
      if (host::promoted(x.type, DType::float32) != DType::float32) throw ArgumentError("a loss");
      return x.type == DType::boolean ? x : cast(x, DType::float32);
    });
  };
}

void add_binary(Writer& w, const host::BinaryFunction& function, std::vector<Id> operands) {
  w.add({function.name, "", std::move(operands),
         [&](Operands& v) { return function.library(v.either(0), v.either(1)); }},
        [&](HostOperands& v) { return function.reference(v[0], v[1]); });
}

void add_in_place(Writer& w, const host::BinaryFunction& function, const std::string& name) {
  const Id x = w.array();
  const auto call = [&](Operands& v) {
    (v.variable(0).*function.in_place)(v.either(1));
    return v[0];
  };
  w.add({name, "", {x, w.partner_or_number(w.shape_of(x), w.type_of(x), w.errs())}, call, true},
        [&](HostOperands& v) {
          const HostArray old = v[0];
          const HostArray result = function.reference(old, v[1]);
          if (result.shape != old.shape) throw ShapeError("it would grow");
          return assignable(old, result);
        });
}

void add_cellwise(Kinds& kinds) {
  for (const host::UnaryFunction& function : host::unary_functions()) {
    kinds[function.name] = [&](Writer& w) {
      w.add({function.name, "", {w.array()}, [&](Operands& v) { return function.library(v[0]); }},
            [&](HostOperands& v) { return function.reference(v[0]); });
    };
  }
  for (const host::BinaryFunction& function : host::binary_functions()) {
    kinds[function.name] = [&](Writer& w) {
      const Id x = w.array();
      const Id y = w.partner_or_number(w.shape_of(x), w.type_of(x), true);
      add_binary(w, function, w.one_in(2) ? std::vector{x, y} : std::vector{y, x});
    };
    if (function.in_place == nullptr) continue;
    const std::string name = fmt::format("{} in place", function.name);
    kinds[name] = [&function, name](Writer& w) { add_in_place(w, function, name); };
  }
  kinds["where"] = [](Writer& w) {
    const Id x = w.array();
    const Id condition = w.partner(w.shape_of(x), DType::boolean, false);
    const Id other = w.partner_or_number(w.shape_of(x), w.type_of(x), true);
    const std::vector<std::vector<Id>> orders{
        {condition, x, other}, {condition, other, x}, {x, other, w.number(0.5)}};
    w.both("where", w.one_of(orders), "",
           [](auto& v) { return where(v[0], v.either(1), v.either(2)); });
  };
  kinds["clip"] = [](Writer& w) {
    const Id x = w.array();
    const auto bound = [&] { return w.partner_or_number(w.shape_of(x), w.type_of(x), false); };
    const bool has_low = !w.one_in(4);
    const bool has_high = !w.one_in(4);
    w.both("clip", {x, bound(), bound()}, fmt::format("low {}, high {}", has_low, has_high),
           [=](auto& v) {
             return clip(v[0], has_low ? std::optional(v.either(1)) : std::nullopt,
                         has_high ? std::optional(v.either(2)) : std::nullopt);
           });
  };
}

/// Another shape with as many cells. Mostly it only splits and joins axes.
Shape regrouped(Writer& w, const Shape& old) {
  Shape primes;
  for (Index extent : old) {
    if (extent == 0) primes.push_back(0);
    for (Index prime = 2; extent > 1; ++prime) {
      for (; extent % prime == 0; extent /= prime) primes.push_back(prime);
    }
  }
  const Index ndim = w.between(primes.empty() ? 0 : 1, w.one_in(4) ? 8 : 4);
  Shape places(primes.size());
  for (Index& place : places) place = w.between(0, ndim - 1);
  if (!w.one_in(3)) std::ranges::sort(places);
  Shape shape(ndim, 1);
  for (std::size_t i = 0; i < primes.size(); ++i) shape[places[i]] *= primes[i];
  if (w.errs()) shape.push_back(7);
  if (ndim > 0 && w.one_in(3)) shape[w.between(0, ndim - 1)] = -1;
  return shape;
}

/// Up to four arrays with the shape of one, except perhaps along an axis.
std::vector<Id> parts_like(Writer& w, Id x, std::optional<int> free_axis) {
  std::vector<Id> parts(w.between(1, 4), x);
  for (Id& part : parts) {
    Shape shape = w.shape_of(x);
    if (w.one_in(2)) continue;
    if (free_axis) shape[*free_axis] = w.between(0, shape[*free_axis] + 1);
    if (!shape.empty() && w.errs()) ++shape[0];
    part = w.fresh(shape, w.type_near(w.type_of(x)));
  }
  return parts;
}

void add_shaping(Kinds& kinds) {
  kinds["reshape"] = [](Writer& w) {
    const Id x = w.array();
    const Shape shape = regrouped(w, w.shape_of(x));
    w.both("reshape", {x}, fmt::to_string(shape), [=](auto& v) { return reshape(v[0], shape); });
  };
  kinds["permute_dims"] = [](Writer& w) {
    const Id x = w.array();
    const std::vector<int> order = w.axis_list(w.ndim_of(x), w.ndim_of(x));
    w.both("permute_dims", {x}, text(order), [=](auto& v) { return permute_dims(v[0], order); });
  };
  kinds["moveaxis"] = [](Writer& w) {
    const Id x = w.array();
    const Index count = w.between(0, w.ndim_of(x));
    const Axes from = w.axis_list(w.ndim_of(x), count);
    const Axes to = w.axis_list(w.ndim_of(x), count);
    w.both("moveaxis", {x}, text(from) + text(to),
           [=](auto& v) { return moveaxis(v[0], from, to); });
  };
  kinds["matrix_transpose"] = [](Writer& w) {
    w.both("matrix_transpose", {w.array(1)}, "", [](auto& v) { return matrix_transpose(v[0]); });
  };
  kinds["expand_dims"] = [](Writer& w) {
    const Id x = w.array();
    const auto count = static_cast<int>(w.between(0, 2));
    const Axes places = w.axis_list(w.ndim_of(x) + count, count);
    w.both("expand_dims", {x}, text(places), [=](auto& v) { return expand_dims(v[0], places); });
  };
  kinds["squeeze"] = [](Writer& w) {
    const Id x = w.array();
    const Axes chosen = w.one_in(2) ? all_axes : w.axis(w.ndim_of(x));
    w.both("squeeze", {x}, text(chosen), [=](auto& v) { return squeeze(v[0], chosen); });
  };
  kinds["broadcast_to"] = [](Writer& w) {
    const Id x = w.array();
    Shape shape = w.shape_of(x);
    if (w.one_in(2)) shape.insert(shape.begin(), 1);
    for (Index& extent : shape) extent = extent == 1 || w.errs() ? w.between(0, 9) : extent;
    w.both("broadcast_to", {x}, fmt::to_string(shape),
           [=](auto& v) { return broadcast_to(v[0], shape); });
  };
  kinds["broadcast_arrays"] = [](Writer& w) {
    const Id x = w.array();
    w.both("broadcast_arrays", {x, w.partner(w.shape_of(x), w.type(), true)}, "",
           [](auto& v) { return broadcast_arrays(v.from(0)); });
  };
  kinds["concat"] = [](Writer& w) {
    const Id x = w.array();
    const std::optional<int> axis = w.axis_or_none(w.ndim_of(x));
    const auto free_axis =
        axis ? std::optional(std::abs(*axis + w.ndim_of(x)) % w.ndim_of(x)) : axis;
    w.both("concat", parts_like(w, x, free_axis), text(axis),
           [=](auto& v) { return concat(v.from(0), axis); });
  };
  kinds["stack"] = [](Writer& w) {
    const Id x = w.array();
    const int axis = w.axis(w.ndim_of(x) + 1);
    w.both("stack", parts_like(w, x, {}), fmt::to_string(axis),
           [=](auto& v) { return stack(v.from(0), axis); });
  };
  kinds["unstack"] = [](Writer& w) {
    const Id x = w.array(1);
    const Shape shape = w.shape_of(x);
    const auto axis = static_cast<int>(std::ranges::min_element(shape) - shape.begin());
    if (shape[axis] > 8) throw host::Unsuitable{};
    w.both("unstack", {x}, fmt::to_string(axis), [=](auto& v) { return unstack(v[0], axis); });
  };
  kinds["flip"] = [](Writer& w) {
    const Id x = w.array();
    const Axes chosen = w.some_axes(w.ndim_of(x));
    w.both("flip", {x}, text(chosen), [=](auto& v) { return flip(v[0], chosen); });
  };
  kinds["roll"] = [](Writer& w) {
    const Id x = w.array();
    const Axes chosen = w.some_axes(w.ndim_of(x));
    std::vector<Index> shifts(chosen.list && w.one_in(2) ? chosen.list->size() : 1);
    for (Index& shift : shifts) shift = w.one_in(20) ? lowest_index : w.between(-40, 40);
    w.both("roll", {x}, fmt::format("{}, {}", shifts, text(chosen)),
           [=](auto& v) { return roll(v[0], shifts, chosen); });
  };
  kinds["tile"] = [](Writer& w) {
    std::vector<Index> counts(w.between(0, 4));
    for (Index& count : counts) count = w.errs() ? -1 : w.one_in(20) ? 0 : w.between(1, 3);
    w.both("tile", {w.array()}, fmt::to_string(counts),
           [=](auto& v) { return tile(v[0], counts); });
  };
  kinds["repeat"] = [](Writer& w) {
    const Id x = w.array();
    const std::optional<int> axis = w.axis_or_none(w.ndim_of(x));
    const Index extent = axis ? w.extent_of(x, *axis) : w.size_of(x);
    const Id counts = w.one_in(2) ? w.number(w.errs() ? -1 : w.between(0, 4))
                                  : w.fresh(w.one_of<Shape>({{}, {1}, {extent}, {extent}}),
                                            w.integer_type(), [&] { return w.between(0, 3); });
    w.both("repeat", {x, counts}, text(axis),
           [=](auto& v) { return repeat(v[0], v.either(1), axis); });
  };
}

/// Adds up shifted slices of an array, and assigns the sum to another such.
void add_stencil(Writer& w) {
  const Id x = w.array(1);
  const auto shifted = [&] {
    Picks picks;
    for (const Index extent : w.shape_of(x)) {
      const Index margin = std::min<Index>(extent / 5, 2);
      const Index first = w.between(0, margin);
      picks.list.emplace_back(Slice{first, first + extent - margin});
    }
    return picks;
  };
  const Id total = w.add({"add",
                          "",
                          {w.select(x, shifted()), w.select(x, shifted())},
                          [](Operands& v) { return v[0] + v[1]; }},
                         [](HostOperands& v) { return call("add", v[0], v[1]); });
  w.assign(x, shifted(), total);
}

void add_indexing(Kinds& kinds) {
  for (const std::string way : {"slices", "positions", "a mask", "a mask and positions"}) {
    const auto picks_in = [=](Writer& w, Id x) {
      return w.picks(w.shape_of(x), way.ends_with("positions"), way.starts_with("a mask"));
    };
    kinds["operator[] by " + way] = [=](Writer& w) {
      const Id x = w.array();
      w.select(x, picks_in(w, x));
    };
    kinds["set by " + way] = [=](Writer& w) {
      const Id x = w.array();
      const Picks picks = picks_in(w, x);
      w.assign(x, picks, w.partner_or_number(w.shape_of(x, picks), w.type_of(x), false));
    };
  }
  kinds["set by shifted slices"] = add_stencil;
  kinds["take"] = [](Writer& w) {
    const Id x = w.array();
    const std::optional<int> axis = w.axis_or_none(w.ndim_of(x));
    const Index extent = axis ? w.extent_of(x, *axis) : w.size_of(x);
    const Shape shape = w.one_of<Shape>({{}, {0}, {4}, {2, 3}, {extent}});
    w.both("take", {x, w.positions(shape, extent)}, text(axis),
           [=](auto& v) { return take(v[0], v[1], axis); });
  };
  kinds["take_along_axis"] = [](Writer& w) {
    const Id x = w.array(1);
    const auto axis = static_cast<int>(w.between(0, w.ndim_of(x) - 1));
    Shape shape = w.shape_of(x);
    for (Index& extent : shape) extent = extent == 1 ? w.between(1, 3) : w.one_in(5) ? 1 : extent;
    shape[axis] = w.between(0, 5);
    const Id places = w.one_in(2) ? w.positions(shape, w.shape_of(x)[axis])
                                  : w.both("argsort", {x}, fmt::to_string(axis), [=](auto& v) {
                                      return argsort(v[0], axis, SortOptions{});
                                    });
    w.both("take_along_axis", {x, places}, fmt::to_string(axis),
           [=](auto& v) { return take_along_axis(v[0], v[1], axis); });
  };
  kinds["nonzero"] = [](Writer& w) {
    w.both("nonzero", {w.array()}, "", [](auto& v) { return nonzero(v[0]); });
  };
}

Array reduce(Array x, const host::Reduction& how) {
  const auto& [name, over, keepdims, type, ddof] = how;
  if (name == "sum") return sum(std::move(x), over, {keepdims, type});
  if (name == "nansum") return nansum(std::move(x), over, {keepdims, type});
  if (name == "nanvar") return nanvar(std::move(x), over, {keepdims, ddof});
  if (name == "nanstddev") return nanstddev(std::move(x), over, {keepdims, ddof});
  if (name == "prod") return prod(std::move(x), over, {keepdims, type});
  if (name == "var") return var(std::move(x), over, {keepdims, ddof});
  if (name == "stddev") return stddev(std::move(x), over, {keepdims, ddof});
  const auto axis =
      over.list && !over.list->empty() ? std::optional(over.list->at(0)) : std::nullopt;
  if (name == "argmin") return argmin(std::move(x), axis, {keepdims});
  if (name == "argmax") return argmax(std::move(x), axis, {keepdims});
  static const std::map<std::string, Array (*)(Array, const Axes&, const ReduceOptions&)> others{
      {"min", spillway::min},
      {"max", spillway::max},
      {"any", spillway::any},
      {"all_of", spillway::all_of},
      {"mean", spillway::mean},
      {"count_nonzero", spillway::count_nonzero},
      {"logsumexp", spillway::logsumexp},
      {"nanmean", spillway::nanmean},
      {"nanmin", spillway::nanmin},
      {"nanmax", spillway::nanmax}};
  return others.at(name)(std::move(x), over, {keepdims});
}

void add_lines(Kinds& kinds) {
  for (const std::string name : {"sum", "prod", "min", "max", "any", "all_of", "count_nonzero",
                                 "argmin", "argmax", "mean", "var", "stddev", "logsumexp", "nansum",
                                 "nanmin", "nanmax", "nanmean", "nanvar", "nanstddev"}) {
    kinds[name] = [=](Writer& w) {
      const Id x = w.array();
      host::Reduction how{name, all_axes, w.one_in(3), w.type_or_none(),
                          w.one_of<double>({0, 0, 1, 3, name.starts_with("nan") ? 2 : 0.5})};
      if (!name.starts_with("arg")) {
        how.over = w.some_axes(w.ndim_of(x));
      } else if (const std::optional<int> axis = w.axis_or_none(w.ndim_of(x))) {
        how.over = *axis;
      }
      w.both(name, {x}, fmt::format("{}, {}, ddof {}", text(how.over), text(how.type), how.ddof),
             [=](auto& v) { return reduce(v[0], how); });
    };
  }
  for (const std::string name : {"cumsum", "cumprod"}) {
    kinds[name] = [=](Writer& w) {
      const Id x = w.array();
      const std::optional<int> axis = w.axis_or_none(w.ndim_of(x));
      const ScanOptions how{w.one_in(3), w.type_or_none()};
      w.both(name, {x}, text(axis) + ", " + text(how.type), [=](auto& v) {
        return name == "cumsum" ? cumsum(v[0], axis, how) : cumprod(v[0], axis, how);
      });
    };
  }
  for (const std::string name : {"softmax", "sort", "argsort"}) {
    kinds[name] = [=](Writer& w) {
      const Id x = w.array(1);
      const int axis = w.axis(w.ndim_of(x));
      const SortOptions how{w.one_in(2)};
      w.both(name, {x}, fmt::format("{}, descending {}", axis, how.descending), [=](auto& v) {
        if (name == "softmax") return softmax(v[0], axis);
        return name == "sort" ? sort(v[0], axis, how) : argsort(v[0], axis, how);
      });
    };
  }
  kinds["diff"] = [](Writer& w) {
    const Id x = w.array(1);
    const auto axis = static_cast<int>(w.between(0, w.ndim_of(x) - 1));
    const Index times = w.between(0, 3);
    const bool has_ends = w.one_in(2);
    Shape edge = w.shape_of(x);
    edge[axis] = 1;
    const auto call = [=](Operands& v) {
      return diff(v[0], axis, has_ends ? DiffOptions{times, v[1], v[2]} : DiffOptions{times});
    };
    w.add({"diff",
           fmt::format("{}, times {}, ends {}", axis, times, has_ends),
           {x, w.fresh({}, w.type_near(w.type_of(x))), w.fresh(edge, w.type_of(x))},
           call},
          [&](HostOperands& v) {
            return diff(
                has_ends ? host::concat({broadcast_to(v[1], edge), v[0], v[2]}, axis) : v[0], axis,
                times);
          });
  };
}

void add_products(Kinds& kinds) {
  kinds["matmul"] = [](Writer& w) {
    const Id x = w.array(1);
    const bool is_left = w.one_in(2);
    const Shape own = w.shape_of(x);
    const Index inner = own[own.size() - (is_left || own.size() == 1 ? 1 : 2)] + (w.errs() ? 1 : 0);
    const auto outer_extent = w.one_of<Index>({0, 1, 2, 3, 3, 5, 17, 40});
    Shape shape(own.begin(), own.end() - std::min<Index>(std::ssize(own), 2));
    if (w.one_in(2)) shape = w.narrowed(shape);
    if (w.one_in(4)) shape.insert(shape.begin(), 3);
    shape.insert(shape.end(), {is_left ? inner : outer_extent, is_left ? outer_extent : inner});
    const Id other = w.fresh(w.one_in(6) ? Shape{inner} : shape, w.type_near(w.type_of(x)));
    w.both("matmul", is_left ? std::vector{x, other} : std::vector{other, x}, "",
           [](auto& v) { return matmul(v[0], v[1]); });
  };
  kinds["tensordot"] = [](Writer& w) {
    const Id x = w.array();
    const int ndim = w.ndim_of(x);
    const std::vector<int> first = w.axis_list(ndim, w.between(0, ndim));
    if (std::ssize(first) > ndim) throw host::Unsuitable{};
    Shape shape(first.size() + w.between(0, 2));
    for (Index& extent : shape) extent = w.between(1, 4);
    const auto other_ndim = static_cast<int>(shape.size());
    const std::vector<int> second = w.axis_list(other_ndim, std::ssize(first));
    for (std::size_t i = 0; i < first.size(); ++i) {
      shape[(second[i] + other_ndim) % other_ndim] = w.extent_of(x, first[i]);
    }
    w.both("tensordot", {x, w.fresh(shape, w.type_near(w.type_of(x)))}, text(first) + text(second),
           [=](auto& v) { return tensordot(v[0], v[1], Axes(first), Axes(second)); });
  };
  kinds["vecdot"] = [](Writer& w) {
    const Id x = w.array(1);
    const auto axis = static_cast<int>(w.between(-w.ndim_of(x), -1));
    w.both("vecdot", {x, w.partner(w.shape_of(x), w.type_of(x), true)}, fmt::to_string(axis),
           [=](auto& v) { return vecdot(v[0], v[1], axis); });
  };
  kinds["outer"] = [](Writer& w) {
    w.both("outer", {w.array(), w.fresh({w.between(0, 5)}, w.type())}, "",
           [](auto& v) { return outer(v[0], v[1]); });
  };
  kinds["diagonal"] = [](Writer& w) {
    const Index offset = w.between(-4, 4);
    w.both("diagonal", {w.array(2)}, fmt::to_string(offset),
           [=](auto& v) { return diagonal(v[0], offset); });
  };
}

void add_sets(Kinds& kinds) {
  kinds["searchsorted"] = [](Writer& w) {
    const Id x = w.array();
    const Id sorted = w.both("sort", {w.fresh(w.shape(1), w.type_near(w.type_of(x)))}, "",
                             [](auto& v) { return sort(v[0], 0, SortOptions{}); });
    const SearchSide side = w.one_in(2) ? SearchSide::left : SearchSide::right;
    w.both("searchsorted", {sorted, w.one_in(5) ? w.number(w.scalar()) : x},
           side == SearchSide::left ? "left" : "right",
           [=](auto& v) { return searchsorted(v[0], v.either(1), side); });
  };
  kinds["isin"] = [](Writer& w) {
    const Id x = w.array();
    const Id other = w.partner_or_number({w.between(0, 6)}, w.type_of(x), false);
    w.both("isin", w.one_in(3) ? std::vector{other, x} : std::vector{x, other}, "",
           [](auto& v) { return isin(v.either(0), v.either(1)); });
  };
  kinds["unique"] = [](Writer& w) {
    const UniqueOptions how{w.one_in(2), w.one_in(2)};
    w.both("unique", {w.array()}, fmt::format("equal_nan {}", how.equal_nan), [=](auto& v) {
      const auto found = unique(v[0], how);
      std::vector list{found.values, found.counts, found.inverse};
      if (how.with_indices) list.push_back(found.indices);
      return list;
    });
  };
}

const Kinds& all_kinds() {
  static const Kinds kinds = [] {
    Kinds made;
    for (const auto add : {add_creation, add_conversions, add_cellwise, add_shaping, add_indexing,
                           add_lines, add_products, add_sets}) {
      add(made);
    }
    return made;
  }();
  return kinds;
}

}  // namespace

// Each seed has its share of all the kinds. Between them come those that change how cells lie.
Program draw_program(Seed seed) {
  const std::vector<std::string> frequent{"operator[] by slices",
                                          "operator[] by slices",
                                          "operator[] by positions",
                                          "set by slices",
                                          "set by slices",
                                          "set by positions",
                                          "set by a mask",
                                          "set by shifted slices",
                                          "permute_dims",
                                          "permute_dims",
                                          "reshape",
                                          "reshape",
                                          "broadcast_to",
                                          "concat",
                                          "add",
                                          "cast",
                                          "sum",
                                          "max"};
  Writer writer(seed);
  std::vector<std::string> due;
  for (std::uint64_t turn = seed.value; const auto& [name, write] : all_kinds()) {
    if (turn++ % seeds_for_every_kind != 0) continue;
    due.insert(due.begin() + writer.between(0, std::ssize(due)), name);
  }
  for (const std::string& name : due) {
    writer.attempt(all_kinds().at(writer.one_of(frequent)));
    for (int tries = 0; !writer.attempt(all_kinds().at(name)); ++tries) {
      if (tries == 200) throw std::logic_error("no call of " + name + " succeeds");
    }
  }
  return writer.finish();
}

}  // namespace spillway::test::arrays
