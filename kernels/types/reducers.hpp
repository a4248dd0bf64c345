// Every reduction, as a state that cells are added to and that merges with another. `start()`
// merges as a no-op, so a thread or a block with no cells changes nothing.
#pragma once

#include "kernels/types/cellwise.hpp"

namespace spillway::kernels {

template <class T>
struct Widened {
  using Type = double;
};
template <>
struct Widened<Int> {
  using Type = Int;
};

/// The type in which sums of `T` run.
template <class T>
using Running = typename Widened<T>::Type;

/// `sum`, `mean`, `min`, `max`, and `prod` of whole numbers: a running value.
template <Reduction Kind, class T, class Total, Operation Combine>
struct Fold {
  using Cell = T;
  using Result = T;
  using State = Total;

  static SPILLWAY_PORTABLE State start() {
    if constexpr (Kind == Reduction::min) return highest<State>();
    if constexpr (Kind == Reduction::max) return lowest<State>();
    return Kind == Reduction::prod ? 1 : 0;
  }
  static SPILLWAY_PORTABLE State merge(State a, State b) { return apply<Combine>(a, b); }
  static SPILLWAY_PORTABLE void add(State& state, T x, Int /*position*/) {
    state = merge(state, static_cast<State>(x));
  }
  static SPILLWAY_PORTABLE Result finish(State state, double divisor) {
    if constexpr (Kind == Reduction::mean) state /= divisor;
    return static_cast<T>(state);
  }
};

/// `value` times 2 to the `exponent`: a `double` that neither overflows nor underflows.
struct Scaled {
  double value;
  Int exponent;
};

/// It rounds as a product of `double`s does, and treats zeros, infinities and NaN alike.
SPILLWAY_PORTABLE Scaled product_of(Scaled a, Scaled b) {
  Scaled product{a.value * b.value, a.exponent + b.exponent};
  const double size = fabs(product.value);
  if (size < 0x1p-1021 ? a.value != 0 && b.value != 0 : size == highest<double>()) {
    int first = 0;
    int second = 0;
    product.value = frexp(a.value, &first) * frexp(b.value, &second);
    product.exponent += Int{first} + second;
  }
  return product;
}

SPILLWAY_PORTABLE double unscaled(Scaled x) {
  if (x.exponent == 0) return x.value;
  constexpr Int far = 4096;  // Takes any number out of range.
  const Int exponent = x.exponent < -far ? -far : x.exponent > far ? far : x.exponent;
  return ldexp(x.value, static_cast<int>(exponent));
}

/// Only the result can leave the range, however the cells are cut into runs.
template <class T>
struct Product {
  using Cell = T;
  using Result = T;
  using State = Scaled;

  static SPILLWAY_PORTABLE State start() { return {1, 0}; }
  static SPILLWAY_PORTABLE State merge(State a, State b) { return product_of(a, b); }
  static SPILLWAY_PORTABLE void add(State& state, T x, Int /*position*/) {
    state = product_of(state, {x, 0});
  }
  static SPILLWAY_PORTABLE Result finish(State state, double /*divisor*/) {
    return static_cast<T>(unscaled(state));
  }
};

/// Sums of deviations from one of the cells. Unlike a running mean, that needs no division, loses
/// nothing to a large offset, and is exact on small integers.
template <class T>
struct Variance {
  using Cell = T;
  using Result = T;
  struct State {
    double count, pivot, sum, squares;
  };

  static SPILLWAY_PORTABLE State start() { return {0, 0, 0, 0}; }
  static SPILLWAY_PORTABLE void add(State& state, T x, Int /*position*/) {
    state.pivot = state.count == 0 ? x : state.pivot;
    const double deviation = x - state.pivot;
    state.count += 1;
    state.sum += deviation;
    state.squares += deviation * deviation;
  }
  /// Keeps whichever pivot is nearer the joint mean, so that an outlier does not stay one.
  static SPILLWAY_PORTABLE State merge(State a, State b) {
    if (a.count == 0) return b;
    if (b.count == 0) return a;
    const double gap = b.pivot - a.pivot;
    const double sums = a.sum + b.sum;
    return fabs(sums + b.count * gap) <= fabs(sums - a.count * gap) ? absorb(a, b) : absorb(b, a);
  }
  static SPILLWAY_PORTABLE Result finish(State state, double divisor) {
    const bool overflowed = state.squares == highest<double>() && fabs(state.sum) < state.squares;
    const double spread =
        overflowed ? state.squares : state.squares - state.sum * (state.sum / state.count);
    return static_cast<T>((spread < 0 ? 0 : spread) / divisor);
  }

 private:
  static SPILLWAY_PORTABLE State absorb(State kept, State other) {
    const double gap = other.pivot - kept.pivot;
    const double moved = other.sum + other.count * gap;
    return {kept.count + other.count, kept.pivot, kept.sum + moved,
            kept.squares + (other.squares + gap * (other.sum + moved))};
  }
};

/// A softmax's denominator less 1, in one pass: the sum is scaled down whenever a higher cell
/// comes. Without that 1 it keeps the digits of cells far below the highest.
template <class T>
struct ExpTail {
  using Cell = T;
  using Result = T;
  struct State {
    double top, tail;
  };

