#include "kernels/fused/cuda/emitter.hpp"

#include <fmt/format.h>

#include "kernels/fused/cuda/region_table.hpp"
#include "kernels/fused/cuda/source_writer.hpp"

namespace spillway::kernels::cuda {
namespace {

/// Value i is the variable `v<i>`: an array over the thread's cells if it is wide. Loads that vary
/// are first made into `in<i>`, for all unrolled rows.
class Emitter : SourceWriter {
 public:
  Emitter(const Program& program, const Variant& variant)
      : SourceWriter(program), variant_(variant) {}

  std::string emit() {
    open_kernel();
    load_right_operand();
    declare_adjustments(input);
    compute(false);
    find_parts();
    if (variant_.steps_ahead > 1) prefetch("at.first_row");
    for_each_output(&Emitter::start);
    open("for (int base = at.first_row; base < at.end_row; base += At::step)");
    load_rows();
    prefetch_next();
    variant_.rolls ? open_rolled_turns() : open("EACH(turn, At::unroll)");
    line("const int row = at.row(base, turn);");
    compute(true);
    for_each_output(&Emitter::consume);
    if (variant_.rolls) move_rows_up();
    close_brace();
    close_brace();
    for_each_output(&Emitter::close);
    close_brace();
    line("}}");
    return take_text();
  }

 private:
  void for_each_output(void (Emitter::*write)(std::size_t, const Output&)) {
    for (std::size_t i = 0; i < program().outputs.size(); ++i)
      (this->*write)(i, program().outputs[i]);
  }

  void open_kernel() {
    const Geometry& shape = variant_.geometry;
    const bool multiplies = variant_.inner > 0;
    line("#include \"kernels/fused/cuda/{}.cuh\"", multiplies ? "short_product" : "region");
    line("namespace spillway::kernels::cuda {{");
    line("using At = ThreadShare<{}, {}, {}, {}, {}>;", shape.lanes, shape.slots, shape.width,
         shape.unroll, variant_.spans_rows);
    const TableLayout layout(program(), variant_.quartered);
    declare_table(layout);
    line("extern \"C\" __global__ void __launch_bounds__(region_threads{})",
         variant_.least_blocks > 0 ? fmt::format(", {}", variant_.least_blocks) : "");
    open("{}(const __grid_constant__ Table table)", region_entry);
    line("const Job& job = table.jobs[{} - blockIdx.y];", layout.job_slots() - 1);
    line("const Form& form = table.forms[job.form];");
    line("if (blockIdx.x >= form.frame.chunks) return;");
    line("const At at(form.frame, {});", layout.has_origins() ? "job.origin" : "RegionOrigin{}");
  }

  void declare_table(const TableLayout& layout) {
    line("struct Form {{");
    line("  RegionFrame frame;");
    if (program().input_count > 0) {
      line("  Region{} strides[{}];", variant_.quartered ? "Quarters" : "Strides",
           program().input_count);
    }
    if (program().scalar_count > 0) line("  Word scalars[{}];", program().scalar_count);
    line("}};");
    line("struct Job {{");
    line("  Index form;");
    if (layout.has_origins()) line("  RegionOrigin origin;");
    if (program().input_count > 0) {
      line("  const void* inputs[{}]{};", program().input_count, variant_.quartered ? "[4]" : "");
    }
    line("  void* outputs[{}];", program().outputs.size());
    line("}};");
    line("union Table {{ Form forms[table_bytes / sizeof(Form)]; Job jobs[{}]; }};",
         layout.job_slots());
    line("static_assert(sizeof(Form) == {} && sizeof(Job) == {} && sizeof(Table) <= table_bytes);",
         layout.form_bytes(), layout.job_bytes());
  }

  /// A value, within a loop over `cell` if it is wide.
  [[nodiscard]] std::string cell(ValueId value) const {
    return fmt::format("v{}{}", value, step(value).wide ? "[cell]" : "");
  }

  static std::string input(int slot) {
    return fmt::format("RegionInput(job.inputs[{0}], form.strides[{0}])", slot);
  }

  [[nodiscard]] std::string_view access(int slot) const {
    if ((variant_.packed_inputs >> slot & 1U) != 0) return "packed";
    return (variant_.strided_inputs >> slot & 1U) != 0 ? "strided" : "unit_stride";
  }

