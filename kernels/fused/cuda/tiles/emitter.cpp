#include "kernels/fused/cuda/tiles/emitter.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "kernels/fused/cuda/source_writer.hpp"

namespace spillway::kernels::cuda {
namespace {

/// Value i is the variable `v<i>`: an array over the thread's two rows if it is narrow, and else
/// one cell. Each phase (see `Program::phases`) goes over the tile, and computes the wide values
/// that it needs from the products, and from what earlier phases have kept in `tile<i>`. Only the
/// reductions of the last can span several tiles. An output that takes whole tiles is the object
/// `end<i>`.
class TileEmitter : SourceWriter {
 public:
  TileEmitter(const TilePlanner& planner, const TileVariant& variant)
      : SourceWriter(planner.program()),
        planner_(planner),
        variant_(variant),
        phases_(program().phases()) {
    for (ValueId i = 0; i < count(); ++i) {
      if (step(i).wide) last_phase_ = std::max(last_phase_, phases_[i]);
      classify(i);
    }
    for (const Output& output : program().outputs) {
      if (takes_tiles(output)) kept_.insert(output.value);
    }
  }

  std::string emit() {
    open_kernel();
    declare_adjustments([](int slot) { return fmt::format("form.inputs[{}]", slot); });
    for_each_output(&TileEmitter::start);
    open("for (; at.top < at.range.end_row; at.top += TileShape::rows)");
    line("at.left = at.range.first_col;");
    start_rows();
    compute_narrow(0);
    open("for (; at.left < at.range.end_col; at.left += {})", variant_.cols);
    send_for_inputs();
    for (const int slot : planner_.products()) {
      line("At::Cells product{};", slot);
      line(
          "pipeline.multiply<{0}>(product{1}, form.inputs[{1}], form.inputs[{2}], at.top, "
          "at.left, adjust{1});",
          may_keep_left(), slot, slot + 1);
    }
    compute_early();
    for (const ValueId value : kept_) line("At::Cells tile{};", value);
    for (int phase = 0; phase <= last_phase_; ++phase) {
      if (phase > 0) compute_narrow(phase);
      go_over_tile(phase);
    }
    for_each_output(&TileEmitter::hand_over_tile);
    close_brace();
    compute_narrow(last_phase_ + 1);
    for_each_output(&TileEmitter::end_rows);
    close_brace();
    for_each_output(&TileEmitter::close);
    close_brace();
    line("}}");
    return take_text();
  }

 private:
  /// A reduction along rows, which is an instruction or an output.
  struct Fold {
    std::string name;
    Reduction reduction;
    ValueId cells;
  };

  [[nodiscard]] ValueId count() const { return static_cast<ValueId>(phases_.size()); }

  void for_each_output(void (TileEmitter::*write)(std::size_t, const Output&)) {
    for (std::size_t i = 0; const Output& output : program().outputs) (this->*write)(i++, output);
  }

  /// Of a pair for the best cells, the first does all the work.
  static bool takes_tiles(const Output& output) {
    return output.factor || (output.sink == Sink::best && !finds_position(output.reduction));
  }

  void classify(ValueId i) {
    const Instruction& value = step(i);
    const auto operands =
        std::span(value.operands).first(value.code == Code::map ? arity(value.operation) : 0);
    const auto is_ready = [&](ValueId operand) {
      return early_.contains(operand) || step(operand).code == Code::spread;
    };
    if (value.wide && !value.varies && phases_[i] == 0 &&
        (value.code == Code::load ||
         (value.code == Code::map &&
          std::ranges::any_of(operands,
                              [&](ValueId operand) { return early_.contains(operand); }) &&
          std::ranges::all_of(operands, is_ready)))) {
      early_.insert(i);
    }
    for (const ValueId operand : operands) {
      const Instruction& its = step(operand);
      if (its.wide && its.varies && its.code == Code::map && its.type == planner_.type() &&
          phases_[operand] < phases_[i]) {
        kept_.insert(operand);
      }
    }
  }

  /// Whether a phase takes a value as it is, and not from its operands.
  [[nodiscard]] bool is_given(ValueId value, int phase) const {
    return early_.contains(value) || (kept_.contains(value) && phases_[value] < phase);
  }

  /// Whether nothing but one product uses the stages' left slabs.
  [[nodiscard]] bool may_keep_left() const {
    return planner_.products().size() == 1 && !program().has_factor(Sink::per_col);
  }

