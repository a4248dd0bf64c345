// Scans in chunks: fold each, scan the folds, and run through each again from its start. Unlike a
// scan with look-back, the order of its operations follows from the shape alone. Each back end
// supplies `run_through(Machine&, const ChunkPass&)`.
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

template <class T, Reduction Kind>
struct Terms {
  using State = Running<T>;
  using Folds = Terms<State, Kind>;

  /// Takes its block from a list, and moves on.
  static Terms take(std::byte* const*& blocks, Strides strides, bool /*are_folds*/) {
    return {{as<T>(*blocks++), strides}};
  }
  static Folds take_room(std::byte*& scratch, Index count, Strides strides) {
    return {{as<State>(std::exchange(scratch, scratch + count * sizeof(State))), strides}};
  }

  static SPILLWAY_PORTABLE State start() {
    // Adding -0 changes nothing.
    return Kind == Reduction::sum ? static_cast<State>(-0.0) : Reducer<Kind, State>::start();
  }
  static SPILLWAY_PORTABLE State combine(State a, State b) {
    return Reducer<Kind, State>::merge(a, b);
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

  static SPILLWAY_PORTABLE State start() { return {1, 0}; }
  static SPILLWAY_PORTABLE State combine(State a, State b) { return product_of(a, b); }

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

/// One run through all chunks, which are numbered so that neighbours lie close in memory. It writes
/// either `to`, which may be `from`, or `ends`. What is not used has no data.
template <class Form>
struct ChunkPass {
  using Folds = typename Form::Folds;

  struct Chunk {
    Index first_line, place, begin, end;
  };

  [[nodiscard]] SPILLWAY_PORTABLE Chunk chunk(Index number) const {
    const Index bundle = chunks.along ? number / chunks.per_line : number % chunks.bundles;
    const Index place = chunks.along ? number % chunks.per_line : number / chunks.bundles;
    return {bundle * chunks.width, place, place * chunks.size,
            place + 1 == chunks.per_line ? chunks.length : (place + 1) * chunks.size};
  }
  [[nodiscard]] SPILLWAY_PORTABLE bool scans() const { return to.cells.data != nullptr; }
  [[nodiscard]] SPILLWAY_PORTABLE typename Form::State start_of(Index line, Index place) const {
    const auto first = carry.cells.data != nullptr ? carry.get(line, 0) : Form::start();
    return scans() && place > 0 ? Form::combine(first, folds.get(line, place - 1)) : first;
  }

  Chunks chunks;
  Form from, to;
  Folds ends;   ///< The fold of each chunk alone.
  Folds folds;  ///< Of each line, up to the end of each chunk.
  Folds carry;  ///< What comes before each line.
};

/// The running value at the end of each chunk, in `room`. The lines must have several.
template <class Machine, class Form>
typename Form::Folds fold_chunks(Machine& machine, const Chunks& chunks, Form from, std::byte* room,
                                 std::byte* scratch) {
  using Folds = typename Form::Folds;
  const Folds folds = Form::take_room(room, chunks.folds(), chunks.fold_strides());
  run_through(machine, ChunkPass<Form>{chunks, from, {}, folds, {}, {}});
  ChunkPass<Folds> above{chunks.of_folds(), folds, folds, {}, {}, {}};
  if (const Index count = above.chunks.folds(); count > 0) {
    above.folds = fold_chunks(machine, above.chunks, folds, scratch,
                              scratch + count * sizeof(typename Form::State));
  }
  run_through(machine, above);
  return folds;
}

/// Room for the folds of these chunks, and of every level above.
constexpr std::size_t fold_bytes(Chunks chunks, bool scaled) {
  std::size_t folds = 0;
  for (; chunks.folds() > 0; chunks = chunks.of_folds()) folds += chunks.folds();
  return folds * (scaled ? sizeof(Scaled) : sizeof(Int));
}

template <class Form, class Machine>
void run_as(Machine& machine, const FoldLines& problem, const Launch& job) {
  using Folds = typename Form::Folds;
  const Chunks& chunks = problem.chunks;
  std::byte* const* inputs = job.inputs.data();
  std::byte* const* outputs = job.outputs.data();
  const Form from = Form::take(inputs, problem.from, problem.of_folds);
  const Folds totals = Folds::take(outputs, {0, 1, 0}, true);
  if (chunks.folds() == 0) {
    return run_through(machine, ChunkPass<Form>{chunks, from, {}, totals, {}, {}});
  }
  const Folds folds = fold_chunks(machine, chunks, from, *outputs, job.scratch);
  const Index last = chunks.per_line - 1;
  machine.each(
      chunks.lines, SPILLWAY_BODY(Index line) { totals.set(line, 0, folds.get(line, last)); });
}

template <class Form, class Machine>
void run_as(Machine& machine, const ScanLines& problem, const Launch& job) {
  const Chunks& chunks = problem.chunks;
  std::byte* const* inputs = job.inputs.data();
  std::byte* const* outputs = job.outputs.data();
  const Form from = Form::take(inputs, problem.from, problem.of_folds);
  ChunkPass<Form> pass{chunks, from, Form::take(outputs, problem.to, problem.of_folds), {}, {}, {}};
  if (problem.continues) pass.carry = Form::Folds::take(inputs, problem.carry, true);
  if (problem.has_chunk_folds) {
    std::byte* room = *inputs;
    pass.folds = Form::take_room(room, chunks.folds(), chunks.fold_strides());
  } else if (chunks.folds() > 0) {
    pass.folds = fold_chunks(machine, chunks, from, job.scratch,
                             job.scratch + chunks.folds() * sizeof(typename Form::State));
  }
  run_through(machine, pass);
}

template <class T, class Machine, class Problem>
void run_in_form(Machine& machine, const Problem& problem, const Launch& job) {
  using Products = std::conditional_t<is_real<T>, Factors<T>, Terms<T, Reduction::prod>>;
  switch (problem.reduction) {
    case Reduction::prod: return run_as<Products>(machine, problem, job);
    case Reduction::min: return run_as<Terms<T, Reduction::min>>(machine, problem, job);
    case Reduction::max: return run_as<Terms<T, Reduction::max>>(machine, problem, job);
    default: return run_as<Terms<T, Reduction::sum>>(machine, problem, job);
  }
}

inline std::size_t scratch_bytes(const FoldLines& problem, ElementType type) {
  return fold_bytes(problem.chunks.of_folds(), is_scaled(problem.reduction, type));
}

template <class T, class Machine>
void run(Machine& machine, const FoldLines& problem, const Launch& job) {
  run_in_form<T>(machine, problem, job);
}

inline std::size_t scratch_bytes(const ScanLines& problem, ElementType type) {
  if (problem.has_chunk_folds) return 0;
  return fold_bytes(problem.chunks, is_scaled(problem.reduction, type));
}

template <class T, class Machine>
void run(Machine& machine, const ScanLines& problem, const Launch& job) {
  run_in_form<T>(machine, problem, job);
}

}  // namespace spillway::kernels::array