  void load_right_operand() {
    for (const Instruction& product : program().instructions) {
      if (product.code != Code::product) continue;
      line("__shared__ ShortProduct<At, {}, {}> product;", name_of(product.type), variant_.inner);
      line("product.load_right(at, {});", input(product.slot + 1));
    }
  }

  template <class Write>
  void for_each_varying_load(const Write& write) {
    for (std::size_t i = 0; i < program().instructions.size(); ++i) {
      const Instruction& load = program().instructions[i];
      if (load.code == Code::load && load.varies) write(i, load);
    }
  }

  /// Away from the seams a thread reads one part of each input, which is `from<i>`.
  void find_parts() {
    if (!variant_.quartered) return;
    line("RowSpan within{{at.first_row, at.end_row}};");
    for_each_varying_load([&](std::size_t i, const Instruction& load) {
      line("const RegionInput from{0} = at.main_part(job.inputs[{1}], form.strides[{1}], within);",
           i, load.slot);
    });
  }

  [[nodiscard]] bool is_turned(int slot) const {
    return (variant_.turned_inputs >> slot & 1U) != 0;
  }

  void load_rows() {
    for_each_varying_load([&](std::size_t i, const Instruction& load) {
      line("{} in{}[At::unroll]{} = {{}};", name_of(load.type), i, load.wide ? "[At::cells]" : "");
    });
    if (variant_.quartered) return load_rows_from_parts();
    for (std::size_t i = 0; i < program().instructions.size(); ++i) {
      const Instruction& load = program().instructions[i];
      if (load.code == Code::product) {
        line("{} in{}[At::unroll][At::cells];", name_of(load.type), i);
        line("product.multiply<Access::{}>(in{}, at, {}, adjust{}, base);", access(load.slot), i,
             input(load.slot), load.slot);
      }
      if (load.code == Code::load && load.varies) load_rows_of(i, load, input(load.slot));
    }
    for_each_varying_load([&](std::size_t i, const Instruction& load) {
      if (is_turned(load.slot)) line("at.turn(in{});", i);
    });
  }

  void load_rows_from_parts() {
    open("if (at.leaves(within, base))");
    open_rolled_turns();
    move_rows_up();
    for_each_varying_load([&](std::size_t i, const Instruction& load) {
      line(
          "at.load_across(in{0}[At::unroll - 1], job.inputs[{1}], form.strides[{1}], "
          "at.safe_row(base, turn));",
          i, load.slot);
    });
    close_brace();
    close_brace();
    open("else");
    for_each_varying_load([&](std::size_t i, const Instruction& load) {
      load_rows_of(i, load, fmt::format("from{}", i));
    });
    close_brace();
  }

  void load_rows_of(std::size_t i, const Instruction& load, const std::string& from) {
    if (is_turned(load.slot)) return line("at.load_down(in{}, {}, base);", i, from);
    if (!load.wide) {
      return line("EACH(turn, At::unroll) in{}[turn] = at.load<{}>({}, at.safe_row(base, turn));",
                  i, name_of(load.type), from);
    }
    line("EACH(turn, At::unroll) at.load<Access::{}>(in{}[turn], {}, at.safe_row(base, turn));",
         access(load.slot), i, from);
  }

  void prefetch(std::string_view first_row) {
    for_each_varying_load([&](std::size_t /*i*/, const Instruction& load) {
      if ((variant_.prefetched_inputs >> load.slot & 1U) == 0) return;
      line("at.prefetch<{0}, {1}>(job.inputs[{2}], form.strides[{2}], {3});", name_of(load.type),
           variant_.steps_ahead, load.slot, first_row);
    });
  }

  void prefetch_next() {
    if (variant_.steps_ahead == 0) return;
    const std::string rows = fmt::format("({} * At::step)", variant_.steps_ahead);
    open("if ({})",
         variant_.steps_ahead == 1 ? "true" : "(base - at.first_row) % " + rows + " == 0");
    prefetch("base + " + rows);
    close_brace();
  }

  void open_rolled_turns() {
    line("#pragma unroll 1");
    open("for (int turn = 0; turn < At::unroll; ++turn)");
  }

