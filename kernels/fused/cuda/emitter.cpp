#include "kernels/fused/cuda/emitter.hpp"

#include <fmt/format.h>

#include <iterator>

#include "kernels/fused/cuda/region_table.hpp"

namespace spillway::kernels::cuda {
namespace {

/// Value i is the variable `v<i>`: an array over the thread's cells if it is wide. Loads that vary
/// are first made into `in<i>`, for all unrolled rows.
class Emitter {
 public:
  Emitter(const Program& program, const Variant& variant) : program_(program), variant_(variant) {}

  std::string emit() {
    open_kernel();
    depth_ = 1;
    load_right_operand();
    compute(false);
    for_each_output(&Emitter::start);
    line("for (int base = at.first_row; base < at.end_row; base += At::step) {{");
    ++depth_;
    load_rows();
    line("EACH(turn, At::unroll) {{");
    ++depth_;
    line("const int row = at.row(base, turn);");
    compute(true);
    for_each_output(&Emitter::consume);
    close_brace();
    close_brace();
    for_each_output(&Emitter::close);
    close_brace();
    line("}}");
    return std::move(text_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ');
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  void close_brace() {
    --depth_;
    line("}}");
  }

  void for_each_output(void (Emitter::*write)(std::size_t, const Output&)) {
    for (std::size_t i = 0; i < program_.outputs.size(); ++i)
      (this->*write)(i, program_.outputs[i]);
  }

  void open_kernel() {
    const Geometry& shape = variant_.geometry;
    const bool multiplies = variant_.inner > 0;
    line("#include \"kernels/fused/cuda/{}.cuh\"", multiplies ? "short_product" : "region");
    line("namespace spillway::kernels::cuda {{");
    line("using At = ThreadShare<{}, {}, {}, {}>;", shape.lanes, shape.slots, shape.width,
         shape.unroll);
    const TableLayout layout(program_);
    declare_table(layout);
    line("extern \"C\" __global__ void __launch_bounds__(region_threads{})",
         multiplies ? ", 2" : "");
    line("{}(const __grid_constant__ Table table) {{", region_entry);
    line("  const Job& job = table.jobs[{} - blockIdx.y];", layout.job_slots() - 1);
    line("  const Form& form = table.forms[job.form];");
    line("  if (blockIdx.x >= form.frame.chunks) return;");
    line("  const At at(form.frame, {});", layout.has_origins() ? "job.origin" : "RegionOrigin{}");
  }

  void declare_table(const TableLayout& layout) {
    line("struct Form {{");
    line("  RegionFrame frame;");
    if (program_.input_count > 0) line("  RegionStrides strides[{}];", program_.input_count);
    if (program_.scalar_count > 0) line("  Word scalars[{}];", program_.scalar_count);
    line("}};");
    line("struct Job {{");
    line("  Index form;");
    if (layout.has_origins()) line("  RegionOrigin origin;");
    if (program_.input_count > 0) line("  const void* inputs[{}];", program_.input_count);
    line("  void* outputs[{}];", program_.outputs.size());
    line("}};");
    line("union Table {{ Form forms[table_bytes / sizeof(Form)]; Job jobs[{}]; }};",
         layout.job_slots());
    line("static_assert(sizeof(Form) == {} && sizeof(Job) == {} && sizeof(Table) <= table_bytes);",
         layout.form_bytes(), layout.job_bytes());
  }

  [[nodiscard]] const Instruction& step(ValueId value) const {
    return program_.instructions[value];
  }

  /// A value, within a loop over `cell` if it is wide.
  [[nodiscard]] std::string cell(ValueId value) const {
    return fmt::format("v{}{}", value, step(value).wide ? "[cell]" : "");
  }

  static std::string input(int slot) {
    return fmt::format("RegionInput(job.inputs[{0}], form.strides[{0}])", slot);
  }

  static std::string scalar(std::string_view type, int slot) {
    return fmt::format("from_bits<{}>(form.scalars[{}])", type, slot);
  }

  static std::string divisor(Reduction reduction, int slot) {
    return has_divisor(reduction) ? scalar("double", slot) : "1.0";
  }

  [[nodiscard]] std::string reducer(Reduction reduction, ValueId value) const {
    return fmt::format("Reducer<Reduction::{}, {}>", name_of(reduction), name_of(step(value).type));
  }

  [[nodiscard]] std::string_view access(int slot) const {
    if ((variant_.packed_inputs >> slot & 1U) != 0) return "packed";
    return (variant_.strided_inputs >> slot & 1U) != 0 ? "strided" : "unit_stride";
  }

  void load_right_operand() {
    for (const Instruction& product : program_.instructions) {
      if (product.code != Code::product) continue;
      line("__shared__ ShortProduct<At, {}, {}> product;", name_of(product.type), variant_.inner);
      line("product.load_right(at, {});", input(product.slot + 1));
    }
  }

  void load_rows() {
    for (std::size_t i = 0; i < program_.instructions.size(); ++i) {
      const Instruction& load = program_.instructions[i];
      if (load.code == Code::product) {
        line("{} in{}[At::unroll][At::cells];", name_of(load.type), i);
        line("product.multiply<Access::{}>(in{}, at, {}, base);", access(load.slot), i,
             input(load.slot));
      }
      if (load.code != Code::load || !load.varies) continue;
      const std::string from = input(load.slot) + ", at.safe_row(base, turn)";
      line("{} in{}[At::unroll]{};", name_of(load.type), i, load.wide ? "[At::cells]" : "");
      if (load.wide) {
        line("EACH(turn, At::unroll) at.load<Access::{}>(in{}[turn], {});", access(load.slot), i,
             from);
        if (variant_.prefetches && access(load.slot) != "strided") {
          line("at.prefetch<{}>({}, base + At::step);", name_of(load.type), input(load.slot));
        }
      } else {
        line("EACH(turn, At::unroll) in{}[turn] = at.load<{}>({});", i, name_of(load.type), from);
      }
    }
  }

  void compute(bool varying) {
    for (std::size_t i = 0; i < program_.instructions.size(); ++i) {
      const Instruction& value = program_.instructions[i];
      if (value.varies != varying) continue;
      if ((value.code == Code::load && varying) || value.code == Code::product) {
        line("const auto& v{0} = in{0}[turn];", i);
      } else if (!value.wide) {
        line("const {} v{} = {};", name_of(value.type), i, expression(value));
      } else if (value.code == Code::load) {
        line("{0} v{1}[At::cells]; at.load<Access::strided>(v{1}, {2}, 0);", name_of(value.type), i,
             input(value.slot));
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
    std::string operands = cell(value.operands[0]);
    for (int i = 1; i < arity(value.operation); ++i) operands += ", " + cell(value.operands.at(i));
    if (value.operation == Operation::cast) return fmt::format("convert<{}>({})", type, operands);
    return fmt::format("{}<Operation::{}, {}>({})", is_random(value.operation) ? "draw" : "apply",
                       name_of(value.operation), type, operands);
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
      line("at.store(job.outputs[{}], row, v{});", i, output.value);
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

  const Program& program_;
  const Variant& variant_;
  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string emit_region(const Program& program, const Variant& variant) {
  return Emitter(program, variant).emit();
}

}  // namespace spillway::kernels::cuda
