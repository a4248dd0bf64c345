// Scans in chunks: fold each, scan the folds, and run through each again from its start. The order
// of the operations follows from the shape alone. Each back end supplies
// `run_through(Machine&, const ChunkPass&)`, and a GPU also `look_back`, for all three steps at
// once.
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

/// Fills the `folds` of a pass whose lines have several chunks, and then runs it if it scans.
template <class Machine, class Form>
void fold_and_scan(Machine& machine, const ChunkPass<Form>& pass, std::byte* scratch) {
  using Folds = typename Form::Folds;
  if constexpr (Machine::is_gpu) {
    if (pass.chunks.looks_back()) return look_back(machine, pass, scratch);
  }
  run_through(machine, ChunkPass<Form>{pass.chunks, pass.from, {}, pass.folds, {}, {}});
  ChunkPass<Folds> above{pass.chunks.of_folds(), pass.folds, pass.folds, {}, {}, {}};
  if (const Index count = above.chunks.folds(); count > 0) {
    above.folds = Form::take_room(scratch, count, above.chunks.fold_strides());
    fold_and_scan(machine, above, scratch);
  } else {
    run_through(machine, above);
  }
  if (pass.to.cells.data != nullptr) run_through(machine, pass);
}

/// The folds that a line's parts show each other in `look_back`: their own, those of every 32, and
/// so on.
constexpr Index notices_for(Index parts) { return parts + parts / 31; }

/// The scratch of `fold_and_scan`, in running values. A notice takes the room of two.
inline Index upper_folds(const Chunks& chunks) {
  if (chunks.looks_back()) return 2 * chunks.lines * notices_for(chunks.per_line);
  return chunks.folds() > 0 ? chunks.of_folds().folds() + upper_folds(chunks.of_folds()) : 0;
}

constexpr std::size_t running_bytes(Reduction reduction, ElementType type) {
  return is_scaled(reduction, type) ? sizeof(Scaled) : sizeof(Int);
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
  std::byte* room = *outputs;
  const Folds folds = Form::take_room(room, chunks.folds(), chunks.fold_strides());
  fold_and_scan(machine, ChunkPass<Form>{chunks, from, {}, {}, folds, {}}, job.scratch);
  const Index last = chunks.per_line - 1;
  machine.each(
      chunks.lines, SPILLWAY_BODY(Index line) { totals.set(line, 0, folds.get(line, last)); });
}

template <class Form, class Machine>
void scan_serially(Machine& machine, const ChunkPass<Form>& pass) {
  machine.each(
      pass.chunks.lines,
      SPILLWAY_BODY(Index line) {
        auto total = pass.start_of(line, 0);
        for (Index i = 0; i < pass.chunks.length; ++i) {
          total = Form::combine(total, pass.from.get(line, i));
          pass.to.set(line, i, total);
        }
      },
      pass.chunks.length);
}

/// Writes the `ends` of whole lines, after a pass that has scanned them, unless `look_back` has.
template <class Form, class Machine>
void hand_on(Machine& machine, const ChunkPass<Form>& pass) {
  if (Machine::is_gpu && pass.chunks.looks_back()) return;
  const Index last = pass.chunks.per_line - 1;
  if (last == 0)
    run_through(machine, ChunkPass<Form>{pass.chunks, pass.from, {}, pass.ends, {}, {}});
  const auto totals = last == 0 ? pass.ends : pass.folds;
  machine.each(
      pass.chunks.lines, SPILLWAY_BODY(Index line) {
        pass.ends.set(line, 0, Form::combine(pass.start_of(line, 0), totals.get(line, last)));
      });
}

template <class Form, class Machine>
void run_as(Machine& machine, const ScanLines& problem, const Launch& job) {
  const Chunks& chunks = problem.chunks;
  std::byte* const* inputs = job.inputs.data();
  std::byte* const* outputs = job.outputs.data();
  const Form from = Form::take(inputs, problem.from, problem.of_folds);
  ChunkPass<Form> pass{chunks, from, Form::take(outputs, problem.to, problem.of_folds), {}, {}, {}};
  if (problem.continues) pass.carry = Form::Folds::take(inputs, problem.carry, true);
  if (problem.is_serial) return scan_serially(machine, pass);
  std::byte* room = problem.has_chunk_folds ? *inputs : job.scratch;
  if (chunks.folds() > 0) pass.folds = Form::take_room(room, chunks.folds(), chunks.fold_strides());
  if (problem.hands_on) pass.ends = Form::Folds::take(outputs, {0, 1, 0}, true);
  if (chunks.folds() > 0 && !problem.has_chunk_folds) {
    fold_and_scan(machine, pass, room);
  } else {
    run_through(machine, pass);
  }
  if (problem.hands_on) hand_on(machine, pass);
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
  return upper_folds(problem.chunks) * running_bytes(problem.reduction, type);
}

template <class T, class Machine>
void run(Machine& machine, const FoldLines& problem, const Launch& job) {
  run_in_form<T>(machine, problem, job);
}

inline std::size_t scratch_bytes(const ScanLines& problem, ElementType type) {
  if (problem.has_chunk_folds || problem.is_serial) return 0;
  return (problem.chunks.folds() + upper_folds(problem.chunks)) *
         running_bytes(problem.reduction, type);
}

template <class T, class Machine>
void run(Machine& machine, const ScanLines& problem, const Launch& job) {
  run_in_form<T>(machine, problem, job);
}

}  // namespace spillway::kernels::array