  void open_kernel() {
    const std::string_view type = name_of(planner_.type());
    line("#include \"kernels/fused/cuda/tiles/{}.cuh\"",
         program().has_factor(Sink::per_row)   ? "row_product"
         : program().has_factor(Sink::per_col) ? "col_product"
         : program().ends_in(Sink::best)       ? "shortlists"
                                               : "share");
    line("namespace spillway::kernels::cuda {{");
    line("using At = TileShare<{}, {}, {}>;", type, variant_.cols, variant_.is_ragged);
    line("using Pipeline = TilePipeline<{}, {}, {}>;", type, variant_.cols, variant_.stage_cols);
    open("struct Job");
    line("TileFrame frame;");
    line("TileOperand inputs[{}];", program().input_count);
    line("TileOutput outputs[{}];", program().outputs.size());
    if (planner_.packed_count() > 0) line("const void* packed[{}];", planner_.packed_count());
    if (program().scalar_count > 0) line("Word scalars[{}];", program().scalar_count);
    close_brace();
    line("; struct Table {{ Job jobs[{}]; }};", planner_.jobs_per_table());
    line("static_assert(sizeof(Job) == {});", planner_.job_bytes());
    line(
        "extern \"C\" __global__ void __launch_bounds__(TileShape::threads + TileShape::feeders, "
        "1)");
    open("{}(const __grid_constant__ Table table)", region_entry);
    line("const Job& form = table.jobs[blockIdx.y];");
    line("if (blockIdx.x >= form.frame.row_chunks * form.frame.col_chunks) return;");
    line("At at(form.frame);");
    line("Pipeline pipeline(at.range);");
    feed();
  }

  void feed() {
    open("const auto feed = [&](Pipeline::Feeder& feeder, int top, int left)");
    int packed = 0;
    for (const int slot : planner_.products()) {
      line(
          "feeder.product<At::cols, {}>(form.inputs[{}], form.packed[{}], form.frame.inner, top, "
          "left);",
          may_keep_left(), slot, packed++);
    }
    for (std::size_t i = 0; i < program().outputs.size(); ++i) {
      const Output& output = program().outputs[i];
      if (!output.factor) continue;
      if (output.sink == Sink::per_row) {
        line("feeder.row_factor<At::cols, {}>(form.packed[{}], left);", variant_.sizes[i], packed);
      } else {
        line("feeder.col_factor<{}>(form.inputs[{}], form.outputs[{}].width, top);",
             variant_.sizes[i], *output.factor, i);
      }
    }
    close_brace();
    line("; if (!pipeline.start(feed)) return;");
  }

  void hand_over_tile(std::size_t i, const Output& output) {
    if (!takes_tiles(output)) return;
    if (!output.factor) return line("end{}.add(tile{}, at);", i, output.value);
    if (output.sink == Sink::per_row) {
      return line("end{0}.add(tile{1}, at, pipeline, form.inputs[{2}], form.outputs[{0}].width);",
                  i, output.value, *output.factor);
    }
    if (std::exchange(shared_, output.value) != output.value) {
      line("end{}.share(tile{}, at);", i, output.value);
    }
    line("end{}.add(pipeline);", i);
  }

  [[nodiscard]] std::vector<Fold> folds() const {
    std::vector<Fold> all;
    for (ValueId i = 0; i < count(); ++i) {
      if (step(i).code != Code::reduce_row) continue;
      all.push_back({fmt::format("f{}", i), step(i).reduction, step(i).operands[0]});
    }
    for (std::size_t i = 0; i < program().outputs.size(); ++i) {
      const Output& output = program().outputs[i];
      if (output.sink != Sink::per_row || output.factor) continue;
      all.push_back({fmt::format("s{}", i), output.reduction, output.value});
    }
    return all;
  }

  void start_rows() {
    for (ValueId i = 0; i < count(); ++i) {
      if (!step(i).wide) line("{} v{}[2];", name_of(step(i).type), i);
    }
    for (const auto& [name, reduction, cells] : folds()) {
      line("RowFold<{0}> {1}[]{{RowFold<{0}>(at.first_col()), RowFold<{0}>(at.first_col())}};",
           reducer(reduction, cells), name);
    }
    const Output& first = program().outputs[0];
    if (first.sink == Sink::best) {
      line("Shortlists<At, {}, {}> end0;", variant_.sizes[0], first.reduction == Reduction::max);
    } else if (program().has_factor(Sink::per_row)) {
      line("RowProduct<At, {}, {}> end0;", variant_.sizes[0],
           first.reduction == Reduction::soft_mean);
    }
  }

  void compute_narrow(int phase) {
    for (ValueId i = 0; i < count(); ++i) {
      if (step(i).wide || phases_[i] != phase) continue;
      line("EACH(turn, 2) v{}[turn] = {};", i, expression(i));
    }
  }