  void move_rows_up() {
    for_each_varying_load([&](std::size_t i, const Instruction&) { line("move_up(in{});", i); });
  }

  void compute(bool in_loop) {
    for (std::size_t i = 0; i < program().instructions.size(); ++i) {
      const Instruction& value = program().instructions[i];
      if ((value.varies || variant_.reloads) != in_loop) continue;
      if ((value.code == Code::load && value.varies) || value.code == Code::product) {
        line("const auto& v{0} = in{0}[{1}];", i, variant_.rolls ? "0" : "turn");
      } else if (!value.wide) {
        line("const {} v{} = {};", name_of(value.type), i, expression(value));
      } else if (value.code == Code::load) {
        line("{0} v{1}[At::cells]; at.load<Access::{2}>(v{1}, {3}, 0);", name_of(value.type), i,
             access(value.slot), input(value.slot));
      } else {
        line("{0} v{1}[At::cells]; EACH(cell, At::cells) v{1}[cell] = {2};", name_of(value.type), i,
             expression(value));
      }
    }
  }

  [[nodiscard]] std::string expression(const Instruction& value) const {
    const std::string_view type = name_of(value.type);
    switch (value.code) {
      case Code::load: return fmt::format("at.load<{}>({}, 0)", type, input(value.slot));
      case Code::scalar: return scalar(type, value.slot);
      case Code::row_position: return scalar(type, value.slot) + " + at.origin.row + row";
      case Code::col_position: return scalar(type, value.slot) + " + at.origin.col + at.col(cell)";
      case Code::spread: return cell(value.operands[0]);
      case Code::reduce_row:
        return fmt::format("{0}::finish(at.reduce_row<{0}>(v{1}), {2})",
                           reducer(value.reduction, value.operands[0]), value.operands[0],
                           divisor(value.reduction, value.slot));
      case Code::product:  // Made with the loads.
      case Code::map: break;
    }
    return mapped(value, [&](ValueId operand) { return cell(operand); });
  }

  void start(std::size_t i, const Output& output) {
    if (output.sink == Sink::store) return;
    line("using R{} = {};", i, reducer(output.reduction, output.value));
    if (output.sink == Sink::whole) line("R{0}::State s{0} = R{0}::start();", i);
    if (output.sink == Sink::per_col) {
      line("R{0}::State s{0}[At::cells]; EACH(cell, At::cells) s{0}[cell] = R{0}::start();", i);
    }
  }

  void consume(std::size_t i, const Output& output) {
    if (output.sink == Sink::store) {
      line("at.store<Access::{}>(job.outputs[{}], row, v{});",
           variant_.packs_stores ? "packed" : "unit_stride", i, output.value);
      return;
    }
    if (output.sink == Sink::per_row) {
      line("at.close_row<R{0}>(job.outputs[{0}], {0}, row, at.reduce_row<R{0}>(v{1}), {2});", i,
           output.value, divisor(output.reduction, output.slot));
      return;
    }
    const bool wide = step(output.value).wide;
    const std::string position =
        !finds_position(output.reduction)
            ? "0"
            : fmt::format("at.position(row, {}, {}, {})", wide ? "at.col(cell)" : "0",
                          scalar("Index", output.slot), scalar("Index", output.slot + 1));
    // A column past the edge has a state of its own, which is never delivered.
    const bool per_col = output.sink == Sink::per_col;
    const char* owner = wide ? " && at.has(cell)" : " && at.lane == 0";
    line("{0}if (row < at.end_row{1}) R{2}::add(s{2}{3}, {4}, {5});",
         wide ? "EACH(cell, At::cells) " : "", per_col ? "" : owner, i, per_col ? "[cell]" : "",
         cell(output.value), position);
  }

  void close(std::size_t i, const Output& output) {
    if (output.sink != Sink::whole && output.sink != Sink::per_col) return;
    line("at.close_{0}<R{1}>(job.outputs[{1}], {1}, s{1}, {2});",
         output.sink == Sink::whole ? "whole" : "cols", i, divisor(output.reduction, output.slot));
  }

  const Variant& variant_;
};

}  // namespace

std::string emit_region(const Program& program, const Variant& variant) {
  return Emitter(program, variant).emit();
}

}  // namespace spillway::kernels::cuda
