// NumPy's arrays are variables that views share, and an `Array` is a value. So a view names a
// variable and a way through its cells, and is worked out anew whenever it is read.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <spillway/array.hpp>
#include <vector>

namespace spillway::python {

/// Thread-safe. Only `read`, `write`, `update` and `reshaped` may wait; call those without the
/// interpreter's lock.
class View {
 public:
  /// All of a new variable.
  explicit View(Array cells);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] DType dtype() const { return type_; }
  [[nodiscard]] bool is_writable() const { return is_writable_; }
  /// Whether NumPy would have the cells in row-major order, without gaps.
  [[nodiscard]] bool is_contiguous() const;
  [[nodiscard]] bool shares_cells_with(const View& other) const {
    return variable_ == other.variable_;
  }
  /// Whether both name the same cells in the same order.
  [[nodiscard]] bool is_same(const View& other) const;
  [[nodiscard]] Runtime& runtime() const;

  [[nodiscard]] Array read() const;
  /// `value` has the view's type, and is broadcast.
  void write(Array value) const;
  /// The same for subscripts that include arrays.
  void write(const Subscripts& subscripts, Array value) const;
  /// Replaces the cells with a function of them, in one step.
  void update(const std::function<Array(Array)>& change) const;

  /// For subscripts without arrays.
  [[nodiscard]] View selected(const std::vector<Subscript>& subscripts) const;
  [[nodiscard]] View permuted(const std::vector<int>& order) const;
  /// It cannot be written to.
  [[nodiscard]] View broadcast(const Shape& shape) const;
  /// Nothing where NumPy would have to copy.
  [[nodiscard]] std::optional<View> reshaped(const Shape& shape) const;

 private:
  struct Variable;
  struct Reshaping;
  struct Window;

  [[nodiscard]] Window window() const;
  /// The same cells in the same order, in any shape, through fewer reshapes if that can be.
  [[nodiscard]] View shallowest() const;
  [[nodiscard]] View through(Window window, Shape shape) const;
  [[nodiscard]] Array source() const;
  void check_writable() const;

  Shape shape_;
  DType type_;
  std::shared_ptr<Variable> variable_;
  std::shared_ptr<const Window> window_;
  bool is_writable_ = true;
};

}  // namespace spillway::python