  static SPILLWAY_PORTABLE State start() { return {lowest<double>(), -1}; }
  static SPILLWAY_PORTABLE State merge(State a, State b) {
    const State high = b.top > a.top ? b : a;
    const State low = b.top > a.top ? a : b;
    const double scale = low.top == high.top ? 1 : exp(low.top - high.top);
    return {high.top, high.tail + (low.tail + 1) * scale};
  }
  static SPILLWAY_PORTABLE void add(State& state, T x, Int /*position*/) {
    if (x < state.top) {
      state.tail += exp(x - static_cast<T>(state.top));
    } else {
      state = merge(state, {x, 0});
    }
  }
  static SPILLWAY_PORTABLE Result finish(State state, double /*divisor*/) {
    return static_cast<T>(state.tail);
  }
};

/// One cell of a product whose left operand is a softmax, over a stretch of its terms. `total` is
/// the sum of exp(term - top), and `mean` is the cell that those terms alone would give.
template <class T>
struct SoftMean {
  using Result = T;
  struct State {
    T top, total, mean;
  };

  static SPILLWAY_PORTABLE State start() { return {lowest<T>(), 0, 0}; }
  /// Terms of minus infinity have no weight, unless all are.
  static SPILLWAY_PORTABLE T weight(T term, T top) {
    return exp(term - (top == lowest<T>() ? 0 : top));
  }
  static SPILLWAY_PORTABLE State merge(State a, State b) {
    const T top = fmax(a.top, b.top);
    const T first = a.total * weight(a.top, top);
    const T second = b.total * weight(b.top, top);
    const T total = first + second;
    const T share = total == 0 ? 0 : 1 / total;
    return {top, total, a.mean * (first * share) + b.mean * (second * share)};
  }
  static SPILLWAY_PORTABLE Result finish(State state, double /*divisor*/) {
    return state.total == 0 ? quiet_nan<T>() : state.mean;
  }
};

/// `argmin` and `argmax`. NaN beats every number, and the lower position wins a tie.
template <class T, bool Highest>
struct Position {
  using Cell = T;
  using Result = Int;
  struct State {
    T value;
    Int position;
  };

  static SPILLWAY_PORTABLE State start() {
    return {Highest ? lowest<T>() : highest<T>(), highest_int};
  }
  static SPILLWAY_PORTABLE State merge(State a, State b) {
    const bool tie = a.value == b.value || (is_nan(a.value) && is_nan(b.value));
    const bool beats = is_nan(b.value) || (Highest ? b.value > a.value : b.value < a.value);
    return (tie ? b.position < a.position : beats) ? b : a;
  }
  /// The same for a cell that comes after `best`, with no positions to compare.
  static SPILLWAY_PORTABLE bool replaces(T best, T later) {
    return !(Highest ? later <= best : later >= best) && !is_nan(best);
  }
  static SPILLWAY_PORTABLE void add(State& state, T x, Int position) {
    state = merge(state, {x, position});
  }
  static SPILLWAY_PORTABLE Result finish(State state, double /*divisor*/) { return state.position; }
};

template <Reduction Kind, class T>
struct Reducer : Fold<Kind, T, Running<T>, Operation::add> {};
template <class T>
struct Reducer<Reduction::prod, T> : Product<T> {};
template <>
struct Reducer<Reduction::prod, Int> : Fold<Reduction::prod, Int, Int, Operation::multiply> {};
template <class T>
struct Reducer<Reduction::min, T> : Fold<Reduction::min, T, T, Operation::minimum> {};
template <class T>
struct Reducer<Reduction::max, T> : Fold<Reduction::max, T, T, Operation::maximum> {};
template <class T>
struct Reducer<Reduction::var, T> : Variance<T> {};
template <class T>
struct Reducer<Reduction::exp_tail, T> : ExpTail<T> {};
template <class T>
struct Reducer<Reduction::argmin, T> : Position<T, false> {};
template <class T>
struct Reducer<Reduction::argmax, T> : Position<T, true> {};

template <class R>
constexpr bool is_position = false;
template <class T>
constexpr bool is_position<Reducer<Reduction::argmin, T>> = true;
template <class T>
constexpr bool is_position<Reducer<Reduction::argmax, T>> = true;

/// Adds up partial products, whose states are ordinary cells.
template <class T>
struct CellSum : Fold<Reduction::sum, T, T, Operation::add> {};

/// Writes a state as it is, for a later merge, or as the result that it stands for.
template <class R>
SPILLWAY_PORTABLE void deliver(void* to, Int cell, typename R::State state, bool finish,
                               double divisor) {
  if (finish) {
    static_cast<typename R::Result*>(to)[cell] = R::finish(state, divisor);
  } else {
    static_cast<typename R::State*>(to)[cell] = state;
  }
}

}  // namespace spillway::kernels
