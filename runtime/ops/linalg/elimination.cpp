#include "runtime/ops/linalg/elimination.hpp"

#include <bit>

#include "kernels/array/problems.hpp"
#include "runtime/ops/linalg/triangles.hpp"
#include "runtime/ops/reduce.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/tuple.hpp"

namespace spillway::runtime::linalg {
namespace {

using kernels::factor::ListExchanges;

/// The blocks' worth of rows that one round of the contest for pivots takes.
constexpr Index contest_blocks = 4;

/// What a step reads of its panel.
struct Panel {
  Index number;
  std::function<Tile(Index band)> tile;
  Tile exchanges;
};

/// A column of tiles on its way through the steps. Its tasks stay on one device, so that no
/// exchange of rows crosses a link.
class TileColumn {
 public:
  TileColumn() = default;
  /// It makes copies, which it then changes in place.
  TileColumn(const Input& source, Cuts bands, Span cols, Step& step)
      : type_(source.type()), bands_(std::move(bands)), cols_(cols) {
    for (Index band = 0; band < bands_.count(); ++band) {
      const Rect rect = rect_of(band);
      Tile cells = source.tile(rect, step);
      step.add_copy({&cells, rect.rows.size(), cols.size(), type_},
                    blocks_.emplace_back(step.make_block(type_, rect.cells())));
    }
  }

  [[nodiscard]] const Blocks& blocks() const { return blocks_; }
  [[nodiscard]] Tile tile(Index band) const {
    return Tile::of(blocks_[band], rect_of(band), rect_of(band));
  }

  void take_step(const Panel& panel, Step& step) {
    const Index k = panel.number;
    exchange_rows(k, panel.exchanges, step);
    divide_by_lower(k, panel.tile(k), false, step);
    for (Index band = k + 1; band < bands_.count(); ++band) {
      step.add_product(blocks_[band], type_, rect_of(band), bands_[k].size(), panel.tile(band),
                       tile(k));
    }
  }

  void take_transposed_step(const Panel& panel, Step& step) {
    const Index k = panel.number;
    for (Index band = k + 1; band < bands_.count(); ++band) {
      step.add_product(blocks_[k], type_, rect_of(k), bands_[band].size(),
                       panel.tile(band).transposed(), tile(band));
    }
    divide_by_lower(k, panel.tile(k), true, step);
    exchange_rows(k, panel.exchanges.part({{}, {bands_.extent(), bands_.extent()}}), step);
  }

  /// Becomes panel `k`, once it has taken the earlier steps. Returns its exchanges.
  BlockPtr become_panel(Index k, const Problem& request, Step& step) {
    const Blocks outcome = hold_contest(k, request, step);
    const ListExchanges problem{bands_[k].begin, cols_.size(), bands_.extent()};
    BlockPtr lists = step.make_block(ElementType::int64, ListExchanges::list_count * problem.rows);
    step.add(step.kernels().call(type_, problem), {outcome[1]}, {lists});
    for (Index band = k + 1; band < bands_.count(); ++band) {
      take_rows_from_top(k, band, {lists, {0, 0, 1}}, step);
      Problem multipliers = problem_for(Routine::triangular, type_, rect_of(band), tile(band));
      multipliers.triangle = tile(k).strides;
      multipliers.upper = multipliers.on_right = true;
      blocks_[band] = add_step(step, multipliers, {blocks_[band], outcome[2]}, nullptr);
    }
    blocks_[k] = outcome[0];
    return lists;
  }

 private:
  [[nodiscard]] Rect rect_of(Index band) const { return {bands_[band], cols_}; }

  /// A tournament: the winners of each round meet the next few tiles. Returns the last one's
  /// outputs.
  Blocks hold_contest(Index k, const Problem& request, Step& step) const {
    const Index side = cols_.size();
    const Index most_rows = contest_blocks * block_cells(step.engine(), type_) / side;
    const Rect square{{0, side}, cols_};
    Blocks outcome;
    for (Index band = k; band < bands_.count();) {
      Problem round = request;
      round.first_name = bands_[band].begin;
      std::vector<Piece> pieces;
      if (!outcome.empty()) pieces.push_back({Tile::of(outcome[0], square, square), square});
      Rect stack{{0, outcome.empty() ? 0 : side}, cols_};
      for (; band < bands_.count() && stack.rows.end + bands_[band].size() <= most_rows; ++band) {
        pieces.push_back(
            {tile(band), {Span{0, bands_[band].size()}.shifted(stack.rows.end), cols_}});
        stack.rows.end += bands_[band].size();
      }
      const BlockPtr stacked = step.gather(type_, stack, std::move(pieces));
      Blocks inputs = outcome.empty() ? Blocks{stacked} : Blocks{stacked, outcome[1]};
      outcome = {step.make_block(type_, square.cells()), step.make_block(ElementType::int64, side)};
      round.rows = static_cast<int>(stack.rows.size());
      round.cols = static_cast<int>(side);
      round.a = {0, side, 1};
      round.first_place = cols_.begin;
      round.is_last_round = band == bands_.count();
      if (round.is_last_round) outcome.push_back(step.make_block(type_, square.cells()));
      // A row with NaN that loses an earlier round keeps it, for a later panel to find.
      if (!round.is_last_round) round.operation = {};
      step.add(step.kernels().call(round), std::move(inputs), outcome);
    }
    return outcome;
  }

