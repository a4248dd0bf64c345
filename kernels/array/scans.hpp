// Scans in chunks: fold each, scan the folds, and run through each again from its start. Unlike a
// scan with look-back, the order of its operations follows from the shape alone.
#pragma once

#include "kernels/arithmetic/reducers.hpp"
#include "kernels/array/problems.hpp"
#include "kernels/machine/machine.hpp"

namespace spillway::kernels::array {

template <class T>
using Running = typename Widened<T>::Type;

template <class T>
struct Cells {
  T* data;
  Strides strides;

  SPILLWAY_PORTABLE T& operator()(Index line, Index i) const {
    return data[strides.offset + line * strides.row + i * strides.col];
  }
};

template <class S>
SPILLWAY_PORTABLE S identity_of(Reduction reduction) {
  if (reduction == Reduction::min) return highest<S>();
  if (reduction == Reduction::max) return lowest<S>();
  return reduction == Reduction::prod ? S{1} : static_cast<S>(-0.0);  // Adding -0 changes nothing.
}

template <class S>
SPILLWAY_PORTABLE S combine(Reduction reduction, S a, S b) {
  if (reduction == Reduction::sum) return apply<Operation::add>(a, b);
  if (reduction == Reduction::prod) return apply<Operation::multiply>(a, b);
  return reduction == Reduction::min ? apply<Operation::minimum>(a, b)
                                     : apply<Operation::maximum>(a, b);
}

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
  static constexpr std::size_t scratch_bytes(Index lines, Index length) {
    std::size_t total = 0;
    while ((length = device::ceil_div(length, shortest)) > 1) total += lines * length * sizeof(Int);
    return total;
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

template <class Machine, class T>
void fold_chunks(Machine& machine, Reduction reduction, Chunks chunks, Cells<T> from,
                 Running<T>* folds) {
  using S = Running<T>;
  machine.each(
      chunks.count(),
      SPILLWAY_BODY(Index chunk) {
        const Index line = chunks.line_of(chunk);
        const Index place = chunks.place_of(chunk);
        S total = identity_of<S>(reduction);
        for (Index i = place * chunks.size; i < chunks.end_of(place); ++i) {
          total = combine<S>(reduction, total, from(line, i));
        }
        folds[chunk] = total;
      },
      chunks.size);
}

template <class Machine, class T>
void fold_lines(Machine& machine, Reduction reduction, Index lines, Index length, Cells<T> from,
                Running<T>* to, Running<T>* scratch) {
  const Chunks chunks(lines, length, from.strides, Machine::is_gpu);
  if (chunks.per_line == 1) return fold_chunks(machine, reduction, chunks, from, to);
  fold_chunks(machine, reduction, chunks, from, scratch);
  fold_lines(machine, reduction, lines, chunks.per_line,
             Cells<Running<T>>{scratch, chunks.of_folds()}, to, scratch + chunks.count());
}

/// `to` may be `from`. `carry` may have no data.
template <class Machine, class T>
void scan_lines(Machine& machine, Reduction reduction, Index lines, Index length, Cells<T> from,
                Cells<T> to, Cells<Running<T>> carry, Running<T>* scratch) {
  using S = Running<T>;
  const Chunks chunks(lines, length, from.strides, Machine::is_gpu);
  const Cells<S> folds{scratch, chunks.of_folds()};
  if (chunks.per_line > 1) {
    fold_chunks(machine, reduction, chunks, from, scratch);
    scan_lines(machine, reduction, lines, chunks.per_line, folds, folds, carry,
               scratch + chunks.count());
  }
  machine.each(
      chunks.count(),
      SPILLWAY_BODY(Index chunk) {
        const Index line = chunks.line_of(chunk);
        const Index place = chunks.place_of(chunk);
        S total = identity_of<S>(reduction);
        if (place > 0) {
          total = folds(line, place - 1);
        } else if (carry.data != nullptr) {
          total = carry(line, 0);
        }
        for (Index i = place * chunks.size; i < chunks.end_of(place); ++i) {
          total = combine<S>(reduction, total, from(line, i));
          to(line, i) = static_cast<T>(total);
        }
      },
      chunks.size);
}

template <class T, class Machine>
void run(Machine& machine, const FoldLines& problem, const Launch& job) {
  const Lines& lines = problem.lines;
  fold_lines(machine, problem.reduction, lines.count, lines.length,
             Cells<T>{as<T>(job.inputs[0]), lines.from}, as<Running<T>>(job.outputs[0]),
             as<Running<T>>(job.scratch));
}

template <class T, class Machine>
void run(Machine& machine, const ScanLines& problem, const Launch& job) {
  using S = Running<T>;
  const Lines& lines = problem.lines;
  scan_lines(machine, problem.reduction, lines.count, lines.length,
             Cells<T>{as<T>(job.inputs[0]), lines.from}, {as<T>(job.outputs[0]), problem.to},
             {problem.continues ? as<S>(job.inputs[1]) : nullptr, problem.carry},
             as<S>(job.scratch));
}

}  // namespace spillway::kernels::array
