// Scans in chunks: fold each, scan the folds, and run through each again from its start. Unlike a
// scan with look-back, the order of its operations follows from the shape alone.
#pragma once

#include "kernels/array/problems.hpp"
#include "kernels/machine/machine.hpp"
#include "kernels/types/reducers.hpp"

namespace spillway::kernels::array {

template <class T>
struct Cells {
  T* data;
  Strides strides;

  SPILLWAY_PORTABLE T& operator()(Index line, Index i) const {
    return data[strides.offset + line * strides.row + i * strides.col];
  }
};

// A scan reads and writes its cells as running values, through one of the next two. `Folds` is the
// form that keeps running values whole.

template <class T>
struct Terms {
  using State = Running<T>;
  using Folds = Terms<State>;

  /// Takes its block from a list, and moves on.
  static Terms take(std::byte* const*& blocks, Strides strides, bool /*are_folds*/) {
    return {{as<T>(*blocks++), strides}};
  }
  static Folds take_room(std::byte*& scratch, Index count, Strides strides) {
    return {{as<State>(std::exchange(scratch, scratch + count * sizeof(State))), strides}};
  }

  static SPILLWAY_PORTABLE State start(Reduction reduction) {
    if (reduction == Reduction::min) return highest<State>();
    if (reduction == Reduction::max) return lowest<State>();
    // Adding -0 changes nothing.
    return reduction == Reduction::prod ? State{1} : static_cast<State>(-0.0);
  }
  static SPILLWAY_PORTABLE State combine(Reduction reduction, State a, State b) {
    if (reduction == Reduction::sum) return apply<Operation::add>(a, b);
    if (reduction == Reduction::prod) return apply<Operation::multiply>(a, b);
    return reduction == Reduction::min ? apply<Operation::minimum>(a, b)
                                       : apply<Operation::maximum>(a, b);
  }

  [[nodiscard]] SPILLWAY_PORTABLE State get(Index line, Index i) const { return cells(line, i); }
  SPILLWAY_PORTABLE void set(Index line, Index i, State state) const {
    cells(line, i) = static_cast<T>(state);
  }

  Cells<T> cells;
};

/// For products of real cells.
template <class T>
struct Factors {
  using State = Scaled;
  using Folds = Factors<double>;

  static Factors take(std::byte* const*& blocks, Strides strides, bool are_folds) {
    T* values = as<T>(*blocks++);
    return {{values, strides}, are_folds ? as<Int>(*blocks++) : nullptr};
  }
  static Folds take_room(std::byte*& scratch, Index count, Strides strides) {
    std::byte* room = std::exchange(scratch, scratch + count * sizeof(State));
    return {{as<double>(room), strides}, as<Int>(room) + count};
  }

  static SPILLWAY_PORTABLE State start(Reduction /*prod*/) { return {1, 0}; }
  static SPILLWAY_PORTABLE State combine(Reduction /*prod*/, State a, State b) {
    return product_of(a, b);
  }

  [[nodiscard]] SPILLWAY_PORTABLE State get(Index line, Index i) const {
    const T& cell = cells(line, i);
    return {cell, exponents == nullptr ? 0 : exponents[&cell - cells.data]};
  }
  SPILLWAY_PORTABLE void set(Index line, Index i, State state) const {
    T& cell = cells(line, i);
    cell = static_cast<T>(exponents == nullptr ? unscaled(state) : state.value);
    if (exponents != nullptr) exponents[&cell - cells.data] = state.exponent;
  }

  Cells<T> cells;
  Int* exponents;  ///< Null for ordinary cells.
};

/// Lines cut into chunks, which are numbered so that neighbours lie close in memory.
struct Chunks {
  static constexpr Index shortest = 16;

  Chunks(Index line_count, Index line_length, const Strides& from, bool on_gpu)
      : lines(line_count),
        length(line_length),
        along(from.col == 1),
        size(along && !on_gpu ? 4096 : shortest),
        per_line(device::ceil_div(length, size)) {}

  /// Room for the folds of every level.
  static constexpr std::size_t scratch_bytes(const Lines& of, bool scaled) {
    std::size_t folds = 0;
    for (Index left = of.length; (left = device::ceil_div(left, shortest)) > 1;) {
      folds += of.count * left;
    }
    return folds * (scaled ? sizeof(Scaled) : sizeof(Int));
  }

  [[nodiscard]] Index count() const { return lines * per_line; }
  [[nodiscard]] Strides of_folds() const {
    return along ? Strides{0, per_line, 1} : Strides{0, 1, lines};
  }
  SPILLWAY_PORTABLE Index line_of(Index i) const { return along ? i / per_line : i % lines; }
  SPILLWAY_PORTABLE Index place_of(Index i) const { return along ? i % per_line : i / lines; }
  SPILLWAY_PORTABLE Index end_of(Index place) const {
    return place + 1 == per_line ? length : (place + 1) * size;
  }

