// Adds steps to a program, and draws their operands and settings.
#pragma once

#include <cstdlib>
#include <random>

#include "tests/nd/random_arrays.hpp"

namespace spillway::test::arrays {

/// Subscripts, in which each `Array` stands for the next of some values.
struct Picks {
  /// With the arrays in their places.
  [[nodiscard]] std::vector<Subscript> with(const std::vector<Array>& actual) const;
  [[nodiscard]] std::string text() const;

  std::vector<Subscript> list{};
  std::vector<Id> arrays{};
};

class Writer {
 public:
  using Cells = std::function<Cell()>;

  explicit Writer(Seed seed) : program_{seed}, engine_(seed.value) {}

  /// Lets `write` add steps, and takes them back if they are unsuitable. Returns whether they end
  /// in a call that succeeds.
  bool attempt(const std::function<void(Writer&)>& write);
  [[nodiscard]] Program finish();

  // Steps. Each returns its first result.

  Id add(Step step, const HostCall& reference);
  /// For a generic lambda that calls the library or the reference, as its operands decide.
  template <class Call>
  Id both(std::string name, std::vector<Id> operands, std::string settings, const Call& call) {
    return add({std::move(name), std::move(settings), std::move(operands), call}, call);
  }
  Id select(Id x, const Picks& picks);
  Id assign(Id x, const Picks& picks, Id value);

  // Operands

  [[nodiscard]] Shape shape_of(Id id) const { return program_.values[id].wanted.shape; }
  [[nodiscard]] DType type_of(Id id) const { return program_.values[id].wanted.type; }
  [[nodiscard]] int ndim_of(Id id) const { return program_.values[id].wanted.ndim(); }
  [[nodiscard]] Index size_of(Id id) const { return program_.values[id].wanted.size(); }
  /// Some extent, even if that axis is a mistake.
  [[nodiscard]] Index extent_of(Id id, int number) const {
    return shape_of(id)[std::abs(number + ndim_of(id)) % ndim_of(id)];
  }
  /// Those that `picks` choose from a value, unless they are an error.
  [[nodiscard]] Shape shape_of(Id x, const Picks& picks) const;

  /// Mostly a recent result, with at least so many axes.
  Id array(int least_axes = 0);
  /// From the host, and often a permutation, a slice or a broadcast of what came from there.
  Id fresh(const Shape& shape, DType type, const Cells& cells);
  Id fresh(const Shape& shape, DType type) { return fresh(shape, type, cells_for(type)); }
  Id number(Scalar value);
  /// An array, old or new, that broadcasts to a shape; or with it, if the result `may_grow`.
  Id partner(const Shape& shape, DType usual_type, bool may_grow);
  /// The same, or a number.
  Id partner_or_number(const Shape& shape, DType usual_type, bool may_grow);
  /// Integers of any type, within an axis of so many cells.
  Id positions(const Shape& shape, Index extent);

  // Settings

  /// Both ends included.
  Index between(Index low, Index high);
  bool one_in(Index count) { return between(1, count) == 1; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }
  /// Whether to make a mistake here. That is rare, and happens at most once in an attempt.
  bool errs();

  DType type();
  DType type_near(DType usual) { return one_in(2) ? usual : type(); }
  DType integer_type();
  std::optional<DType> type_or_none() { return one_in(3) ? std::optional(type()) : std::nullopt; }
  Scalar scalar();
  Shape shape(std::optional<int> ndim = {});
  /// With some extents of 1, and perhaps without the first axes.
  Shape narrowed(Shape shape);
  int axis(int ndim);
  std::optional<int> axis_or_none(int ndim);
  /// So many different axes.
  std::vector<int> axis_list(int ndim, Index count);
  Axes some_axes(int ndim);
  Picks picks(const Shape& shape, bool has_positions, bool has_mask);

 private:
  Cells cells_for(DType type);
  Slice slice(Index extent);
  [[nodiscard]] std::vector<Id> usable() const;
  [[nodiscard]] host::Arrays wanted(const std::vector<Id>& ids) const;

  Program program_;
  std::mt19937_64 engine_;
  std::vector<Id> outcomes_;  ///< The results that ended attempts.
  bool has_erred_ = false;
};

}  // namespace spillway::test::arrays
