// The reference's reductions, scans, products, sorts and sets.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>

#include "tests/nd/random_reference.hpp"

namespace spillway::test::host {
namespace {

using Line = std::span<const Cell>;
using Estimates = std::vector<Estimate>;

constexpr Cell double_epsilon = 0x1p-52L;
constexpr Cell double_overflow = 0x1p1023L;
constexpr Cell double_underflow = 0x1p-1022L;

/// A total of 16-bit reals may be rounded to `float` on its way.
Estimate delivered(Estimate total, DType type) {
  if (is_real(type) && facts(type).bits == 16 &&
      (total.slack > either_zero || converted(total.value, DType::float32) != total.value)) {
    total.slack +=
        epsilon(DType::float32) * (std::abs(total.value) + smallest_normal(DType::float32));
  }
  return total;
}

/// Replaces each line along an axis with one of `length` cells.
HostArray map_lines(const HostArray& x, int axis, DType type, Index length,
                    const std::function<Estimates(Line)>& change) {
  const HostArray lines = moveaxis(x, axis, -1);
  const Index old_length = x.extent(axis);
  Shape shape = lines.shape;
  shape.back() = length;
  Estimates line;
  const HostArray result(type, shape, [&](Index i) {
    if (i % length == 0)
      line = change(Line(lines.cells).subspan(i / length * old_length, old_length));
    return delivered(line[i % length], type);
  });
  return moveaxis(result, -1, axis);
}

/// The sums of the first 0, 1, 2, ... cells. They are exact while no order of adding would round.
Estimates sums_with_precision(Line line, DType type, Cell precision) {
  Estimates sums{0};
  Cell total = 0;
  Cell magnitude = 0;
  Cell grain = infinity;  // divides every cell
  bool may_be_negative_zero = true;
  for (const Cell cell : line) {
    if (!is_real(type)) {
      total = wrapped(static_cast<Whole>(total) + static_cast<Whole>(cell), type);
      sums.emplace_back(total);
      continue;
    }
    total += cell;
    may_be_negative_zero = may_be_negative_zero && is_same(cell, -0.0L);
    if (std::isfinite(cell) && cell != 0) {
      magnitude += std::abs(cell);
      int exponent = 0;
      const auto digits =
          static_cast<std::uint64_t>(std::frexp(std::abs(cell), &exponent) * 0x1p64L);
      grain = std::min(grain, std::ldexp(1.0L, exponent - 64 + std::countr_zero(digits)));
    }
    const Cell rounding = static_cast<Cell>(sums.size()) * precision * magnitude;
    const Cell slack = magnitude * precision > grain ? rounding
                       : may_be_negative_zero        ? either_zero
                                                     : 0;
    sums.push_back(magnitude > double_overflow ? unspecified : Estimate(total, slack));
  }
  return sums;
}

Estimates running_sums(Line line, DType type) {
  return sums_with_precision(line, type, double_epsilon);
}

/// It allows for tensor cores, which truncate.
Estimate dot_of(Line a, Line b, DType type) {
  const DType working = working_type(type);
  std::vector<Cell> terms(a.size());
  Cell magnitude = 0;
  Cell lost = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!is_real(type)) {
      terms[i] = wrapped(low_product(static_cast<Whole>(a[i]), static_cast<Whole>(b[i])), type);
      continue;
    }
    terms[i] = a[i] * b[i];
    if (std::isfinite(terms[i])) magnitude += std::abs(terms[i]);
    if (terms[i] != 0 && std::abs(terms[i]) * epsilon(working) < smallest_normal(working)) {
      lost += smallest_normal(working);
    }
  }
  if (magnitude > highest(working) / 2) return unspecified;
  const Estimate total = sums_with_precision(terms, type, 4 * epsilon(working)).back();
  return {total.value, total.slack + lost};
}

Estimates running_products(Line line, DType type) {
  Estimates products{1};
  Cell total = 1;
  int exponent = 0;
  for (const Cell cell : line) {
    if (!is_real(type)) {
      total = wrapped(low_product(static_cast<Whole>(total), static_cast<Whole>(cell)), type);
      products.emplace_back(total);
      continue;
    }
    int more = 0;
    total = std::frexp(total * cell, &more);
    exponent += more;
    const Cell value = std::ldexp(total, exponent);
    products.emplace_back(value,
                          static_cast<Cell>(products.size()) * double_epsilon * std::abs(value));
  }
  return products;
}

HostArray cast_for_total(const HostArray& x, std::optional<DType> type) {
  const bool is_unsigned = facts(x.type).kind == DTypeKind::unsigned_integer;
  HostArray cells = cast(x, type.value_or(is_real(x.type) ? x.type
                                          : is_unsigned   ? DType::uint64
                                                          : DType::int64));
  if (!cells.is_exact()) throw Unsuitable{};
  return cells;
}

