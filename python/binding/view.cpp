#include "python/binding/view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <spillway/collected.hpp>
#include <utility>

#include "python/binding/unlocked.hpp"

namespace spillway::python {

struct View::Variable {
  explicit Variable(Array first) : runtime(runtime_of(first)), cells(std::move(first)) {}

  /// Its holder may need the interpreter's lock to handle a signal, so nobody waits with that.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex); }

  /// Before the cells change.
  void forget_reshapes() {
    for (const auto& known : std::exchange(reshapes, {})) {
      if (const auto kept = known.lock()) kept->reset();
    }
  }

  Runtime runtime;
  std::recursive_mutex mutex;
  Array cells;
  std::vector<std::weak_ptr<std::optional<Array>>> reshapes;
};

/// Another view's cells in a new shape. That may move them, so the result is kept while it is true.
struct View::Reshaping {
  View under;
  Shape shape;
  int depth = 1;
  std::shared_ptr<std::optional<Array>> kept;
};

/// Steps through a source, which is the variable or a `Reshaping`.
struct View::Window {
  /// Along an axis of the source, or along none.
  struct Step {
    int axis = -1;
    Index length = 0;

    bool operator==(const Step&) const = default;
  };

  /// As subscripts of the source, and the axes of the view that those leave, in their order.
  struct Cut {
    std::vector<Subscript> subscripts;
    std::vector<int> kept, added;
  };
  [[nodiscard]] Cut cut(const Shape& shape) const {
    Cut parts{{first.begin(), first.end()}, {}, {}};
    for (int i = 0; const auto& [axis, length] : steps) {
      (axis < 0 ? parts.added : parts.kept).push_back(i);
      if (axis >= 0) {
        const Index stop = first[axis] + length * shape[i];
        parts.subscripts[axis] =
            Slice{first[axis], stop < 0 ? std::nullopt : std::optional(stop), length};
      }
      ++i;
    }
    return parts;
  }

  /// `kept`, as the source has them.
  [[nodiscard]] std::vector<int> source_order(const std::vector<int>& kept) const {
    std::vector<int> order(kept.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int i) { return steps[kept[i]].axis; });
    return order;
  }

  [[nodiscard]] Shape view_strides() const {
    Shape found;
    for (const auto& [axis, length] : steps) found.push_back(axis < 0 ? 0 : strides[axis] * length);
    return found;
  }

  std::shared_ptr<const Reshaping> reshaping;
  Shape strides;  ///< Those that NumPy's source would have. They decide only what is a view.
  Shape first;
  std::vector<Step> steps;
};

namespace {

/// Reading a view recurses through them.
constexpr int most_reshapes = 256;

std::vector<int> inverse_of(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (int i = 0; const int axis : order) inverse[axis] = i++;
  return inverse;
}

Index cells_in(const Shape& shape) {
  return std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies{});
}

/// Those of the same cells in a new shape, if strides can reach them.
std::optional<Shape> strides_for(const Shape& shape, const Shape& strides, const Shape& wanted) {
  Shape found(wanted.size());
  if (cells_in(shape) == 0) return found;
  std::vector<std::pair<Index, Index>> runs;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (!runs.empty() && runs.back().second == strides[i] * shape[i]) {
      runs.back() = {runs.back().first * shape[i], strides[i]};
    } else {
      runs.emplace_back(shape[i], strides[i]);
    }
  }
  for (std::size_t i = wanted.size(); i-- > 0;) {
    if (wanted[i] == 1) continue;
    auto& [extent, stride] = runs.back();
    if (extent % wanted[i] != 0) return std::nullopt;
    found[i] = stride;
    stride *= wanted[i];
    extent /= wanted[i];
    if (extent == 1) runs.pop_back();
  }
  return found;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), Index{1}, std::multiplies{});
  return strides;
}

bool has_no_gaps(const Shape& shape, const Shape& strides) {
  const Index count = cells_in(shape);
  return count <= 1 || strides_for(shape, strides, {count}) == Shape{1};
}

/// NumPy lets a value have more axes than its place, if those have one cell.
Array fitted(Array value, const Shape& shape) {
  while (std::cmp_greater(value.ndim(), shape.size()) && value.extent(0) == 1) {
    value = squeeze(std::move(value), 0);
  }
  return value.shape() == shape ? value : broadcast_to(value, shape);
}

}  // namespace