  /// Writes those of a band's rows for which `sources` names a row of band `from`.
  scheduler::Task& pick_rows(BlockPtr& into, Index band, Index from, const Tile& sources,
                             Step& step) const {
    const kernels::array::PickLines problem{bands_[band].size(),
                                            {sources.strides.offset + bands_[band].begin, 1, 0},
                                            bands_[from].begin,
                                            {bands_[from].size(), cols_.size(), tile(from).strides},
                                            {0, cols_.size(), 1}};
    return step.add_into(into, type_, rect_of(band).cells(), step.kernels().call(type_, problem),
                         {sources.block, blocks_[from]});
  }

  void take_rows_from_top(Index k, Index band, const Tile& sources, Step& step) {
    scheduler::Task& task = pick_rows(blocks_[band], band, k, sources, step);
    task.in_place = false;
    task.updates = true;  // Earlier tasks may still have to read it.
  }

  void exchange_rows(Index k, const Tile& sources, Step& step) {
    BlockPtr top;
    for (Index band = k; band < bands_.count(); ++band) {
      pick_rows(top, k, band, sources, step);
      if (band > k) take_rows_from_top(k, band, sources, step);
    }
    blocks_[k] = std::move(top);
  }

  void divide_by_lower(Index k, Tile square, bool transposed, Step& step) {
    Problem problem = problem_for(Routine::triangular, type_, rect_of(k), tile(k));
    problem.triangle = transposed ? square.strides.transposed() : square.strides;
    problem.upper = transposed;
    problem.unit_diagonal = true;
    blocks_[k] = add_step(step, problem, {blocks_[k], std::move(square.block)}, nullptr);
  }

  ElementType type_{};
  Cuts bands_;
  Span cols_;
  Blocks blocks_;
};

/// Some columns of tiles. They go to the sites in turn, and each device takes turns on two streams.
class TileColumns {
 public:
  TileColumns(Builder& builder, const Input& source, const Layout& layout)
      : builder_(&builder), source_(source), layout_(layout), columns_(layout.cols.count()) {
    std::ignore = table_size(layout.block_count());
  }

  TileColumn& operator[](Index column) { return columns_[column]; }

  /// Runs of columns that fit the devices together. A run takes all its steps before the next
  /// starts, so the panels pass through the devices once for each. That changes no column's steps.
  [[nodiscard]] Cuts runs() const {
    const Engine& engine = builder_->engine();
    const std::size_t column_bytes =
        layout_.rows.extent() * layout_.cols.longest() * size_of(source_.type());
    const std::size_t each = engine.settings().smallest_device_bytes / 3 * 2 / column_bytes;
    const Index most = std::max<Index>(static_cast<Index>(each), 1) * engine.site_count();
    return {layout_.cols.count(), static_cast<Index>(std::bit_floor<std::uint64_t>(most))};
  }

  void sweep(Span some, const std::function<void(Index, Step&)>& build) {
    builder_->sweep(some, layout_.cols.count(), [&](Index column, Step& step) {
      step.stay();
      step.alternate_streams();
      build(column, step);
    });
  }

  void start(Span some) {
    sweep(some, [&](Index column, Step& step) {
      columns_[column] = TileColumn(source_, layout_.rows, layout_.cols[column], step);
    });
  }

  /// In the layout's order.
  [[nodiscard]] Blocks blocks() const {
    Blocks all;
    for (Index band = 0; band < layout_.rows.count(); ++band) {
      for (const TileColumn& column : columns_) all.push_back(column.blocks()[band]);
    }
    return all;
  }