  Index lines, length;
  bool along;
  Index size, per_line;
};

template <class Machine, class Form>
void fold_chunks(Machine& machine, Reduction reduction, Chunks chunks, Form from,
                 typename Form::Folds folds) {
  machine.each(
      chunks.count(),
      SPILLWAY_BODY(Index chunk) {
        const Index line = chunks.line_of(chunk);
        const Index place = chunks.place_of(chunk);
        auto total = Form::start(reduction);
        for (Index i = place * chunks.size; i < chunks.end_of(place); ++i) {
          total = Form::combine(reduction, total, from.get(line, i));
        }
        folds.set(line, place, total);
      },
      chunks.size);
}

template <class Machine, class Form>
void fold_lines(Machine& machine, Reduction reduction, Index lines, Index length, Form from,
                typename Form::Folds to, std::byte* scratch) {
  const Chunks chunks(lines, length, from.cells.strides, Machine::is_gpu);
  if (chunks.per_line == 1) return fold_chunks(machine, reduction, chunks, from, to);
  const auto folds = Form::take_room(scratch, chunks.count(), chunks.of_folds());
  fold_chunks(machine, reduction, chunks, from, folds);
  fold_lines(machine, reduction, lines, chunks.per_line, folds, to, scratch);
}

/// `to` may be `from`. `carry` may have no data.
template <class Machine, class Form>
void scan_lines(Machine& machine, Reduction reduction, Index lines, Index length, Form from,
                Form to, typename Form::Folds carry, std::byte* scratch) {
  const Chunks chunks(lines, length, from.cells.strides, Machine::is_gpu);
  typename Form::Folds folds{};
  if (chunks.per_line > 1) {
    folds = Form::take_room(scratch, chunks.count(), chunks.of_folds());
    fold_chunks(machine, reduction, chunks, from, folds);
    scan_lines(machine, reduction, lines, chunks.per_line, folds, folds, carry, scratch);
  }
  machine.each(
      chunks.count(),
      SPILLWAY_BODY(Index chunk) {
        const Index line = chunks.line_of(chunk);
        const Index place = chunks.place_of(chunk);
        auto total = Form::start(reduction);
        if (place > 0) {
          total = folds.get(line, place - 1);
        } else if (carry.cells.data != nullptr) {
          total = carry.get(line, 0);
        }
        for (Index i = place * chunks.size; i < chunks.end_of(place); ++i) {
          total = Form::combine(reduction, total, from.get(line, i));
          to.set(line, i, total);
        }
      },
      chunks.size);
}

template <class Form, class Machine>
void run_as(Machine& machine, const FoldLines& problem, const Launch& job) {
  const Lines& lines = problem.lines;
  std::byte* const* inputs = job.inputs.data();
  std::byte* const* outputs = job.outputs.data();
  fold_lines(machine, problem.reduction, lines.count, lines.length,
             Form::take(inputs, lines.from, problem.of_folds),
             Form::Folds::take(outputs, {0, 1, 0}, true), job.scratch);
}

template <class Form, class Machine>
void run_as(Machine& machine, const ScanLines& problem, const Launch& job) {
  using Folds = typename Form::Folds;
  const Lines& lines = problem.lines;
  std::byte* const* inputs = job.inputs.data();
  std::byte* const* outputs = job.outputs.data();
  const Form from = Form::take(inputs, lines.from, problem.of_folds);
  scan_lines(machine, problem.reduction, lines.count, lines.length, from,
             Form::take(outputs, problem.to, problem.of_folds),
             problem.continues ? Folds::take(inputs, problem.carry, true) : Folds{}, job.scratch);
}

template <class T, class Machine, class Kind>
void run_in_form(Machine& machine, const Kind& problem, const Launch& job) {
  if constexpr (is_real<T>) {
    if (problem.reduction == Reduction::prod) return run_as<Factors<T>>(machine, problem, job);
  }
  run_as<Terms<T>>(machine, problem, job);
}

inline std::size_t scratch_bytes(const FoldLines& problem, ElementType type) {
  return Chunks::scratch_bytes(problem.lines, is_scaled(problem.reduction, type));
}

template <class T, class Machine>
void run(Machine& machine, const FoldLines& problem, const Launch& job) {
  run_in_form<T>(machine, problem, job);
}

inline std::size_t scratch_bytes(const ScanLines& problem, ElementType type) {
  return Chunks::scratch_bytes(problem.lines, is_scaled(problem.reduction, type));
}

template <class T, class Machine>
void run(Machine& machine, const ScanLines& problem, const Launch& job) {
  run_in_form<T>(machine, problem, job);
}

}  // namespace spillway::kernels::array
