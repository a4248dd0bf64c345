#include <algorithm>
#include <array>
#include <type_traits>

#include "kernels/fused/cpu/strip_loops.hpp"
#include "kernels/fused/cpu/vector_clones.hpp"
#include "kernels/types/dispatch.hpp"

namespace spillway::kernels::cpu {
namespace {

template <class R, bool HasFactors = false>
struct Loops {
  using State = typename R::State;
  using Cell = typename R::Cell;

  static Cell term(Cell cell, const Cell* factors, Index place) {
    return HasFactors ? apply<Operation::multiply>(cell, factors[place]) : cell;
  }

  static State find_first_best(const Cell* cells, Index count, Index first, Index step) {
    Cell best = cells[0];
    Index place = 0;
    for (Index i = 1; i < count; ++i) {
      const bool replaces = R::replaces(best, cells[i]);
      place = replaces ? i : place;
      best = replaces ? cells[i] : best;
    }
    return {best, first + place * step};
  }

  /// Interleaved states break the chain of dependent additions, in an order fixed by `count`.
  SPILLWAY_VECTOR_CLONES static State reduce_run(const Cell* cells, Index count, Index first,
                                                 Index step, const Cell* factors = nullptr) {
    if constexpr (is_position<R>) {
      if (step > 0) return find_first_best(cells, count, first, step);
    }
    constexpr Index ways = 8;
    State total = R::start();
    Index i = 0;
    if (count >= 2 * ways) {
      std::array<State, ways> states{};
      states.fill(R::start());
      for (; i + ways <= count; i += ways) {
        for (Index way = 0; way < ways; ++way) {
          R::add(states[way], term(cells[i + way], factors, i + way), first + (i + way) * step);
        }
      }
      for (const State& state : states) total = R::merge(total, state);
    }
    for (; i < count; ++i) R::add(total, term(cells[i], factors, i), first + i * step);
    return total;
  }

  static State reduce_row(const StripCells& strip, Index row) {
    return reduce_run(
        static_cast<const Cell*>(strip.cells) + row * strip.cols, strip.cols,
        strip.first + row * strip.row_step, strip.col_step,
        HasFactors ? static_cast<const Cell*>(strip.factors) + row * strip.cols : nullptr);
  }

  static void start(void* states, Index count) {
    std::fill_n(static_cast<State*>(states), count, R::start());
  }

  static void add_whole(void* state, const StripCells& strip) {
    State& total = *static_cast<State*>(state);
    if (strip.row_step == strip.cols * strip.col_step) {
      total = R::merge(total, reduce_run(static_cast<const Cell*>(strip.cells),
                                         strip.rows * strip.cols, strip.first, strip.col_step));
      return;
    }
    for (Index row = 0; row < strip.rows; ++row) total = R::merge(total, reduce_row(strip, row));
  }

  static void add_per_row(void* states, const StripCells& strip) {
    auto* totals = static_cast<State*>(states);
    for (Index row = 0; row < strip.rows; ++row) {
      totals[row] = R::merge(totals[row], reduce_row(strip, row));
    }
  }

  SPILLWAY_VECTOR_CLONES static void add_per_col(void* states, const StripCells& strip) {
    auto* __restrict totals = static_cast<State*>(states);
    const Index cols = strip.cols;
    const auto add_rows = [&](Index first, auto height) __attribute__((always_inline)) {
      const Cell* cells = static_cast<const Cell*>(strip.cells) + first * cols;
      const Index position = strip.first + first * strip.row_step;
      const Index step = strip.row_step;
      std::array<Cell, decltype(height)::value> factors{};
      if constexpr (HasFactors)
        std::copy_n(static_cast<const Cell*>(strip.factors) + first, height(), factors.begin());
      for (Index col = 0; col < cols; ++col) {
        State state = totals[col];
        for (Index i = 0; i < height; ++i) {
          R::add(state, term(cells[i * cols + col], factors.data(), i), position + i * step);
        }
        totals[col] = state;
      }
    };
    // A state is loaded and stored once for several rows.
    constexpr std::integral_constant<Index, 4> band;
    Index row = 0;
    for (; row + band <= strip.rows; row += band) add_rows(row, band);
    for (; row < strip.rows; ++row) add_rows(row, std::integral_constant<Index, 1>{});
  }

  static void merge(void* states, const void* others, Index count) {
    auto* __restrict totals = static_cast<State*>(states);
    for (Index i = 0; i < count; ++i) {
      totals[i] = R::merge(totals[i], static_cast<const State*>(others)[i]);
    }
  }

  static void deliver_all(void* to, Index first, const void* states, Index count, bool finish,
                          double divisor) {
    for (Index i = 0; i < count; ++i) {
      deliver<R>(to, first + i, static_cast<const State*>(states)[i], finish, divisor);
    }
  }
};

}  // namespace

ReduceLoops find_reduce_loops(PartKind kind) {
  return with_reducer(kind, []<class R>(R) {
    using L = Loops<R>;
    return ReduceLoops{sizeof(typename R::State),
                       L::start,
                       L::add_whole,
                       L::add_per_row,
                       L::add_per_col,
                       L::merge,
                       L::deliver_all};
  });
}

ReduceLoops find_product_sum_loops(ElementType type) {
  ReduceLoops loops = find_reduce_loops({Reduction::sum, type});
  with_type(type, [&]<class T>(T) {
    using L = Loops<Reducer<Reduction::sum, T>, true>;
    loops.add_whole = nullptr;
    loops.add_per_row = L::add_per_row;
    loops.add_per_col = L::add_per_col;
  });
  return loops;
}

}  // namespace spillway::kernels::cpu