 private:
  Builder* builder_;
  Input source_;
  Layout layout_;
  std::vector<TileColumn> columns_;
};

/// Its results are those of an `Elimination`.
class Eliminate final : public WholeOp {
 public:
  Eliminate(const Problem& request, Cuts cuts) : request_(request), cuts_(std::move(cuts)) {}

  [[nodiscard]] std::string_view name() const override { return "lu"; }
  void describe(Key& key) const override {
    key.add(request_.operation, request_.allows_zero_pivots);
  }
  [[nodiscard]] bool is_repeatable() const override { return true; }

  BlockTable lower(Builder& builder) const override {
    TileColumns columns(builder, builder.input(0), {cuts_, cuts_});
    Blocks exchanges(cuts_.count());
    const Cuts runs = columns.runs();
    for (Index run = 0; run < runs.count(); ++run) {
      columns.start(runs[run]);
      // A column becomes a panel as soon as it can, beside the last step on the later ones.
      for (Index k = -1; k + 1 < runs[run].end; ++k) {
        const Span later = runs[run].overlap({k + 1, k < 0 ? 1 : cuts_.count()});
        if (later.size() <= 0) continue;
        columns.sweep(later, [&](Index j, Step& step) {
          const auto tile = [&](Index band) { return columns[k].tile(band); };
          if (k >= 0) columns[j].take_step({k, tile, {exchanges[k], {0, 0, 1}}}, step);
          if (j == k + 1) exchanges[j] = columns[j].become_panel(j, request_, step);
        });
      }
    }
    return concatenate({columns.blocks(), std::move(exchanges)});
  }

 private:
  Problem request_;
  Cuts cuts_;
};

/// Its inputs are the two parts of an `Elimination`, and the right-hand sides.
class ApplySteps final : public WholeOp {
 public:
  ApplySteps(bool transposed, Index columns) : transposed_(transposed), columns_(columns) {}

  [[nodiscard]] std::string_view name() const override { return "lu: eliminate"; }
  void describe(Key& key) const override { key.add(transposed_); }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    return {input < 2 ? static_cast<double>(columns_) : 1};
  }

  BlockTable lower(Builder& builder) const override {
    const Cuts& cuts = builder.layout().rows;
    const Input factors = builder.input(0);
    const Input exchanges = builder.input(1);
    TileColumns columns(builder, builder.input(2), builder.layout());
    const Cuts runs = columns.runs();
    for (Index run = 0; run < runs.count(); ++run) {
      columns.start(runs[run]);
      for (Index turn = 0; turn < cuts.count(); ++turn) {
        const Index k = transposed_ ? cuts.count() - 1 - turn : turn;
        columns.sweep(runs[run], [&](Index j, Step& step) {
          const Panel panel{k,
                            [&](Index band) { return factors.tile({cuts[band], cuts[k]}, step); },
                            exchanges.tile(exchanges.layout().block(k), step)};
          transposed_ ? columns[j].take_transposed_step(panel, step)
                      : columns[j].take_step(panel, step);
        });
      }
    }
    return columns.blocks();
  }

 private:
  bool transposed_;
  Index columns_;
};

}  // namespace

Elimination eliminate(std::string_view operation, const Handle& square, bool allows_zero_pivots) {
  const ElementType type = square.node->type();
  const Cuts cuts = diagonal_cuts(*square.node->engine(), type, rows(square));
  const Problem request{.routine = Routine::lu,
                        .type = type,
                        .allows_zero_pivots = allows_zero_pivots,
                        .operation = operation};
  const Layout lists{Cuts(cuts.count(), 1), Cuts(ListExchanges::list_count * cuts.extent())};
  const std::vector<Handle> results =
      make_results({make_op<Eliminate>(request, cuts), {square}},
                   {{type, {cuts, cuts}}, {ElementType::int64, lists}});
  return {results[0], results[1]};
}

Handle apply_steps(const Elimination& steps, const Handle& b, bool transposed) {
  const Layout layout = layout_of_sides(b);
  return make_node(
      b.node->type(), layout,
      {make_op<ApplySteps>(transposed, layout.cols.count()), {steps.factors, steps.exchanges, b}});
}

Handle count_swaps(const Elimination& steps) {
  const Index end = cols(steps.exchanges);
  const Rect last_lists{{0, rows(steps.exchanges)}, {end - rows(steps.factors), end}};
  return make_reduce(Reduction::sum, make_slice(steps.exchanges, last_lists), Axis::whole);
}

}  // namespace spillway::runtime::linalg