View::View(Array cells) : shape_(cells.shape()), type_(cells.dtype()) {
  auto variable = std::make_shared<Variable>(std::move(cells));
  variable_ = share_collected(variable->cells, variable);
}

Runtime& View::runtime() const { return variable_->runtime; }

bool View::is_same(const View& other) const {
  if (variable_ != other.variable_ || shape_ != other.shape_) return false;
  const Window own = window();
  const Window theirs = other.window();
  return own.reshaping == theirs.reshaping && own.first == theirs.first &&
         own.steps == theirs.steps;
}

View::Window View::window() const {
  if (window_) return *window_;
  Window whole{nullptr, row_major_strides(shape_), Shape(shape_.size()), {}};
  for (int axis = 0; axis < std::ssize(shape_); ++axis) whole.steps.push_back({axis, 1});
  return whole;
}

bool View::is_contiguous() const { return has_no_gaps(shape_, window().view_strides()); }

View View::shallowest() const {
  if (!window_ || !window_->reshaping) return *this;
  const Reshaping& reshaping = *window_->reshaping;
  Window own = *window_;
  own.strides = row_major_strides(reshaping.shape);
  if (!has_no_gaps(shape_, own.view_strides())) return *this;
  const Index count = cells_in(shape_);
  if (count == cells_in(reshaping.shape)) return reshaping.under;
  if (reshaping.under.shape_.size() != 1) return *this;
  const Index start =
      std::inner_product(own.first.begin(), own.first.end(), own.strides.begin(), Index{0});
  return reshaping.under.selected({Slice{start, start + count, 1}});
}

View View::through(Window window, Shape shape) const {
  if (shape.size() > Array::most_axes) {
    throw ShapeError{fmt::format("the shape ({}) has more than 8 axes", fmt::join(shape, ", "))};
  }
  View view = *this;
  view.shape_ = std::move(shape);
  view.window_ = std::make_shared<const Window>(std::move(window));
  return view;
}

Array View::source() const {
  if (!window_ || !window_->reshaping) return variable_->cells;
  const auto& [under, shape, depth, kept] = *window_->reshaping;
  if (*kept) return **kept;
  Array cells = reshape(under.read(), shape);
  if (!Callback::is_running()) {  // What a loop's body makes is its own.
    *kept = cells;
    std::erase_if(variable_->reshapes, [](const auto& known) { return known.expired(); });
    variable_->reshapes.push_back(kept);
  }
  return cells;
}

Array View::read() const {
  Array cells = [&] {
    const auto lock = variable_->lock();
    return source();
  }();
  if (!window_) return cells;
  auto [subscripts, kept, added] = window_->cut(shape_);
  cells = cells[std::move(subscripts)];
  const std::vector<int> order = window_->source_order(kept);
  if (!std::ranges::is_sorted(order)) cells = permute_dims(std::move(cells), inverse_of(order));
  if (added.empty()) return cells;
  return broadcast_to(expand_dims(std::move(cells), std::move(added)), shape_);
}

void View::check_writable() const {
  if (!is_writable_) throw ArgumentError{"this array is read-only; assign to a copy of it"};
}

void View::write(Array value) const {
  check_writable();
  if (!(runtime_of(value) == runtime())) {
    throw ArgumentError{"the array and the value belong to different runtimes"};
  }
  value = fitted(std::move(value), shape_);
  if (value.size() == 0) return;
  const auto lock = variable_->lock();
  if (!window_) {
    variable_->forget_reshapes();
    variable_->cells = value;  // Unlike a move, a copy can throw a loop's conflict.
    return;
  }
  auto [subscripts, kept, added] = window_->cut(shape_);
  value = permute_dims(squeeze(std::move(value), std::move(added)), window_->source_order(kept));
  if (!window_->reshaping) {
    variable_->forget_reshapes();
    return variable_->cells.set(std::move(subscripts), std::move(value));
  }
  Array cells = source();
  variable_->forget_reshapes();
  cells.set(std::move(subscripts), std::move(value));
  const View& under = window_->reshaping->under;
  under.write(reshape(std::move(cells), under.shape_));
}

void View::write(const Subscripts& subscripts, Array value) const {
  check_writable();
  const auto lock = variable_->lock();
  if (!window_) {
    variable_->forget_reshapes();
    return variable_->cells.set(subscripts, std::move(value));
  }
  Array cells = read();
  cells.set(subscripts, std::move(value));
  write(std::move(cells));
}

void View::update(const std::function<Array(Array)>& change) const {
  const auto lock = variable_->lock();
  write(change(read()));
}