  /// The wide values that a phase reduces or stores, and those that they come from.
  [[nodiscard]] std::vector<ValueId> needed_in(int phase) const {
    std::vector<bool> is_needed(phases_.size());
    for (const Fold& fold : folds()) is_needed[fold.cells] = phases_[fold.cells] == phase;
    for (const Output& output : program().outputs) {
      is_needed[output.value] = phases_[output.value] == phase;
    }
    for (const ValueId value : kept_) is_needed[value] = phases_[value] == phase;
    std::vector<ValueId> values;
    for (auto i = static_cast<ValueId>(phases_.size()); i-- > 0;) {
      if (!is_needed[i] || !step(i).wide) continue;
      values.insert(values.begin(), i);
      if (is_given(i, phase)) continue;
      for (int j = 0; step(i).code == Code::map && j < arity(step(i).operation); ++j) {
        is_needed[step(i).operands.at(j)] = true;
      }
    }
    return values;
  }

  void go_over_tile(int phase) {
    const std::vector<ValueId> values = needed_in(phase);
    const auto for_each_taker = [&](Sink sink, const auto& write) {
      for (std::size_t i = 0; i < program().outputs.size(); ++i) {
        const Output& output = program().outputs[i];
        if (output.sink == sink && !output.factor && step(output.value).wide &&
            phases_[output.value] == phase) {
          write(i, output);
        }
      }
    };
    std::vector<Fold> its_folds = folds();
    std::erase_if(its_folds, [&](const Fold& fold) { return phases_[fold.cells] != phase; });

    open("EACH(slot, At::slots)");
    for (const ValueId value : values) load(value);
    for_each_taker(Sink::store, [&](std::size_t i, const Output& output) {
      line("At::Run<{}> out{}[2];", name_of(step(output.value).type), i);
    });
    open("EACH(i, At::width)");
    for_each_taker(Sink::per_col, [&](std::size_t i, const Output& /*output*/) {
      line("R{0}::State c{0} = R{0}::start();", i);
    });
    open("EACH(turn, 2)");
    for (const ValueId value : values) {
      line("const {} v{} = {};", name_of(step(value).type), value,
           early_.contains(value)   ? fmt::format("in{}.cells[i]", value)
           : is_given(value, phase) ? fmt::format("tile{}.at(turn, slot, i)", value)
                                    : expression(value));
    }
    for (const ValueId value : kept_) {
      if (phases_[value] == phase) line("tile{0}.at(turn, slot, i) = v{0};", value);
    }
    for (const auto& [name, reduction, cells] : its_folds) {
      line("if (at.has_col(slot, i)) {}[turn].add(v{}, At::offset(slot, i));", name, cells);
    }
    for_each_taker(Sink::store, [&](std::size_t i, const Output& output) {
      line("out{}[turn].cells[i] = v{};", i, output.value);
    });
    for_each_taker(Sink::whole, [&](std::size_t i, const Output& output) {
      add("at.has_row(turn) && at.has_col(slot, i)", 's', i, output);
    });
    for_each_taker(Sink::per_col, [&](std::size_t i, const Output& output) {
      add("at.has_row(turn)", 'c', i, output);
    });
    close_brace();
    for_each_taker(Sink::per_col, [&](std::size_t i, const Output& /*output*/) {
      line("at.add_col<R{0}>(s{0}, slot, i, c{0});", i);
    });
    close_brace();
    for_each_taker(Sink::store, [&](std::size_t i, const Output& /*output*/) {
      line("EACH(turn, 2) at.store(form.outputs[{0}].cells, turn, slot, out{0}[turn]);", i);
    });
    close_brace();
    for (const Fold& fold : its_folds) {
      line("EACH(turn, 2) {}[turn].end_tile(at.first_col());", fold.name);
    }
  }

  /// So that they arrive while the tile is multiplied, or else while the one before it is used.
  void send_for_inputs() {
    for (std::size_t i = 0; i < phases_.size(); ++i) {
      const Instruction& its = program().instructions[i];
      if (its.code != Code::load || !its.wide) continue;
      if (its.varies) {
        line("at.prefetch<{}, {}>(form.inputs[{}]);", name_of(its.type),
             planner_.products().empty(), its.slot);
      } else {
        line("const auto early{} = at.load_early<{}>(form.inputs[{}]);", i, name_of(its.type),
             its.slot);
      }
    }
  }

  void compute_early() {
    const auto early_cell = [&](ValueId value) {
      return early_.contains(value) ? fmt::format("early{}.cells[i]", value)
                                    : fmt::format("v{}[0]", step(value).operands[0]);
    };
    for (const ValueId value : early_) {
      if (step(value).code == Code::load) continue;
      line("At::Run<{0}> early{1}; EACH(i, At::width) early{1}.cells[i] = {2};",
           name_of(step(value).type), value, mapped(step(value), early_cell));
    }
  }