HostArray as_reals(const HostArray& x) { return is_real(x.type) ? x : cast(x, DType::float64); }

HostArray scan(const HostArray& x, std::optional<int> axis, const ScanOptions& how,
               Estimates (*running)(Line, DType)) {
  const HostArray cells = cast_for_total(axis ? x : reshape(x, {x.size()}), how.type);
  const Index length = cells.extent(axis.value_or(0)) + (how.include_initial ? 1 : 0);
  return map_lines(cells, axis.value_or(0), cells.type, length, [&](Line line) {
    const Estimates totals = running(line, cells.type);
    return Estimates(totals.end() - length, totals.end());
  });
}

/// The first NaN, or else the first of the highest cells, or for a `side` of -1 of the lowest.
Index best_position(Line line, int side) {
  Index best = 0;
  for (Index i = 0; i < std::ssize(line); ++i) {
    if (std::isnan(line[i])) return i;
    if (side * line[i] > side * line[best]) best = i;
  }
  return best;
}

/// A cell that stands for all those of a line that equal it, as 0 and -0 do.
Estimate any_equal(Line line, Cell cell) {
  const auto is_other_zero = [&](Cell other) { return is_same(other, -cell); };
  return {cell, cell == 0 && std::ranges::any_of(line, is_other_zero) ? either_zero : 0};
}

/// It may be a mean of means.
Estimate mean_of(Line line) {
  Cell magnitude = 0;
  for (const Cell cell : line) magnitude += std::isfinite(cell) ? std::abs(cell) : 0;
  if (magnitude > double_overflow) return unspecified;
  return {std::accumulate(line.begin(), line.end(), 0.0L) / static_cast<Cell>(line.size()),
          2 * double_epsilon * (magnitude + double_underflow)};
}

Estimate variance_of(Line line, double ddof) {
  const auto count = static_cast<Cell>(line.size());
  const Cell centre = std::accumulate(line.begin(), line.end(), 0.0L) / count;
  if (!std::isfinite(centre)) return not_a_number;
  Cell deviations = 0;
  Cell squares = 0;
  for (const Cell cell : line) {
    deviations += (cell - centre) * (cell - centre);
    squares += cell * cell;
  }
  const Cell relative = 8 * count * double_epsilon;
  const Cell slack =
      relative * (std::sqrt(deviations * squares) + relative * squares) + count * double_underflow;
  const Cell divisor = std::max<Cell>(count - ddof, 0);
  if (divisor == 0 && std::ranges::count(line, line[0]) == std::ssize(line)) return not_a_number;
  if (squares > double_overflow / 8 || (divisor == 0 && deviations <= slack)) return unspecified;
  return {deviations / divisor, slack / divisor};
}

Estimate root_of(Estimate square) {
  if (std::isinf(square.slack) || !std::isfinite(square.value)) return square;
  const Cell low = std::sqrt(std::max<Cell>(square.value - square.slack, 0));
  const Cell high = std::sqrt(square.value + square.slack);
  return {(low + high) / 2, (high - low) / 2 + double_epsilon * high};
}

Cell sum_of_exponentials(Line line, Cell shift) {
  Cell total = 0;
  for (const Cell cell : line) total += std::exp(cell - shift);
  return total;
}

/// The relative error of that sum.
Cell error_of_exponentials(Line line, DType type) {
  return 32 * epsilon(working_type(type)) + static_cast<Cell>(line.size()) * double_epsilon;
}

Estimate reduce_line(Line line, DType type, const Reduction& how) {
  const std::string& name = how.name;
  if (name.starts_with("nan")) {
    std::vector<Cell> numbers(line.begin(), line.end());
    std::erase_if(numbers, [](Cell cell) { return std::isnan(cell); });
    if (numbers.empty() && name != "nansum") return not_a_number;
    return reduce_line(numbers, type, {.name = name.substr(3), .ddof = how.ddof});
  }
  if (name == "sum") return running_sums(line, type).back();
  if (name == "prod") return running_products(line, type).back();
  if (name == "mean") return mean_of(line);
  if (name == "var") return variance_of(line, how.ddof);
  if (name == "stddev") return root_of(variance_of(line, how.ddof));
  const auto zeros = std::ranges::count(line, 0);
  if (name == "any" || name == "count_nonzero") return static_cast<Cell>(std::ssize(line) - zeros);
  if (name == "all_of") return zeros == 0 ? 1 : 0;
  if (line.empty()) return -infinity;
  const Index position = best_position(line, name.ends_with("min") ? -1 : 1);
  if (name.starts_with("arg")) return static_cast<Cell>(position);
  const Cell best = line[position];
  if (name != "logsumexp") return any_equal(line, best);
  if (!std::isfinite(best)) return best;
  const Cell tail = std::log(sum_of_exponentials(line, best));
  return {best + tail, error_of_exponentials(line, type) * (std::abs(best) + tail + 1)};
}