View View::selected(const std::vector<Subscript>& subscripts) const {
  const auto count = [&]<class Kind>(Kind /*kind*/) {
    return std::ranges::count_if(
        subscripts, [](const Subscript& its) { return std::holds_alternative<Kind>(its.value); });
  };
  const auto spare = std::ssize(shape_) - count(Index{}) - count(Slice{});
  if (spare < 0 || count(ellipsis) > 1) {
    throw ShapeError{
        fmt::format("too many subscripts for the shape ({})", fmt::join(shape_, ", "))};
  }
  Window next = window();
  const std::vector<Window::Step> steps = std::exchange(next.steps, {});
  Shape shape;
  std::size_t axis = 0;
  const auto start_at = [&](Index position) {
    if (steps[axis].axis >= 0) next.first[steps[axis].axis] += position * steps[axis].length;
  };
  const auto keep = [&](Index extent, Index length) {
    shape.push_back(extent);
    next.steps.push_back({steps[axis].axis, extent > 1 ? steps[axis].length * length : 1});
    ++axis;
  };
  for (const Subscript& subscript : subscripts) {
    if (const auto* position = std::get_if<Index>(&subscript.value)) {
      if (*position < -shape_[axis] || *position >= shape_[axis]) {
        throw ShapeError{fmt::format("index {} is out of bounds for axis {} with size {}",
                                     *position, axis, shape_[axis])};
      }
      start_at(*position < 0 ? *position + shape_[axis] : *position);
      ++axis;
    } else if (const auto* slice = std::get_if<Slice>(&subscript.value)) {
      Py_ssize_t start = slice->start.value_or(slice->step > 0 ? 0 : PY_SSIZE_T_MAX);
      Py_ssize_t stop = slice->stop.value_or(slice->step > 0 ? PY_SSIZE_T_MAX : PY_SSIZE_T_MIN);
      const Index extent = PySlice_AdjustIndices(shape_[axis], &start, &stop, slice->step);
      if (extent > 0) start_at(start);
      keep(extent, slice->step);
    } else if (std::holds_alternative<NewAxis>(subscript.value)) {
      shape.push_back(1);
      next.steps.emplace_back();
    } else {
      for (auto left = spare; left > 0; --left) keep(shape_[axis], 1);
    }
  }
  while (axis < shape_.size()) keep(shape_[axis], 1);
  return through(std::move(next), std::move(shape));
}

View View::permuted(const std::vector<int>& order) const {
  Shape shape = permute_dims(zeros(runtime(), shape_), order).shape();  // It checks the order.
  Window next = window();
  const std::vector<Window::Step> steps = std::exchange(next.steps, {});
  for (const int axis : order) next.steps.push_back(steps[axis < 0 ? axis + steps.size() : axis]);
  return through(std::move(next), std::move(shape));
}

View View::broadcast(const Shape& shape) const {
  std::ignore = broadcast_to(zeros(runtime(), shape_), shape);
  Window next = window();
  const std::size_t added = shape.size() - shape_.size();
  next.steps.insert(next.steps.begin(), added, {});
  for (std::size_t i = added; i < shape.size(); ++i) {
    if (shape[i] != shape_[i - added]) next.steps[i] = {};
  }
  View view = through(std::move(next), shape);
  view.is_writable_ = false;
  return view;
}

std::optional<View> View::reshaped(const Shape& shape) const {
  Shape wanted = reshape(zeros(runtime(), shape_), shape).shape();
  if (wanted == shape_) return *this;
  const std::optional<Shape> found = strides_for(shape_, window().view_strides(), wanted);
  if (!found) return std::nullopt;

  View view = *this;
  view.shape_ = wanted;
  view.window_ = nullptr;
  Window next = view.window();
  next.strides = *found;
  View under = shallowest();
  const int depth = under.window_ && under.window_->reshaping ? under.window_->reshaping->depth : 0;
  if (depth == most_reshapes) {
    throw ShapeError{
        fmt::format("reshape: at most {} reshapes of slices can be views of each "
                    "other; reshape a copy",
                    most_reshapes)};
  }
  const auto lock = variable_->lock();
  next.reshaping = share_collected(
      variable_->cells,
      std::make_shared<Reshaping>(Reshaping{std::move(under), wanted, depth + 1,
                                            std::make_shared<std::optional<Array>>()}));
  return through(std::move(next), std::move(wanted));
}

}  // namespace spillway::python