  void load(ValueId value) {
    const Instruction& its = step(value);
    if (early_.contains(value)) return line("const auto in{0} = at.take(early{0}, slot);", value);
    if (its.code != Code::load) return;
    line("At::Run<{}> in{}[2];", name_of(its.type), value);
    line("EACH(turn, 2) in{0}[turn] = at.load<{1}>(at.row_of<{2}>({3}, turn), {3}, slot);", value,
         (variant_.packed_inputs >> its.slot & 1U) != 0, name_of(its.type),
         fmt::format("form.inputs[{}]", its.slot));
  }

  [[nodiscard]] std::string cell(ValueId value) const {
    return fmt::format("v{}{}", value, step(value).wide ? "" : "[turn]");
  }

  [[nodiscard]] std::string expression(ValueId i) const {
    const Instruction& value = step(i);
    const std::string_view type = name_of(value.type);
    switch (value.code) {
      case Code::load:
        return value.wide ? fmt::format("in{}[turn].cells[i]", i)
                          : fmt::format("*at.row_of<{}>(form.inputs[{}], turn)", type, value.slot);
      case Code::product: return fmt::format("product{}.at(turn, slot, i)", value.slot);
      case Code::scalar: return scalar(type, value.slot);
      case Code::row_position:
        return scalar(type, value.slot) + " + at.frame.row_origin + at.row(turn)";
      case Code::col_position:
        return scalar(type, value.slot) + " + at.frame.col_origin + at.col(slot, i)";
      case Code::spread: return cell(value.operands[0]);
      case Code::reduce_row:
        return fmt::format("{}::finish(f{}[turn].close(at.frame.col_origin), {})",
                           reducer(value.reduction, value.operands[0]), i,
                           divisor(value.reduction, value.slot));
      case Code::map: break;
    }
    return mapped(value, [&](ValueId operand) { return cell(operand); });
  }

  void add(std::string_view condition, char state, std::size_t i, const Output& output) {
    const std::string position =
        !finds_position(output.reduction)
            ? "0"
            : fmt::format("at.position(turn, {}, {}, {})",
                          step(output.value).wide ? "at.col(slot, i)" : "0",
                          scalar("Index", output.slot), scalar("Index", output.slot + 1));
    line("if ({0}) R{1}::add({2}{1}, {3}, {4});", condition, i, state, cell(output.value),
         position);
  }

  void start(std::size_t i, const Output& output) {
    if (output.factor && output.sink == Sink::per_col) {
      line("ColProduct<At, Pipeline, {}, {}> end{};", variant_.shared_cols, variant_.sizes[i], i);
    }
    if (output.sink == Sink::store || output.sink == Sink::best || output.factor) return;
    line("using R{} = {};", i, reducer(output.reduction, output.value));
    if (output.sink == Sink::whole) line("R{0}::State s{0} = R{0}::start();", i);
    if (output.sink == Sink::per_col) {
      line("R{0}::State s{0}[At::col_states]; EACH(j, At::col_states) s{0}[j] = R{0}::start();", i);
    }
  }

  void end_rows(std::size_t i, const Output& output) {
    if (output.sink == Sink::best && takes_tiles(output)) {
      return line("end0.close(at, form.outputs[0], form.outputs[1]);");
    }
    if (step(output.value).wide && output.sink != Sink::per_row) return;
    if (output.factor) return close_product(i);
    open("EACH(turn, 2)");
    if (output.sink == Sink::per_row) {
      line("at.close_row(form.outputs[{0}].cells, {0}, turn, s{0}[turn], {1});", i,
           divisor(output.reduction, output.slot));
    } else if (output.sink == Sink::store) {
      line("at.store(form.outputs[{}].cells, turn, {});", i, cell(output.value));
    } else {
      add("at.leads_row(turn) && at.chunk.y == 0", 's', i, output);
    }
    close_brace();
  }

  void close(std::size_t i, const Output& output) {
    if (output.sink != Sink::whole && output.sink != Sink::per_col) return;
    if (output.factor) return close_product(i);
    line("at.close_{0}<R{1}>(form.outputs[{1}].cells, {1}, s{1}, {2});",
         output.sink == Sink::whole ? "whole" : "cols", i, divisor(output.reduction, output.slot));
  }

  void close_product(std::size_t i) {
    line("end{0}.close(at, form.outputs[{0}], at.finishes({0}));", i);
  }

  const TilePlanner& planner_;
  const TileVariant& variant_;
  std::vector<int> phases_;
  int last_phase_ = 0;
  /// The same in every row: a warp computes each cell once, in `early<i>`, and hands it round.
  std::set<ValueId> early_;
  std::set<ValueId> kept_;
  std::optional<ValueId> shared_;  ///< The value whose tile is in shared memory.
};

}  // namespace

std::string emit_tiles(const TilePlanner& planner, const TileVariant& variant) {
  return TileEmitter(planner, variant).emit();
}

}  // namespace spillway::kernels::cuda