/// NaN is above any number.
bool goes_before(Cell a, Cell b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

std::vector<Index> order_of(Line line, bool descending) {
  std::vector<Index> order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) {
    return descending ? goes_before(line[b], line[a]) : goes_before(line[a], line[b]);
  });
  return order;
}

}  // namespace

HostArray reduce(const HostArray& x, const Reduction& how) {
  const std::string name = how.name.substr(how.name.starts_with("nan") ? 3 : 0);
  const bool needs_cells = name.ends_with("min") || name.ends_with("max");
  HostArray cells = x;
  if (how.name == "nansum") cells = where(call("is_nan", x), HostArray(false), x);
  if (name == "sum" || name == "prod") cells = cast_for_total(cells, how.type);
  if (name == "mean" || name == "var" || name == "stddev" || name == "logsumexp")
    cells = as_reals(x);
  DType type = cells.type;
  if (name == "any" || name == "all_of") type = DType::boolean;
  if (name == "count_nonzero" || name.starts_with("arg")) type = DType::int64;

  const std::vector<bool> marks = marks_of(how.over, x.ndim());
  std::vector<int> order;
  std::vector<int> reduced;
  Shape shape;
  Index length = 1;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    (marks[axis] ? reduced : order).push_back(axis);
    if (marks[axis]) length *= x.shape[axis];
    if (!marks[axis] || how.keepdims) shape.push_back(marks[axis] ? 1 : x.shape[axis]);
  }
  if (needs_cells && length == 0) throw ShapeError("no cells");
  order.insert(order.end(), reduced.begin(), reduced.end());
  cells = permute_dims(cells, order);
  return {type, shape, [&](Index i) {
            const Line line = Line(cells.cells).subspan(i * length, length);
            return delivered(reduce_line(line, cells.type, how), type);
          }};
}

HostArray cumsum(const HostArray& x, std::optional<int> axis, const ScanOptions& how) {
  return scan(x, axis, how, running_sums);
}

HostArray cumprod(const HostArray& x, std::optional<int> axis, const ScanOptions& how) {
  return scan(x, axis, how, running_products);
}

HostArray softmax(const HostArray& x, int axis) {
  const HostArray cells = as_reals(x);
  const DType working = working_type(cells.type);
  return map_lines(cells, axis, cells.type, x.extent(axis), [&](Line line) {
    const Cell best = line[best_position(line, 1)];
    const Cell total = sum_of_exponentials(line, best);
    Estimates shares;
    for (const Cell cell : line) {
      const Cell share = std::exp(cell - best) / total;
      const Cell relative = error_of_exponentials(line, working) +
                            epsilon(working) * std::min<Cell>(best - cell, 1000);
      shares.emplace_back(share, relative * share + smallest_normal(working));
    }
    return shares;
  });
}

HostArray diff(HostArray x, int axis, Index times) {
  for (Index pass = 0; x.extent(axis) > 0 && pass < times; ++pass) {
    const auto shifted = [&](Index first) {
      const auto position = [&](Index i) { return first + i; };
      return take(x, HostArray(DType::int64, {x.extent(axis) - 1}, position), axis);
    };
    x = call(x.type == DType::boolean ? "not_equal" : "subtract", shifted(1), shifted(0));
  }
  return x;
}

HostArray vecdot(const HostArray& a, const HostArray& b, int axis) {
  const DType type = promoted(a.type, b.type);
  const Index length = a.extent(axis);
  if (b.extent(axis) != length) throw ShapeError("other lengths");
  const Arrays lines{moveaxis(cast(a, type), axis, -1), moveaxis(cast(b, type), axis, -1)};
  Arrays starts;
  for (const HostArray& x : lines) {
    starts.emplace_back(DType::int64, Shape(x.shape.begin(), x.shape.end() - 1),
                        [&](Index i) { return i * length; });
  }
  starts = broadcast_arrays(starts);
  if (starts[0].size() * length > 150'000) throw Unsuitable{};
  return {
      type, starts[0].shape, [&](Index i) {
        const auto line = [&](int side) {
          return Line(lines[side].cells).subspan(static_cast<Index>(starts[side].cells[i]), length);
        };
        return dot_of(line(0), line(1), type);
      }};
}

HostArray matmul(const HostArray& a, const HostArray& b) {
  if (b.ndim() <= 1) return vecdot(a, b, -1);
  if (a.ndim() <= 1) return vecdot(a, matrix_transpose(b), -1);
  return vecdot(expand_dims(a, -2), expand_dims(matrix_transpose(b), -3), -1);
}

HostArray tensordot(const HostArray& a, const HostArray& b, const Axes& of_a, const Axes& of_b) {
  Shape shape;
  std::vector<Shape> summed;
  const auto as_rows = [&](const HostArray& x, const std::vector<int>& chosen) {
    const std::vector<bool> marks = marks_of(chosen, x.ndim());
    std::vector<int> order;
    Index rows = 1;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (marks[axis]) continue;
      order.push_back(axis);
      rows *= shape.emplace_back(x.shape[axis]);
    }
    summed.emplace_back();
    for (const int axis : chosen) summed.back().push_back(x.extent(order.emplace_back(axis)));
    return reshape(permute_dims(x, order), {rows, size_of(summed.back())});
  };
  const HostArray left = as_rows(a, *of_a.list);
  const HostArray right = as_rows(b, *of_b.list);
  if (summed[0] != summed[1]) throw ShapeError("other extents");
  return reshape(vecdot(expand_dims(left, 1), right, -1), shape);
}

HostArray outer(const HostArray& a, const HostArray& b) {
  return call("multiply", reshape(a, {a.size(), 1}), reshape(b, {1, b.size()}));
}

HostArray sort(const HostArray& x, int axis, const SortOptions& how) {
  return map_lines(x, axis, x.type, x.extent(axis), [&](Line line) {
    Estimates sorted(line.begin(), line.end());
    std::ranges::sort(sorted, [](const Estimate& a, const Estimate& b) {
      return a.value == b.value ? std::signbit(a.value) && !std::signbit(b.value)
                                : goes_before(a.value, b.value);
    });
    if (how.descending) std::ranges::reverse(sorted);
    return sorted;
  });
}

HostArray argsort(const HostArray& x, int axis, const SortOptions& how) {
  return map_lines(x, axis, DType::int64, x.extent(axis), [&](Line line) {
    const std::vector<Index> order = order_of(line, how.descending);
    return Estimates(order.begin(), order.end());
  });
}

HostArray searchsorted(const HostArray& sorted, const HostArray& cells, SearchSide side) {
  DType type = promoted(sorted, cells);
  if (cells.is_number && !is_real(type) && converted(cells.cells[0], type) != cells.cells[0]) {
    type = promoted(type, cells.type);
  }
  const std::vector<Cell> line = cast(sorted, type).cells;
  const HostArray sought = cast(cells, type);
  return {DType::int64, cells.shape, [&](Index i) {
            const auto [first, last] =
                std::equal_range(line.begin(), line.end(), sought.cells[i], goes_before);
            return (side == SearchSide::left ? first : last) - line.begin();
          }};
}

HostArray isin(const HostArray& cells, const HostArray& candidates) {
  const auto compared = [&](const HostArray& x) {
    const bool are_whole = !is_real(cells.type) && !is_real(candidates.type);
    return are_whole ? x.cells : cast(x, promoted(cells, candidates)).cells;
  };
  const std::vector<Cell> sought = compared(cells);
  std::vector<Cell> line = compared(candidates);
  std::erase_if(line, [](Cell cell) { return std::isnan(cell); });
  std::ranges::sort(line);
  return {DType::boolean, cells.shape, [&](Index i) {
            return !std::isnan(sought[i]) && std::ranges::binary_search(line, sought[i]) ? 1 : 0;
          }};
}

Unique unique(const HostArray& x, const UniqueOptions& how) {
  std::vector<Index> firsts;
  std::vector<Index> counts;
  std::vector<Index> inverse(x.cells.size());
  for (const Index i : order_of(x.cells, false)) {
    const bool is_new = firsts.empty() || goes_before(x.cells[firsts.back()], x.cells[i]) ||
                        (std::isnan(x.cells[i]) && !how.equal_nan);
    if (is_new) {
      firsts.push_back(i);
      counts.push_back(0);
    }
    ++counts.back();
    inverse[i] = std::ssize(firsts) - 1;
  }
  const Shape shape{std::ssize(firsts)};
  return {{x.type, shape, [&](Index i) { return any_equal(x.cells, x.cells[firsts[i]]); }},
          {DType::int64, shape, [&](Index i) { return counts[i]; }},
          {DType::int64, x.shape, [&](Index i) { return inverse[i]; }},
          {DType::int64, shape, [&](Index i) { return firsts[i]; }}};
}

}  // namespace spillway::test::host
